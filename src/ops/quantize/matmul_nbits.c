/* onnxruntime's MatMulNBits: floats times weights of 2, 4 or 8 bits, quantised in blocks. */
#include <string.h>

#include "kernels/narrow_weights.h"
#include "kernels/reduce.h"
#include "ops/linalg/matrices.h"
#include "ops/quantize/narrow_product.h"
#include "ops/registry.h"

enum { A, B, SCALES, ZERO_POINTS, BLOCK_OF_ROW, BIAS, INPUT_COUNT };

/* Up to this many rows, decoding the weights again for each beats widening them once. */
#define MOST_DIRECT_ROWS 4

typedef struct nbits_attrs {
    fr_narrow_shape shape;
    int bits;
    size_t block_count;
    fr_packed packed[ZERO_POINTS + 1]; /* by input */
} nbits_attrs;

static fr_status nbits_parse(fr_parser *parser, void *attrs) {
    nbits_attrs *own = attrs;
    FR_TRY(fr_narrow_parse(parser, &own->shape));
    own->block_count = fr_ceil_div(own->shape.depth, own->shape.block_size);
    fr_attr_ignore(parser, "accuracy_level"); /* the least that will do; float32 is the most */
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

/* The words of B, or zero points as floats; NULL when out of memory. */
static const void *read_bytes(const nbits_attrs *own, int input, const uint8_t *bytes,
                              fr_arena *arena) {
    if (input == B)
        return bytes;
    const size_t blocks = own->block_count, row_bytes = column_length(own, input, FR_UINT8);
    float *wide = fr_arena_bytes(arena, fr_size_mul(own->shape.columns, blocks * sizeof *wide));
    for (size_t column = 0; wide && column < own->shape.columns; column++)
        for (size_t block = 0; block < blocks; block++)
            wide[column * blocks + block] =
                (float)fr_packed_integer(bytes + column * row_bytes, block, own->bits);
    return wide;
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
    FR_TRY(fr_prepare_packed(preparer, input, &layout, fr_packed_bytes(preparer->kernels, &weights),
                             &room, &is_new));
    own->packed[input] = (fr_packed){room, weights.depth, weights.columns, .groups = 1};
    if (!is_new)
        return FR_OK;
    weights.data = read_bytes(own, input, constant->data, preparer->scratch);
    if (!weights.data)
        return fr_out_of_memory(preparer->err);
    fr_pack(preparer->kernels, preparer->pool, &weights, room);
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
    const fr_weights weights =
        describe(own, input,
                 value->dtype == FR_UINT8 ? read_bytes(own, input, value->data, call->scratch)
                                          : fr_call_read(call, input, FR_FLOAT32));
    return weights.data ? fr_pack_for_call(call, &weights, packed) : fr_out_of_memory(call->err);
}

/* ---- Running ---- */

typedef struct nbits_job {
    const fr_kernels *kernels;
    const nbits_attrs *own;
    fr_packed packed[ZERO_POINTS + 1];
    const int32_t *blocks;
    const float *bias;
    /* For the direct path: rows of whole blocks, and the sums of those. */
    size_t rows;
    const float *a, *a_sums;
    float *c;
} nbits_job;

static const float *panel_at(fr_packed packed, size_t column) {
    return packed.panels ? packed.panels + column * packed.depth : NULL;
}

static fr_narrow_panel narrow_panel_at(const nbits_job *job, size_t column) {
    return (fr_narrow_panel){.words = panel_at(job->packed[B], column),
                             .scales = panel_at(job->packed[SCALES], column),
                             .zero_points = panel_at(job->packed[ZERO_POINTS], column),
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

static fr_status multiply_directly(fr_call *call, nbits_job *job) {
    const fr_narrow_shape *shape = &job->own->shape;
    const size_t blocks = job->own->block_count, stride = blocks * shape->block_size;
    const float *a = fr_call_read(call, A, FR_FLOAT32);
    float *padded = FR_SCRATCH(call, float, job->rows *stride);
    float *sums = FR_SCRATCH(call, float, job->rows *blocks);
    job->c = fr_call_write(call, 0, FR_FLOAT32);
    if (!a || !padded || !sums || !job->c)
        return fr_out_of_memory(call->err);
    for (size_t row = 0; row < job->rows; row++) {
        memcpy(padded + row * stride, a + row * shape->depth, shape->depth * sizeof *a);
        memset(padded + row * stride + shape->depth, 0, (stride - shape->depth) * sizeof *a);
    }
    call->kernels->reduce->rows(FR_FOLD_SUM, sums, padded, shape->block_size, job->rows * blocks);
    call->kernels->narrow_weights->prepare_row(padded, job->rows * stride, job->own->bits);
    job->a = padded;
    job->a_sums = sums;
    const size_t width = call->kernels->gemm->tile_columns;
    fr_parallel(call->pool, fr_ceil_div(shape->columns, width), job->rows * stride * width / 8,
                multiply_panels, job);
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
