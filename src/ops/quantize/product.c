#include "ops/quantize/product.h"

#include <stdalign.h>
#include <string.h>

#include "ops/copy.h"

/* A block of sums is a multiple of every tile, and stays in the first-level cache. */
#define BLOCK_COLUMNS ((size_t)64)

/* The rows of A that are staged together pass over all of B. While that stays in L2, few will do;
 * otherwise they share the cost of fetching it, as far as they fit there themselves. */
#define CACHED_BYTES ((size_t)256 << 10)
#define CACHED_BLOCK_ROWS ((size_t)48)
#define MOST_BLOCK_ROWS ((size_t)264)

/* ---- Packing ---- */

static fr_packed_integers describe(const fr_weights *weights, const int8_t *panels) {
    return (fr_packed_integers){panels, FR_MAX(weights->taps, 1) * weights->depth, weights->columns,
                                FR_MAX(weights->groups, 1)};
}

static size_t column_bytes(const fr_integer_gemm_kernels *gemm, size_t depth) {
    return gemm->column_bytes(fr_ceil_div(depth, gemm->word_depth));
}

static size_t group_bytes(const fr_kernels *kernels, fr_packed_integers packed) {
    return fr_size_mul(fr_round_up(packed.columns, kernels->integer_gemm->tile_columns),
                       column_bytes(kernels->integer_gemm, packed.depth));
}

static size_t packed_bytes(const fr_kernels *kernels, const fr_weights *weights) {
    const fr_packed_integers packed = describe(weights, NULL);
    return fr_size_mul(group_bytes(kernels, packed), packed.groups);
}

fr_packed_integers fr_packed_integers_group(const fr_kernels *kernels, fr_packed_integers packed,
                                            size_t group) {
    packed.panels += group * group_bytes(kernels, packed);
    packed.groups = 1;
    return packed;
}

typedef struct pack_job {
    const fr_integer_gemm_kernels *gemm;
    fr_weights weights;
    int8_t *panels;
    uint8_t flip;
} pack_job;

static void pack_panels(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const pack_job *job = context;
    const fr_weights *w = &job->weights;
    const size_t width = job->gemm->tile_columns, per_group = fr_ceil_div(w->columns, width);
    for (size_t panel = begin; panel < end; panel++) {
        const size_t column = panel % per_group * width;
        const size_t source = panel / per_group * w->group_stride + column * w->column_stride;
        job->gemm->pack(job->panels + panel * width * column_bytes(job->gemm, w->depth),
                        (const uint8_t *)w->data + source, w->depth,
                        FR_MIN(width, w->columns - column), w->depth_stride, w->column_stride,
                        job->flip);
    }
}

/* Copies weights that have taps, so that a column's taps and depth make one run. */
static bool merge_taps(const fr_kernels *kernels, fr_arena *scratch, fr_weights *w, size_t count) {
    void *copy = fr_arena_bytes(scratch, count);
    if (!copy)
        return false;
    const fr_weights merged = {.data = copy,
                               .depth = w->taps * w->depth,
                               .columns = w->columns,
                               .depth_stride = 1,
                               .column_stride = w->taps * w->depth,
                               .groups = FR_MAX(w->groups, 1),
                               .group_stride = w->columns * w->taps * w->depth};
    const ptrdiff_t to[] = {(ptrdiff_t)merged.group_stride, (ptrdiff_t)merged.depth,
                            (ptrdiff_t)w->depth, 1};
    const ptrdiff_t from[] = {(ptrdiff_t)w->group_stride, (ptrdiff_t)w->column_stride,
                              (ptrdiff_t)w->tap_stride, (ptrdiff_t)w->depth_stride};
    fr_copy_strided(kernels, NULL, copy, to, w->data, from,
                    (size_t[]){merged.groups, w->columns, w->taps, w->depth}, 4, 1);
    *w = merged;
    return true;
}

