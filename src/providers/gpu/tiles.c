#include "providers/gpu/tiles.h"

#define QUAD 4

/* Tiles across a block. A workgroup of 64 items is then eight tiles each way. */
#define BLOCK_TILES 8

static fr_term index_literal(fr_gpu_kernel *k, int value) {
    return fr_emit_literal(k, FR_TERM_I32, value);
}

static bool is_columnwise(const fr_gpu_tiling *shape) {
    return shape->a.column_stride != 0;
}

static bool has_quads_across(const fr_gpu_factor *factor, const fr_gpu_tiling *shape) {
    return factor->is_aligned && factor->column_stride == 1 && shape->columns % QUAD == 0 &&
           (shape->depth == 1 || factor->depth_stride % QUAD == 0);
}

static void choose_size(fr_gpu_tile *t) {
    const fr_gpu_tiling *shape = &t->shape;
    const bool is_wide = has_quads_across(&shape->b, shape) &&
                         (!is_columnwise(shape) || has_quads_across(&shape->a, shape));
    const bool is_deep =
        shape->a.is_aligned && shape->a.depth_stride == 1 && shape->depth % QUAD == 0;
    t->vector_width = is_wide ? QUAD : 1;
    t->depth_width = is_deep ? QUAD : 1;
    t->row_count = shape->rows > 1 ? FR_GPU_TILE_ROWS : 1;
    /* A single row shares nothing, and does better as more items. */
    if (is_wide)
        t->vector_count = shape->rows > 1 && shape->columns > QUAD ? 2 : 1;
    else
        t->vector_count = shape->columns > 1 ? FR_GPU_TILE_VECTORS : 1;
}

/* position + offset, or the last that there is. */
static fr_term clamped(fr_gpu_kernel *k, fr_term position, int offset, fr_term last) {
    return fr_emit(k, FR_DO_MIN, fr_emit_with(k, FR_DO_ADD, position, offset), last);
}

/* Items are numbered by batch, block of columns, tile of rows, and place across the block. */
static void locate(fr_gpu_tile *t, fr_term item) {
    fr_gpu_kernel *k = t->k;
    const int tile_columns = t->vector_count * t->vector_width;
    const size_t down = fr_ceil_div((size_t)t->shape.rows, (size_t)t->row_count),
                 across = fr_ceil_div((size_t)t->shape.columns, (size_t)tile_columns);
    const size_t block_count = fr_ceil_div(across, BLOCK_TILES),
                 block_tiles = fr_ceil_div(across, block_count);
    t->item_count = (size_t)t->shape.batch_count * block_count * down * block_tiles;

    const fr_term place = fr_emit_split(k, &item, (int64_t)block_tiles);
    t->first_row = fr_emit_with(k, FR_DO_MUL, fr_emit_split(k, &item, (int64_t)down), t->row_count);
    const fr_term block = fr_emit_split(k, &item, (int64_t)block_count);
    t->first_column = fr_emit_with(
        k, FR_DO_MUL, fr_emit_step(k, place, block, (int64_t)block_tiles), tile_columns);
    t->batch = item;

    const fr_term last_row = fr_emit_size(k, t->shape.rows - 1),
                  last_column = fr_emit_size(k, t->shape.columns - t->vector_width);
    for (int r = 0; r < t->row_count; r++)
        t->rows[r] = clamped(k, t->first_row, r, last_row);
    for (int v = 0; v < t->vector_count; v++)
        t->columns[v] = clamped(k, t->first_column, v * t->vector_width, last_column);
}

static fr_term zero_of(fr_gpu_kernel *k, int width) {
    return fr_emit_literal(k, width == QUAD ? FR_TERM_QUAD : FR_TERM_F32, 0);
}

void fr_gpu_tile_begin(fr_gpu_tile *tile, fr_gpu_kernel *k, const fr_gpu_tiling *shape) {
    *tile = (fr_gpu_tile){.k = k, .shape = *shape};
    choose_size(tile);
    locate(tile, fr_emit_begin(k));
    const fr_term zero = zero_of(k, tile->vector_width);
    for (int i = 0; i < tile->row_count * tile->vector_count; i++)
        tile->sums[i] = fr_emit_variable(k, zero);
}

/* ---- Sums ---- */

static fr_term load(fr_gpu_kernel *k, const fr_gpu_factor *factor, fr_term index, int width) {
    return (width == QUAD ? fr_emit_load_quad : fr_emit_load)(k, factor->tensor, index);
}

/* The rows of one span. */
typedef struct span {
    fr_term starts[FR_GPU_TILE_ROWS];
    const fr_term *are_present;
} span;

static fr_term load_from_row(const fr_gpu_tile *t, const span *s, int row, fr_term offset,
                             int width) {
    fr_gpu_kernel *k = t->k;
    const fr_term x = load(k, &t->shape.a, fr_emit(k, FR_DO_ADD, s->starts[row], offset), width);
    return s->are_present ? fr_emit_select(k, s->are_present[row], x, zero_of(k, width)) : x;
}

static void add_columnwise(fr_gpu_tile *t, const span *s, const fr_term *b_starts) {
    for (int v = 0; v < t->vector_count; v++) {
        const fr_term b = load(t->k, &t->shape.b, b_starts[v], t->vector_width);
        for (int r = 0; r < t->row_count; r++)
            fr_emit_multiply_add(t->k, t->sums[r * t->vector_count + v],
                                 load_from_row(t, s, r, t->columns[v], t->vector_width), b);
    }
}

