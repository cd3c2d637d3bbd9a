/* onnxruntime's MatMulNBits: floats times weights of 2, 4 or 8 bits, quantised in blocks. */
#include <string.h>

#include "kernels/block_gemm.h"
#include "kernels/reduce.h"
#include "ops/linalg/matrices.h"
#include "ops/quantize/narrow_product.h"
#include "ops/registry.h"

enum { A, B, SCALES, ZERO_POINTS, BLOCK_OF_ROW, BIAS, INPUT_COUNT };

/* Up to this many rows, decoding the weights again for each beats widening them once. */
#define MOST_DIRECT_ROWS 4

/* Rounded rows that stay in L2 while the panels pass over them. */
#define BLOCK_ROWS ((size_t)132)

/* The accuracy_level that allows A to be rounded to 8 bits. Any other gets float32. */
#define INT8_LEVEL 4

typedef struct nbits_attrs {
    fr_narrow_shape shape;
    int bits;
    bool may_round;
    size_t block_count;
    fr_packed packed[ZERO_POINTS + 1]; /* by input; zero points of uint8 stay bytes */
} nbits_attrs;

static fr_status nbits_parse(fr_parser *parser, void *attrs) {
    nbits_attrs *own = attrs;
    FR_TRY(fr_narrow_parse(parser, &own->shape));
    own->block_count = fr_ceil_div(own->shape.depth, own->shape.block_size);
    own->may_round = fr_attr_int(parser, "accuracy_level", 0) == INT8_LEVEL;
    if (fr_attr_int(parser, "weight_prepacked", 0))
        return fr_fail(parser->err, FR_NOT_IMPLEMENTED,
                       "weights that are prepacked for a device are not supported");
    return fr_parse_bits(parser, &own->bits);
}

/* The elements that an input of this type has for each column. */
static size_t column_length(const nbits_attrs *own, int input, fr_dtype dtype) {
    if (input == B)
        return own->block_count * (own->shape.block_size * (size_t)own->bits / 8);
    return dtype == FR_UINT8 ? fr_ceil_div(own->block_count * (size_t)own->bits, 8)
                             : own->block_count;
}

static uint64_t expected_count(const nbits_attrs *own, int input, fr_dtype dtype) {
    return (uint64_t)own->shape.columns * column_length(own, input, dtype);
}

static fr_status nbits_infer(fr_inference *inference) {
    static const char names[][12] = {[B] = "B", [SCALES] = "scales", [ZERO_POINTS] = "zero_points"};
    const nbits_attrs *own = inference->attrs;
    FR_TRY(fr_narrow_infer(inference, own->shape.depth, own->shape.columns));
    FR_TRY(fr_expect_dtype(inference, ZERO_POINTS,
                           FR_ONLY(FR_UINT8) | FR_ONLY(inference->inputs[A]->dtype)));
    FR_TRY(fr_expect_dtype(inference, BLOCK_OF_ROW, FR_ONLY(FR_INT32)));
    FR_TRY(fr_expect_same_dtype(inference, BIAS, A));
    FR_TRY(fr_expect_count(inference, BIAS, "bias", own->shape.columns));
    if (fr_info_count(inference->inputs[B]) <= 0) /* empty weights stand for zeros */
        return FR_OK;
    for (int input = B; input <= ZERO_POINTS; input++)
        if (inference->inputs[input])
            FR_TRY(fr_expect_count(inference, input, names[input],
                                   expected_count(own, input, inference->inputs[input]->dtype)));
    const fr_info *blocks = inference->inputs[BLOCK_OF_ROW];
    if (blocks && fr_info_count(blocks) == (int64_t)(own->block_count * own->shape.block_size))
        return FR_OK;
    return fr_expect_count(inference, BLOCK_OF_ROW, "g_idx", own->shape.depth);
}

/* ---- Packing ---- */

static fr_weights describe(const nbits_attrs *own, int input, const void *data) {
    const size_t depth =
        input == B ? column_length(own, B, FR_UINT8) / sizeof(float) : own->block_count;
    return (fr_weights){.data = data,
                        .depth = depth,
                        .columns = own->shape.columns,
                        .depth_stride = 1,
                        .column_stride = depth};
}