static bool pack(const fr_kernels *kernels, fr_pool *pool, fr_arena *scratch, const fr_value *b,
                 fr_weights weights, int8_t *room) {
    if (!b->count) {
        memset(room, 0, packed_bytes(kernels, &weights));
        return true;
    }
    weights.data = b->data;
    if (weights.taps > 1 && !merge_taps(kernels, scratch, &weights, b->count))
        return false;
    const pack_job job = {kernels->integer_gemm, weights, room,
                          b->dtype == FR_UINT8 ? FR_SIGN_FLIP : 0};
    const size_t width = job.gemm->tile_columns;
    fr_parallel(pool, FR_MAX(weights.groups, 1) * fr_ceil_div(weights.columns, width),
                weights.depth * width / 2, pack_panels, &job);
    return true;
}

fr_status fr_pack_constant_integers(fr_preparer *preparer, int input, fr_weights weights,
                                    fr_packed_integers *packed) {
    const fr_value *b = fr_prepare_constant(preparer, input);
    if (!b || !b->count || !fr_dtype_in(b->dtype, FR_BYTES))
        return FR_OK;
    const fr_layout layout = fr_weights_layout("byte panels", &weights);
    void *room;
    bool is_new;
    FR_TRY(fr_prepare_packed(preparer, input, &layout, packed_bytes(preparer->kernels, &weights),
                             &room, &is_new));
    *packed = describe(&weights, room);
    if (is_new && !pack(preparer->kernels, preparer->pool, preparer->scratch, b, weights, room))
        return fr_out_of_memory(preparer->err);
    return FR_OK;
}

fr_status fr_pack_integers_for_call(fr_call *call, int input, fr_weights weights,
                                    fr_packed_integers *packed) {
    if (packed->panels)
        return FR_OK;
    int8_t *room = fr_arena_bytes(call->scratch, packed_bytes(call->kernels, &weights));
    if (!room ||
        !pack(call->kernels, call->pool, call->scratch, call->inputs[input], weights, room))
        return fr_out_of_memory(call->err);
    *packed = describe(&weights, room);
    return FR_OK;
}

/* ---- Parameters ---- */

fr_status fr_read_column_parameters(fr_call *call, fr_quantized b, size_t count, float a_scale,
                                    float y_scale, fr_finish *finish) {
    int32_t *zero_points = fr_read_repeated(call, b.zero_point, FR_INT32, count);
    if (!zero_points)
        return fr_out_of_memory(call->err);
    const int32_t shift = call->inputs[b.data]->dtype == FR_UINT8 ? FR_SIGN_FLIP : 0;
    int32_t any = 0;
    for (size_t i = 0; i < count; i++) {
        zero_points[i] -= shift;
        any |= zero_points[i];
    }
    finish->b_zero_points = any ? zero_points : NULL;
    if (b.scale == FR_NO_INPUT)
        return FR_OK;
    float *scales = fr_read_repeated(call, b.scale, FR_FLOAT32, count);
    if (!scales)
        return fr_out_of_memory(call->err);
    const fr_quantize_kernels *kernels = call->kernels->quantize;
    kernels->restore(scales, count, (fr_scaling){&a_scale, &(float){0}, false});
    kernels->divide(scales, count, (fr_scaling){&y_scale, NULL, false});
    finish->scales = scales;
    return FR_OK;
}

fr_finish fr_finish_from(fr_finish finish, size_t column) {
    finish.b_zero_points = finish.b_zero_points ? finish.b_zero_points + column : NULL;
    finish.scales = finish.scales ? finish.scales + column : NULL;
    return finish;
}

fr_finish fr_finish_for(fr_dtype dtype, float zero_point) {
    if (!fr_dtype_in(dtype, FR_BYTES))
        return (fr_finish){dtype == FR_INT32 ? FR_SUMS_INT32 : FR_SUMS_FLOAT32,
                           .bounds = {-INFINITY, INFINITY}};
    const fr_bounds all = fr_byte_bounds(dtype == FR_INT8);
    return (fr_finish){dtype == FR_INT8 ? FR_SUMS_INT8 : FR_SUMS_UINT8,
                       .bounds = {all.low - zero_point, all.high - zero_point},
                       .zero_point = (int32_t)zero_point};
}

/* ---- Multiplying ---- */

