/* Cuts a product into blocks for the caches and the threads.
 *
 * A block of B (some panels, to a limited depth) stays in L2 while the rows of A pass over it a
 * strip at a time; meanwhile the kernel prefetches the next block, which for most weights comes
 * from main memory. Sizes were measured on Zen 3 (32 KiB L1, 512 KiB L2). */
#include "ops/linalg/product.h"

#include "kernels/kernels.h"

#define MOST_BLOCK_DEPTH 1024
#define MOST_BLOCK_SPANS 32

/* Rows of panels in a block. Two blocks leave half of L2 to A and C; processors whose panels are
 * twice as wide have at least twice the L2. */
#define BLOCK_PANEL_ROWS 2048

/* Rows that share the cost of fetching a block of B, and rows in a task when B stays cached. */
#define MOST_BLOCK_ROWS 264
#define CACHED_BLOCK_ROWS 48

#define TASKS_PER_THREAD 8

typedef struct schedule {
    const fr_kernels *kernels;
    const fr_product *product;
    const fr_gemm_span *spans;
    size_t span_count;
    size_t depth, block_depth;
    size_t panel_count;
    size_t row_blocks, column_blocks;
} schedule;

/* The part of C that one task computes. */
typedef struct block {
    size_t group;
    size_t first_row, rows;
    size_t first_panel, panels;
} block;

/* Walks the rows of A and C. */
typedef struct row_cursor {
    size_t a_offset, c_offset;
    size_t position[FR_MAX_RANK];
} row_cursor;

static void seek_row(row_cursor *cursor, const fr_product *product, size_t row) {
    const fr_row_grid *grid = product->grid;
    cursor->a_offset = grid ? 0 : row * product->a_stride;
    cursor->c_offset = grid ? 0 : row * product->c_stride;
    for (int axis = grid ? grid->rank : 0; axis-- > 0; row /= grid->dims[axis]) {
        cursor->position[axis] = row % grid->dims[axis];
        cursor->a_offset += cursor->position[axis] * grid->a_strides[axis];
        cursor->c_offset += cursor->position[axis] * grid->c_strides[axis];
    }
}

static void next_row(row_cursor *cursor, const fr_product *product) {
    const fr_row_grid *grid = product->grid;
    if (!grid) {
        cursor->a_offset += product->a_stride;
        cursor->c_offset += product->c_stride;
        return;
    }
    for (int axis = grid->rank; axis-- > 0;) {
        cursor->a_offset += grid->a_strides[axis];
        cursor->c_offset += grid->c_strides[axis];
        if (++cursor->position[axis] < grid->dims[axis])
            return;
        cursor->position[axis] = 0;
        cursor->a_offset -= grid->dims[axis] * grid->a_strides[axis];
        cursor->c_offset -= grid->dims[axis] * grid->c_strides[axis];
    }
}

/* Walks the sum, a block's depth at a time. */
typedef struct depth_cursor {
    size_t span, used;
} depth_cursor;

static size_t take_spans(const schedule *s, depth_cursor *cursor, fr_gemm_span *spans) {
    size_t count = 0;
    for (size_t room = s->block_depth;
         room && cursor->span < s->span_count && count < MOST_BLOCK_SPANS; count++) {
        const fr_gemm_span *whole = &s->spans[cursor->span];
        const size_t depth = FR_MIN(room, whole->depth - cursor->used);
        spans[count] =
            (fr_gemm_span){whole->a_offset + cursor->used, whole->b_row + cursor->used, depth};
        room -= depth;
        cursor->used += depth;
        if (cursor->used == whole->depth)
            *cursor = (depth_cursor){cursor->span + 1, 0};
    }
    return count;
}

/* The start of part `index` when `total` is cut into `parts` nearly equal ones. */
static size_t part_start(size_t total, size_t parts, size_t index) {
    return total / parts * index + FR_MIN(index, total % parts);
}

static block block_at(const schedule *s, size_t task) {
    const size_t column = task % s->column_blocks, row = task / s->column_blocks % s->row_blocks;
    const size_t tile_rows = s->kernels->gemm->tile_rows, rows = s->product->rows;
    const size_t strips = fr_ceil_div(rows, tile_rows);
    block b = {.group = task / s->column_blocks / s->row_blocks,
               .first_row = part_start(strips, s->row_blocks, row) * tile_rows,
               .first_panel = part_start(s->panel_count, s->column_blocks, column)};
    b.rows = FR_MIN(part_start(strips, s->row_blocks, row + 1) * tile_rows, rows) - b.first_row;
    b.panels = part_start(s->panel_count, s->column_blocks, column + 1) - b.first_panel;
    return b;
}

/* Runs a strip that lacks only its rows over all the rows of a block. */
static void sweep_rows(const schedule *s, const block *b, fr_gemm_strip *strip, bool activates) {
    const fr_product *product = s->product;
    const fr_gemm_kernels *gemm = s->kernels->gemm;
    const float *a = product->a + b->group * product->a_group_stride;
    const fr_strips strips = fr_strips_of(gemm, b->rows, strip->columns);
    row_cursor cursor;
    seek_row(&cursor, product, b->first_row);
    for (size_t i = 0; i < strips.count; i++) {
        strip->rows = fr_strip_height(strips, i);
        for (size_t row = 0; row < strip->rows; row++, next_row(&cursor, product)) {
            strip->a[row] = a + cursor.a_offset;
            strip->c_offsets[row] = cursor.c_offset;
        }
        (strip->section_depth ? gemm->coarse_strip : gemm->strip)[strip->rows - 1](strip);
        if (!activates)
            continue;
        const bool is_dense = !product->grid && product->c_stride == strip->columns;
        for (size_t row = 0; row < (is_dense ? 1 : strip->rows); row++) {
            float *c = strip->c + strip->c_offsets[row];
            s->kernels->activation->apply(&product->activation, c, c,
                                          strip->columns * (is_dense ? strip->rows : 1));
        }
    }
}

