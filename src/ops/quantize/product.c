#include "ops/quantize/product.h"

#include "ops/copy.h"

/* A block of sums is a multiple of every tile, and fills less than half of a 32 KB cache. */
#define BLOCK_ROWS ((size_t)48)
#define BLOCK_COLUMNS ((size_t)64)

/* ---- Packing ---- */

static fr_packed_integers describe(const fr_weights *weights, const int8_t *panels) {
    return (fr_packed_integers){panels, FR_MAX(weights->taps, 1) * weights->depth, weights->columns,
                                FR_MAX(weights->groups, 1)};
}

static size_t group_bytes(const fr_kernels *kernels, fr_packed_integers packed) {
    return fr_size_mul(fr_round_up(packed.columns, kernels->integer_gemm->tile_columns),
                       fr_round_up(packed.depth, 2));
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
        job->gemm->pack(job->panels + panel * width * fr_round_up(w->depth, 2),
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
    if (!b->count)
        return true;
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

fr_sum_form fr_sum_form_of(fr_dtype dtype) {
    switch (dtype) {
    case FR_INT32: return FR_SUMS_INT32;
    case FR_UINT8: return FR_SUMS_UINT8;
    case FR_INT8: return FR_SUMS_INT8;
    default: return FR_SUMS_FLOAT32;
    }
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
    int32_t sums[BLOCK_ROWS * BLOCK_COLUMNS];
    int32_t row_sums[BLOCK_ROWS];
    int16_t a[];
} block_room;

fr_status fr_integer_scratch(fr_call *call, size_t depth, fr_integer_product *product) {
    const size_t a_bytes = fr_size_mul(fr_round_up(depth, 2), BLOCK_ROWS * sizeof(int16_t));
    product->scratch = fr_call_thread_scratch(call, fr_size_add(sizeof(block_room), a_bytes),
                                              &product->scratch_stride);
    return product->scratch ? FR_OK : fr_out_of_memory(call->err);
}

typedef struct product_job {
    const fr_kernels *kernels;
    const fr_integer_product *product;
    const fr_row_grid *grid;
    const fr_byte_spans *spans;
    size_t even_depth, column_blocks;
} product_job;

static void widen_rows(const product_job *job, block_room *room, size_t group, size_t first,
                       size_t count) {
    const fr_integer_gemm_kernels *gemm = job->kernels->integer_gemm;
    const fr_integer_product *p = job->product;
    /* Adjacent rows that need no padding are widened as one, which matters when they are short. */
    const bool is_one_run = !p->grid && !p->row_zero_points && p->b.depth && p->b.depth % 2 == 0;
    if (is_one_run) {
        fr_byte_spans run = *job->spans;
        run.length *= count;
        gemm->widen(room->a, p->a + first * p->b.depth, &run, p->a_zero_point);
    }
    fr_row_cursor cursor;
    fr_row_cursor_init(&cursor, job->grid, first);
    for (size_t i = 0; i < count; i++) {
        int16_t *row = room->a + i * job->even_depth;
        if (p->b.depth && !is_one_run) {
            row[job->even_depth - 1] = 0;
            gemm->widen(row, p->a + group * p->a_group_stride + fr_row_cursor_next(&cursor),
                        job->spans,
                        p->row_zero_points ? p->row_zero_points[first + i] : p->a_zero_point);
        }
        if (p->finish.b_zero_points)
            room->row_sums[i] = gemm->sum(row, job->even_depth);
    }
}

/* Items run through blocks of columns, then groups, then blocks of rows. */
static void multiply_blocks(const void *context, size_t begin, size_t end, size_t thread) {
    const product_job *job = context;
    const fr_integer_gemm_kernels *gemm = job->kernels->integer_gemm;
    const fr_integer_product *p = job->product;
    block_room *room = (void *)(p->scratch + thread * p->scratch_stride);
    for (size_t item = begin; item < end; item++) {
        const size_t column = item % job->column_blocks * BLOCK_COLUMNS;
        const size_t group = item / job->column_blocks % p->b.groups;
        const size_t row = item / job->column_blocks / p->b.groups * BLOCK_ROWS;
        const fr_sum_block block = {.sums = room->sums,
                                    .stride = BLOCK_COLUMNS,
                                    .row = row,
                                    .rows = FR_MIN(BLOCK_ROWS, p->rows - row),
                                    .column = group * p->b.columns + column,
                                    .columns = FR_MIN(BLOCK_COLUMNS, p->b.columns - column),
                                    .row_sums = room->row_sums,
                                    .row_scales = p->row_scales};
        if (item == begin || column == 0)
            widen_rows(job, room, group, row, block.rows);
        const int8_t *panels = fr_packed_integers_group(job->kernels, p->b, group).panels;
        gemm->multiply(room->sums, BLOCK_COLUMNS, room->a, block.rows, job->even_depth,
                       panels + column * job->even_depth, block.columns);
        gemm->finish(p->c, p->c_stride, &block, &p->finish);
    }
}

void fr_multiply_integers(const fr_kernels *kernels, fr_pool *pool,
                          const fr_integer_product *product) {
    const fr_packed_integers *b = &product->b;
    const fr_row_grid dense = {.rank = 1, .dims = {product->rows}, .a_strides = {b->depth}};
    const fr_byte_spans whole = {&(size_t){0}, 1, b->depth, fr_flip_to_unsigned(product->a_dtype)};
    const product_job job = {kernels,
                             product,
                             product->grid ? product->grid : &dense,
                             product->spans ? product->spans : &whole,
                             fr_round_up(b->depth, 2),
                             fr_ceil_div(b->columns, BLOCK_COLUMNS)};
    const size_t block_count = FR_MIN(product->rows + 1, BLOCK_ROWS) * BLOCK_COLUMNS;
    fr_parallel(pool, fr_ceil_div(product->rows, BLOCK_ROWS) * b->groups * job.column_blocks,
                fr_size_mul(block_count, b->depth + 32) / 32, multiply_blocks, &job);
}