void fr_row_cursor_init(fr_row_cursor *cursor, const fr_row_grid *grid, size_t row) {
    cursor->grid = grid;
    cursor->offset = 0;
    for (int axis = grid->rank; axis-- > 0; row /= grid->dims[axis]) {
        cursor->position[axis] = row % grid->dims[axis];
        cursor->offset += cursor->position[axis] * grid->a_strides[axis];
    }
}

/* One thread's scratch. */
typedef struct block_room {
    int32_t sums[FR_SUM_ROWS * BLOCK_COLUMNS];
    int32_t row_sums[MOST_BLOCK_ROWS];
    size_t block; /* which rows and group are staged */
    const char *rows;
    alignas(FR_ALIGNMENT) char staged[];
} block_room;

static size_t row_bytes(const fr_kernels *kernels, size_t depth) {
    return fr_ceil_div(depth, kernels->integer_gemm->word_depth) * sizeof(int32_t);
}

fr_status fr_integer_scratch(fr_call *call, size_t depth, fr_integer_product *product) {
    const size_t each = row_bytes(call->kernels, depth);
    const size_t a_bytes = FR_MAX(FR_MIN(fr_size_mul(each, MOST_BLOCK_ROWS), CACHED_BYTES),
                                  fr_size_mul(each, CACHED_BLOCK_ROWS + FR_SUM_ROWS));
    product->scratch = fr_call_thread_scratch(call, fr_size_add(sizeof(block_room), a_bytes),
                                              &product->scratch_stride);
    return product->scratch ? FR_OK : fr_out_of_memory(call->err);
}

typedef struct product_job {
    const fr_kernels *kernels;
    const fr_integer_product *product;
    const fr_row_grid *grid;
    const fr_byte_spans *spans;
    size_t row_bytes, block_rows, column_blocks;
} product_job;

static int32_t unsigned_zero_point(const product_job *job, size_t row) {
    const fr_integer_product *p = job->product;
    return (p->row_zero_points ? p->row_zero_points[row] : p->a_zero_point) + job->spans->flip;
}

static void stage_rows(const product_job *job, block_room *room, size_t group, size_t first,
                       size_t count) {
    const fr_integer_gemm_kernels *gemm = job->kernels->integer_gemm;
    const fr_integer_product *p = job->product;
    const size_t depth = p->b.depth;
    size_t offsets[MOST_BLOCK_ROWS];
    fr_byte_spans spans = *job->spans;
    room->rows = room->staged;
    if (depth && !p->grid && depth % gemm->word_depth == 0) {
        spans.length *= count; /* adjacent rows are one run, which matters when they are short */
        if (gemm->reads_plain_bytes && !spans.flip)
            room->rows = (const char *)p->a + first * depth;
        else
            gemm->stage(room->staged, 0, p->a, &(size_t){first * depth}, 1, &spans);
    } else if (depth) {
        fr_row_cursor cursor;
        fr_row_cursor_init(&cursor, job->grid, first);
        for (size_t i = 0; i < count; i++)
            offsets[i] = group * p->a_group_stride + fr_row_cursor_next(&cursor);
        gemm->stage(room->staged, job->row_bytes / sizeof(int32_t), p->a, offsets, count, &spans);
    }
    for (size_t i = 0; p->finish.b_zero_points && i < count; i++)
        room->row_sums[i] =
            (int32_t)((uint32_t)gemm->sum(room->rows + i * job->row_bytes, depth) -
                      (uint32_t)depth * (uint32_t)unsigned_zero_point(job, first + i));
}

void fr_finish_sums(const fr_kernels *kernels, const fr_integer_product *p,
                    const fr_sum_block *block) {
    kernels->integer_gemm->finish(p->c, p->c_stride, block, &p->finish);
    if (!fr_activation_needs_pass(&p->activation))
        return;
    const size_t run = block->columns == p->c_stride ? block->rows : 1;
    for (size_t i = 0; i < block->rows; i += run) {
        float *y = (float *)p->c + (block->row + i) * p->c_stride + block->column;
        kernels->activation->apply(&p->activation, y, y, run * block->columns);
    }
}