static size_t byte_panels_size(const fr_kernels *kernels, const nbits_attrs *own, int input) {
    const fr_weights weights = describe(own, input, NULL);
    return fr_packed_bytes(kernels, &weights) / (input == B ? 1 : sizeof(float));
}

/* Packs the words of B, or whole zero points. */
static void pack_bytes(const fr_kernels *kernels, fr_pool *pool, const nbits_attrs *own, int input,
                       const uint8_t *bytes, void *room) {
    if (input == B) {
        const fr_weights weights = describe(own, B, bytes);
        fr_pack(kernels, pool, &weights, room);
        return;
    }
    const size_t blocks = own->block_count, row_bytes = column_length(own, input, FR_UINT8);
    const size_t width = kernels->gemm->tile_columns;
    memset(room, 0, byte_panels_size(kernels, own, input));
    for (size_t column = 0; column < own->shape.columns; column++) {
        uint8_t *target = (uint8_t *)room + column / width * width * blocks + column % width;
        for (size_t bit = 0; bit < blocks * (size_t)own->bits;
             bit += (size_t)own->bits, target += width)
            *target = bytes[column * row_bytes + bit / 8] >> bit % 8 & ((1 << own->bits) - 1);
    }
}

static fr_status prepare_input(fr_preparer *preparer, nbits_attrs *own, int input) {
    const fr_value *constant = fr_prepare_constant(preparer, input);
    if (!constant || !constant->count ||
        constant->count != expected_count(own, input, constant->dtype))
        return FR_OK;
    fr_weights weights = describe(own, input, NULL);
    if (constant->dtype != FR_UINT8)
        return input == B ? FR_OK : fr_pack_constant(preparer, input, weights, &own->packed[input]);
    const fr_layout layout = {"narrow panels",
                              {(int64_t)weights.depth, (int64_t)weights.columns, own->bits, input}};
    void *room;
    bool is_new;
    FR_TRY(fr_prepare_packed(preparer, input, &layout,
                             byte_panels_size(preparer->kernels, own, input), &room, &is_new));
    own->packed[input] = (fr_packed){room, weights.depth, weights.columns, .groups = 1};
    if (is_new)
        pack_bytes(preparer->kernels, preparer->pool, own, input, constant->data, room);
    return FR_OK;
}

static fr_status nbits_prepare(fr_preparer *preparer, void *attrs) {
    for (int input = B; input <= ZERO_POINTS; input++)
        FR_TRY(prepare_input(preparer, attrs, input));
    return FR_OK;
}

static fr_status pack_for_call(fr_call *call, int input, fr_packed *packed) {
    const nbits_attrs *own = call->attrs;
    const fr_value *value = call->inputs[input];
    *packed = own->packed[input];
    if (!value || packed->panels)
        return FR_OK;
    const bool is_bytes = value->dtype == FR_UINT8;
    const fr_weights weights =
        describe(own, input, is_bytes ? value->data : fr_call_read(call, input, FR_FLOAT32));
    if (!is_bytes)
        return weights.data ? fr_pack_for_call(call, &weights, packed)
                            : fr_out_of_memory(call->err);
    void *room = fr_arena_bytes(call->scratch, byte_panels_size(call->kernels, own, input));
    if (!room)
        return fr_out_of_memory(call->err);
    pack_bytes(call->kernels, call->pool, own, input, value->data, room);
    *packed = (fr_packed){room, weights.depth, weights.columns, .groups = 1};
    return FR_OK;
}

/* ---- Running ---- */

typedef struct nbits_job {
    const fr_kernels *kernels;
    const nbits_attrs *own;
    fr_packed packed[ZERO_POINTS + 1];
    const int32_t *blocks;
    const float *bias;
    bool has_float_zero_points;
    /* For the direct paths: rows of whole blocks and the sums of those, or rounded groups. */
    size_t rows;
    const float *a, *a_sums;
    float *c;
} nbits_job;

static const float *panel_at(fr_packed packed, size_t column) {
    return packed.panels ? packed.panels + column * packed.depth : NULL;
}