/* The panels after a block's own are the next that this thread needs. The prefetch is paced to
 * cover as many of them as the block has, by the time the block is done. */
static void plan_prefetch(const schedule *s, const block *b, fr_gemm_strip *strip) {
    const fr_gemm_kernels *gemm = s->kernels->gemm;
    const size_t strips = fr_ceil_div(b->rows, gemm->tile_rows);
    const size_t step_bytes = FR_GEMM_PREFETCH_DEPTH * gemm->tile_columns * sizeof(float);
    const bool has_next = b->first_panel + b->panels < s->panel_count;
    strip->prefetch = (uintptr_t)(strip->b + (has_next ? b->panels * strip->panel_stride : 0));
    strip->prefetch_step_bytes =
        has_next && strips >= FR_GEMM_PREFETCH_DEPTH ? fr_ceil_div(step_bytes, strips) : 0;
}

static void multiply_block(const schedule *s, const block *b) {
    const fr_product *product = s->product;
    const size_t width = s->kernels->gemm->tile_columns, column = b->first_panel * width;
    const size_t c_start = b->group * product->c_group_stride + column;
    fr_gemm_span spans[MOST_BLOCK_SPANS];
    fr_gemm_strip strip;
    strip.columns = FR_MIN(b->panels * width, product->b.columns - column);
    strip.spans = spans;
    strip.section_depth = product->b.section_depth;
    strip.panel_stride = product->b.depth * width;
    strip.b = product->b.panels + (b->group * s->panel_count + b->first_panel) * strip.panel_stride;
    strip.c = product->c + c_start;
    strip.accumulates = product->accumulates;
    strip.bias = product->bias ? product->bias + b->group * product->b.columns + column : NULL;
    plan_prefetch(s, b, &strip);

    depth_cursor cursor = {0};
    for (bool is_last = false; !is_last; strip.accumulates = true) {
        strip.span_count = take_spans(s, &cursor, spans);
        is_last = cursor.span == s->span_count;
        strip.residual = is_last && product->residual ? product->residual + c_start : NULL;
        strip.bounds = fr_activation_bounds(is_last ? &product->activation : &(fr_activation){0});
        sweep_rows(s, b, &strip, is_last && fr_activation_needs_pass(&product->activation));
    }
}

static void multiply_blocks(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    for (size_t task = begin; task < end; task++) {
        const block b = block_at(context, task);
        multiply_block(context, &b);
    }
}

static void choose_blocks(schedule *s, size_t thread_count) {
    const fr_gemm_kernels *gemm = s->kernels->gemm;
    const size_t rows = s->product->rows, depth = FR_MAX(s->depth, 1);
    const size_t strips = fr_ceil_div(rows, gemm->tile_rows);
    /* A single strip uses each weight once, so there is nothing to keep in a cache. */
    s->block_depth = strips == 1 ? depth : fr_ceil_div(depth, fr_ceil_div(depth, MOST_BLOCK_DEPTH));
    s->block_depth = fr_round_up(s->block_depth, FR_MAX(s->product->b.section_depth, 1));
    const size_t block_panels = strips == 1 ? s->panel_count : BLOCK_PANEL_ROWS / s->block_depth;
    s->column_blocks = fr_ceil_div(s->panel_count, FR_MAX(block_panels, 1));
    const bool stays_cached = s->column_blocks == 1 && s->block_depth == depth;
    s->row_blocks = fr_ceil_div(rows, stays_cached ? CACHED_BLOCK_ROWS : MOST_BLOCK_ROWS);
    if (thread_count == 1)
        return;

    /* Too few tasks: cut the larger operand further, so that threads share only the smaller. */
    const size_t wanted = fr_ceil_div(thread_count * TASKS_PER_THREAD, s->product->b.groups);
    if (s->row_blocks * s->column_blocks >= wanted)
        return;
    if (rows >= s->product->b.columns) {
        s->row_blocks = FR_MIN(fr_ceil_div(wanted, s->column_blocks), strips);
    } else {
        const size_t most = fr_ceil_div(s->panel_count, strips == 1 ? 4 : 1);
        s->column_blocks = FR_MIN(fr_ceil_div(wanted, s->row_blocks), most);
    }
}

void fr_multiply(const fr_kernels *kernels, fr_pool *pool, const fr_product *product) {
    if (!product->rows || !product->b.columns)
        return;
    const fr_gemm_span whole = {.depth = product->b.depth};
    schedule s = {.kernels = kernels,
                  .product = product,
                  .spans = product->spans ? product->spans : &whole,
                  .span_count = product->spans ? product->span_count : 1,
                  .panel_count = fr_ceil_div(product->b.columns, kernels->gemm->tile_columns)};
    for (size_t i = 0; i < s.span_count; i++)
        s.depth += s.spans[i].depth;
    choose_blocks(&s, fr_pool_thread_count(pool));

    /* A cycle does a row of a panel; with few rows, loading the weights takes longer than that. */
    const size_t cost = fr_size_mul(FR_MAX(product->rows, 3) * s.panel_count, s.depth + 8);
    const size_t blocks = s.row_blocks * s.column_blocks;
    fr_parallel(pool, product->b.groups * blocks, cost / blocks + 1, multiply_blocks, &s);
}