static void multiply_block(const product_job *job, block_room *room, size_t group, size_t first_row,
                           size_t rows, size_t column) {
    const fr_integer_gemm_kernels *gemm = job->kernels->integer_gemm;
    const fr_integer_product *p = job->product;
    const size_t bytes = column_bytes(gemm, p->b.depth),
                 step = p->row_zero_points ? 1 : FR_SUM_ROWS;
    fr_word_product part = {.columns = FR_MIN(BLOCK_COLUMNS, p->b.columns - column),
                            .words = job->row_bytes / sizeof(int32_t),
                            .panels = fr_packed_integers_group(job->kernels, p->b, group).panels +
                                      column * bytes};
    for (size_t i = 0; i < rows; i += step) {
        part.rows = FR_MIN(step, rows - i);
        part.a = room->rows + i * job->row_bytes;
        part.a_zero_point = unsigned_zero_point(job, first_row + i);
        part.prefetch = (uintptr_t)part.panels + BLOCK_COLUMNS * bytes;
        gemm->multiply(room->sums, BLOCK_COLUMNS, &part);
        fr_finish_sums(job->kernels, p,
                       &(fr_sum_block){.sums = room->sums,
                                       .stride = BLOCK_COLUMNS,
                                       .row = first_row + i,
                                       .rows = part.rows,
                                       .column = group * p->b.columns + column,
                                       .columns = part.columns,
                                       .row_sums = room->row_sums + i,
                                       .row_scales = p->row_scales});
    }
}

static block_room *room_of(const fr_integer_product *p, size_t thread) {
    return (void *)(p->scratch + thread * p->scratch_stride);
}

/* Items run through blocks of columns, then groups, then blocks of rows. */
static void multiply_blocks(const void *context, size_t begin, size_t end, size_t thread) {
    const product_job *job = context;
    const fr_integer_product *p = job->product;
    block_room *room = room_of(p, thread);
    for (size_t item = begin; item < end; item++) {
        const size_t block = item / job->column_blocks, group = block % p->b.groups;
        const size_t row = block / p->b.groups * job->block_rows;
        const size_t rows = FR_MIN(job->block_rows, p->rows - row);
        if (room->block != block)
            stage_rows(job, room, group, row, rows);
        room->block = block;
        multiply_block(job, room, group, row, rows, item % job->column_blocks * BLOCK_COLUMNS);
    }
}

static size_t choose_block_rows(const fr_kernels *kernels, const fr_integer_product *p) {
    const size_t height = kernels->integer_gemm->tile_rows;
    size_t most = CACHED_BLOCK_ROWS;
    if (p->b.depth && group_bytes(kernels, p->b) > CACHED_BYTES)
        most = FR_MAX(FR_MIN(CACHED_BYTES / row_bytes(kernels, p->b.depth), MOST_BLOCK_ROWS),
                      CACHED_BLOCK_ROWS + FR_SUM_ROWS);
    return fr_round_up(fr_ceil_div(p->rows, fr_ceil_div(p->rows, most - most % height)), height);
}

void fr_multiply_integers(const fr_kernels *kernels, fr_pool *pool,
                          const fr_integer_product *product) {
    if (!product->rows)
        return;
    const fr_packed_integers *b = &product->b;
    const fr_row_grid dense = {.rank = 1, .dims = {product->rows}, .a_strides = {b->depth}};
    const fr_byte_spans whole = {&(size_t){0}, 1, b->depth, fr_flip_to_unsigned(product->a_dtype)};
    const product_job job = {kernels,
                             product,
                             product->grid ? product->grid : &dense,
                             product->spans ? product->spans : &whole,
                             row_bytes(kernels, b->depth),
                             choose_block_rows(kernels, product),
                             fr_ceil_div(b->columns, BLOCK_COLUMNS)};
    for (size_t thread = 0; thread < fr_pool_thread_count(pool); thread++)
        room_of(product, thread)->block = SIZE_MAX;
    fr_parallel(pool, fr_ceil_div(product->rows, job.block_rows) * b->groups * job.column_blocks,
                fr_size_mul(job.block_rows, b->depth + 32), multiply_blocks, &job);
}