static fr_narrow_panel narrow_panel_at(const nbits_job *job, size_t column) {
    const fr_packed *zero_points = &job->packed[ZERO_POINTS];
    const uint8_t *bytes = job->has_float_zero_points ? NULL : (const uint8_t *)zero_points->panels;
    return (fr_narrow_panel){.words = panel_at(job->packed[B], column),
                             .scales = panel_at(job->packed[SCALES], column),
                             .zero_points =
                                 job->has_float_zero_points ? panel_at(*zero_points, column) : NULL,
                             .byte_zero_points = bytes ? bytes + column * zero_points->depth : NULL,
                             .bits = job->own->bits,
                             .block_size = job->own->shape.block_size,
                             .blocks = job->blocks};
}

static void widen_panel(const void *weights, float *panel, size_t column, size_t first,
                        size_t depth) {
    const nbits_job *job = weights;
    const fr_narrow_panel narrow = narrow_panel_at(job, column);
    job->kernels->narrow_weights->widen(panel, &narrow, first, depth);
}

static void multiply_panels(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const nbits_job *job = context;
    const size_t width = job->kernels->gemm->tile_columns, columns = job->own->shape.columns;
    const size_t blocks = job->own->block_count;
    for (size_t column = begin * width; column < end * width; column += width) {
        const fr_narrow_panel panel = narrow_panel_at(job, column);
        for (size_t row = 0; row < job->rows; row++)
            job->kernels->narrow_weights->multiply_row(
                job->c + row * columns + column, columns - column,
                job->a + row * blocks * panel.block_size, job->a_sums + row * blocks, blocks,
                &panel, job->bias ? job->bias + column : NULL);
    }
}

/* A copy of A whose rows are whole blocks; NULL when out of memory. */
static float *pad_rows(fr_call *call, const nbits_job *job) {
    const size_t depth = job->own->shape.depth;
    const size_t stride = job->own->block_count * job->own->shape.block_size;
    const float *a = fr_call_read(call, A, FR_FLOAT32);
    float *padded = a ? FR_SCRATCH(call, float, fr_size_mul(job->rows, stride)) : NULL;
    for (size_t row = 0; padded && row < job->rows; row++) {
        memcpy(padded + row * stride, a + row * depth, depth * sizeof *a);
        memset(padded + row * stride + depth, 0, (stride - depth) * sizeof *a);
    }
    return padded;
}

static fr_status multiply_directly(fr_call *call, nbits_job *job) {
    const fr_narrow_shape *shape = &job->own->shape;
    const size_t blocks = job->own->block_count, stride = blocks * shape->block_size;
    float *padded = pad_rows(call, job);
    float *sums = FR_SCRATCH(call, float, job->rows *blocks);
    job->c = fr_call_write(call, 0, FR_FLOAT32);
    if (!padded || !sums || !job->c)
        return fr_out_of_memory(call->err);
    call->kernels->reduce->rows(FR_FOLD_SUM, sums, padded, shape->block_size, job->rows * blocks);
    call->kernels->narrow_weights->prepare_row(padded, job->rows * stride, job->own->bits);
    job->a = padded;
    job->a_sums = sums;
    const size_t width = call->kernels->gemm->tile_columns;
    fr_parallel(call->pool, fr_ceil_div(shape->columns, width), job->rows * stride * width / 8,
                multiply_panels, job);
    return FR_OK;
}

typedef struct rounded_job {
    const nbits_job *job;
    const float *rows;
    float *groups;
    size_t group_size, group_count, panel_count;
} rounded_job;

static void round_groups(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const rounded_job *r = context;
    const size_t first = begin * r->group_count;
    r->job->kernels->block_gemm->round_groups(
        r->groups + first * fr_group_words(r->group_size), r->rows + first * r->group_size,
        (end - begin) * r->group_count, r->group_size, r->job->own->bits);
}