/* Adds `depth_width` products to each sum. */
static void add_products(fr_gpu_tile *t, const span *s, const fr_term *b_starts, fr_term turn) {
    fr_gpu_kernel *k = t->k;
    const fr_term depth = fr_emit_with(k, FR_DO_MUL, turn, t->depth_width);
    const fr_term a_offset = fr_emit(k, FR_DO_MUL, depth, fr_emit_size(k, t->shape.a.depth_stride));
    const fr_term b_stride = fr_emit_size(k, t->shape.b.depth_stride);
    fr_term a[FR_GPU_TILE_ROWS], b[FR_GPU_TILE_VECTORS];
    for (int r = 0; r < t->row_count; r++)
        a[r] = load_from_row(t, s, r, a_offset, t->depth_width);
    for (int d = 0; d < t->depth_width; d++) {
        const fr_term part = index_literal(k, d);
        const fr_term b_offset =
            fr_emit(k, FR_DO_MUL, fr_emit(k, FR_DO_ADD, depth, part), b_stride);
        for (int v = 0; v < t->vector_count; v++)
            b[v] =
                load(k, &t->shape.b, fr_emit(k, FR_DO_ADD, b_starts[v], b_offset), t->vector_width);
        for (int r = 0; r < t->row_count; r++) {
            const fr_term x = fr_emit_part(k, a[r], part);
            for (int v = 0; v < t->vector_count; v++)
                fr_emit_multiply_add(k, t->sums[r * t->vector_count + v], x, b[v]);
        }
    }
}

void fr_gpu_tile_add(fr_gpu_tile *tile, const fr_term *a_starts, const fr_term *are_present,
                     fr_term b_start) {
    fr_gpu_kernel *k = tile->k;
    const fr_term zero = index_literal(k, 0);
    span s = {.are_present = are_present};
    fr_term b_starts[FR_GPU_TILE_VECTORS];
    fr_term has_rows = fr_emit_literal(k, FR_TERM_BOOL, !are_present);
    for (int r = 0; r < tile->row_count; r++) {
        s.starts[r] =
            are_present ? fr_emit_select(k, are_present[r], a_starts[r], zero) : a_starts[r];
        has_rows = are_present ? fr_emit(k, FR_DO_OR, has_rows, are_present[r]) : has_rows;
    }
    for (int v = 0; v < tile->vector_count; v++)
        b_starts[v] = fr_emit_step(k, b_start, tile->columns[v], tile->shape.b.column_stride);
    if (is_columnwise(&tile->shape)) {
        add_columnwise(tile, &s, b_starts);
        return;
    }
    const fr_term turns = fr_emit_size(k, tile->shape.depth / tile->depth_width);
    add_products(tile, &s, b_starts, fr_emit_loop(k, fr_emit_select(k, has_rows, turns, zero)));
    fr_emit_end(k);
}

/* ---- Results. They are taken in loops, so that a long tail is compiled only once. ---- */

/* Opens a loop over as many of `count` steps from `first` as stay below `end`. */
static fr_term loop_below(fr_gpu_kernel *k, fr_term first, int count, int step, int64_t end) {
    const fr_term room = fr_emit(k, FR_DO_SUB, fr_emit_size(k, end), first);
    return fr_emit_loop(k,
                        fr_emit_with(k, FR_DO_MIN, fr_emit_with(k, FR_DO_DIV, room, step), count));
}

/* terms[index * stride], by selection: an array that is indexed would leave the registers. */
static fr_term pick(fr_gpu_kernel *k, const fr_term *terms, int count, int stride, fr_term index) {
    fr_term picked = terms[0];
    for (int i = 1; i < count; i++)
        picked = fr_emit_select(k, fr_emit_with(k, FR_DO_EQUAL, index, i),
                                terms[(ptrdiff_t)i * stride], picked);
    return picked;
}

fr_gpu_element fr_gpu_tile_each(fr_gpu_tile *tile) {
    fr_gpu_kernel *k = tile->k;
    const int count = tile->vector_count, width = tile->vector_width;
    const fr_term r = loop_below(k, tile->first_row, tile->row_count, 1, tile->shape.rows);
    fr_term of_row[FR_GPU_TILE_VECTORS] = {0};
    for (int v = 0; v < count; v++)
        of_row[v] = pick(k, &tile->sums[v], tile->row_count, count, r);
    const fr_term row = fr_emit(k, FR_DO_ADD, tile->first_row, r);

    const fr_term v = loop_below(k, tile->first_column, count, width, tile->shape.columns);
    const fr_term vector = pick(k, of_row, count, 1, v);
    const fr_term column =
        fr_emit(k, FR_DO_ADD, tile->first_column, fr_emit_with(k, FR_DO_MUL, v, width));

    const fr_term part = fr_emit_loop(k, index_literal(k, width));
    return (fr_gpu_element){row, fr_emit(k, FR_DO_ADD, column, part),
                            fr_emit_part(k, vector, part)};
}

size_t fr_gpu_tile_end(fr_gpu_tile *tile) {
    while (tile->k->loop_depth)
        fr_emit_end(tile->k);
    return tile->item_count;
}