/* Items run through panels, and then blocks of rows. */
static void multiply_groups(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const rounded_job *r = context;
    const nbits_job *job = r->job;
    const size_t columns = job->own->shape.columns;
    for (size_t item = begin; item < end; item++) {
        const size_t row = item / r->panel_count * BLOCK_ROWS;
        const size_t column = item % r->panel_count * job->kernels->gemm->tile_columns;
        job->kernels->block_gemm->multiply(&(fr_block_product){
            .rows = FR_MIN(BLOCK_ROWS, job->rows - row),
            .columns = columns - column,
            .a = r->groups + row * r->group_count * fr_group_words(r->group_size),
            .group_count = r->group_count,
            .group_size = r->group_size,
            .b = narrow_panel_at(job, column),
            .bias = job->bias ? job->bias + column : NULL,
            .c = job->c + row * columns + column,
            .c_stride = columns});
    }
}

static fr_status multiply_rounded(fr_call *call, nbits_job *job) {
    const fr_narrow_shape *shape = &job->own->shape;
    const size_t depth = job->own->block_count * shape->block_size;
    rounded_job r = {.job = job,
                     .rows = depth == shape->depth ? fr_call_read(call, A, FR_FLOAT32)
                                                   : pad_rows(call, job),
                     .group_size = FR_MIN(shape->block_size, FR_BLOCK_GEMM_MOST_GROUP),
                     .panel_count = fr_ceil_div(shape->columns, call->kernels->gemm->tile_columns)};
    r.group_count = depth / r.group_size;
    r.groups = FR_SCRATCH(call, float,
                          fr_size_mul(job->rows, r.group_count * fr_group_words(r.group_size)));
    job->c = fr_call_write(call, 0, FR_FLOAT32);
    if (!r.rows || !r.groups || !job->c)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, job->rows, depth / 2, round_groups, &r);
    /* One row waits for memory, which takes as long as several rows' arithmetic. */
    fr_parallel(call->pool, fr_ceil_div(job->rows, BLOCK_ROWS) * r.panel_count,
                (FR_MIN(job->rows, BLOCK_ROWS) + 6) * depth / 3, multiply_groups, &r);
    return FR_OK;
}

static fr_status read_blocks(fr_call *call, nbits_job *job) {
    job->blocks = call->inputs[BLOCK_OF_ROW] ? call->inputs[BLOCK_OF_ROW]->data : NULL;
    for (size_t k = 0; job->blocks && k < job->own->shape.depth; k++)
        if (job->blocks[k] < 0 || (size_t)job->blocks[k] >= job->own->block_count)
            return fr_bad_data(call, "g_idx[%zu] is %" PRId32 ", but there are %zu blocks", k,
                               job->blocks[k], job->own->block_count);
    return FR_OK;
}

static fr_status nbits_run(fr_call *call) {
    const nbits_attrs *own = call->attrs;
    nbits_job job = {.kernels = call->kernels,
                     .own = own,
                     .bias = call->inputs[BIAS] ? fr_call_read(call, BIAS, FR_FLOAT32) : NULL,
                     .rows = call->outputs[0]->count / own->shape.columns};
    if (call->inputs[BIAS] && !job.bias)
        return fr_out_of_memory(call->err);
    if (!call->inputs[B]->count)
        return fr_narrow_multiply(call, 0, widen_panel, &job, job.bias);
    FR_TRY(read_blocks(call, &job));
    for (int input = B; input <= ZERO_POINTS; input++)
        FR_TRY(pack_for_call(call, input, &job.packed[input]));
    job.has_float_zero_points =
        call->inputs[ZERO_POINTS] && call->inputs[ZERO_POINTS]->dtype != FR_UINT8;
    if (own->may_round && own->bits >= 4 && own->bits <= call->kernels->block_gemm->most_bits &&
        !job.blocks && !job.has_float_zero_points)
        return multiply_rounded(call, &job);
    if (job.rows <= MOST_DIRECT_ROWS && !job.blocks)
        return multiply_directly(call, &job);
    return fr_narrow_multiply(call, own->shape.depth, widen_panel, &job, job.bias);
}

const fr_op fr_op_matmul_nbits = {
    .name = "MatMulNBits",
    .domain = FR_DOMAIN_MICROSOFT,
    .since_opset = 1,
    .inputs = {3, INPUT_COUNT},
    .outputs = {1, 1},
    .attrs_size = sizeof(nbits_attrs),
    .parse = nbits_parse,
    .infer = nbits_infer,
    .prepare = nbits_prepare,
    .run = nbits_run,
    .count_operations = fr_matrices_count_operations,
};
