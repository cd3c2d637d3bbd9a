/* Cuts a product into blocks for the caches and the threads.
 *
 * A block of B (some panels, to a limited depth) stays in L2 while the rows of A pass over it a
 * strip at a time; meanwhile the kernel prefetches the next block, which for most weights comes
 * from main memory. All of C is taken to one depth before the next, so that those columns of A stay
 * cached too. Sizes were measured on Zen 3 (32 KiB L1, 512 KiB L2) and Ice Lake (48 KiB, 1.25 MiB).
 */
#include "ops/linalg/product.h"

#include "kernels/coarse.h"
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

/* The whole of C, over a block's depth of the sum. */
typedef struct schedule {
    const fr_kernels *kernels;
    const fr_product *product;
    size_t panel_count, tile_count; /* across C */
    size_t row_blocks, column_blocks;
    bool are_groups_narrow; /* so they share cache lines, and take each block of rows in turn */
    fr_gemm_span spans[MOST_BLOCK_SPANS];
    size_t span_count, depth;
    bool is_first, is_last;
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
    const fr_gemm_span *span, *end;
    size_t used;
} depth_cursor;

static void take_spans(schedule *s, depth_cursor *cursor, size_t most_depth) {
    s->depth = s->span_count = 0;
    while (s->depth < most_depth && cursor->span < cursor->end &&
           s->span_count < MOST_BLOCK_SPANS) {
        const fr_gemm_span *whole = cursor->span;
        const size_t depth = FR_MIN(most_depth - s->depth, whole->depth - cursor->used);
        s->spans[s->span_count++] =
            (fr_gemm_span){whole->a_offset + cursor->used, whole->b_row + cursor->used, depth};
        s->depth += depth;
        cursor->used += depth;
        if (cursor->used == whole->depth)
            *cursor = (depth_cursor){whole + 1, cursor->end, 0};
    }
    s->is_last = cursor->span == cursor->end;
}

static block block_at(const schedule *s, size_t task) {
    const size_t column = task % s->column_blocks, rest = task / s->column_blocks;
    const size_t groups = s->product->b.groups;
    const size_t row = s->are_groups_narrow ? rest / groups : rest % s->row_blocks;
    const size_t tile_rows = s->kernels->gemm->tile_rows, rows = s->product->rows;
    const size_t strips = fr_ceil_div(rows, tile_rows), tile_panels = s->kernels->gemm->tile_panels;
    block b = {.group = s->are_groups_narrow ? rest % groups : rest / s->row_blocks,
               .first_row = fr_part_start(strips, s->row_blocks, row) * tile_rows,
               .first_panel = fr_part_start(s->tile_count, s->column_blocks, column) * tile_panels};
    b.rows = FR_MIN(fr_part_start(strips, s->row_blocks, row + 1) * tile_rows, rows) - b.first_row;
    b.panels = FR_MIN(fr_part_start(s->tile_count, s->column_blocks, column + 1) * tile_panels,
                      s->panel_count) -
               b.first_panel;
    return b;
}

/* The block of B that this thread needs next is to the right of this one, or else the first at the
 * next depth. After the last one come, as a rule, the weights of the next operator. The pace lets
 * the strips fetch it between them. */
static fr_gemm_prefetch plan_prefetch(const schedule *s, const block *b, const fr_gemm_strip *strip,
                                      size_t strip_count) {
    const size_t width = s->kernels->gemm->tile_columns, row_bytes = width * sizeof(float);
    const size_t stride_bytes = strip->panel_stride * sizeof(float);
    const size_t first_row = s->span_count ? s->spans[0].b_row : 0;
    uintptr_t start = (uintptr_t)strip->b + first_row * row_bytes;
    if (b->first_panel + b->panels < s->panel_count)
        start += b->panels * stride_bytes;
    else if (b->first_row + b->rows < s->product->rows)
        start -= b->first_panel * stride_bytes;
    else if (!s->is_last)
        start += s->depth * row_bytes - b->first_panel * stride_bytes;
    else
        start = (uintptr_t)strip->b + b->panels * stride_bytes;
    return (fr_gemm_prefetch){
        start, stride_bytes,
        strip_count == 1
            ? 0
            : FR_MIN(fr_ceil_div(FR_GEMM_PREFETCH_DEPTH * row_bytes, strip_count), row_bytes)};
}

/* Rows that follow on from each other in C take one call. */
static void activate(const schedule *s, const fr_gemm_strip *strip) {
    for (size_t row = 0; row < strip->rows;) {
        const size_t start = strip->c_offsets[row];
        size_t count = 0;
        for (; row < strip->rows && strip->c_offsets[row] == start + count; row++)
            count += strip->columns;
        s->kernels->activation->apply(&s->product->activation, strip->c + start, strip->c + start,
                                      count);
    }
}

/* Runs a strip that lacks only its rows over all the rows of a block. */
static void sweep_rows(const schedule *s, const block *b, fr_gemm_strip *strip) {
    const fr_product *product = s->product;
    const fr_gemm_kernels *gemm = s->kernels->gemm;
    const float *a = product->a + b->group * product->a_group_stride;
    const fr_strips strips = fr_strips_of(gemm, b->rows, strip->columns);
    /* While all of B stays cached, it is A that comes from afar: fetch it two strips ahead. */
    const bool fetches_a = s->column_blocks == 1 && s->is_first && s->is_last && !product->grid &&
                           b->first_row + b->rows < product->rows;
    const size_t lead = gemm->tile_rows * product->a_stride;
    strip->prefetch =
        fetches_a
            ? (fr_gemm_prefetch){.step_bytes = gemm->tile_rows * FR_GEMM_PREFETCH_DEPTH * sizeof *a}
            : plan_prefetch(s, b, strip, strips.count);
    row_cursor cursor;
    seek_row(&cursor, product, b->first_row);
    for (size_t i = 0; i < strips.count; i++) {
        strip->rows = fr_strip_height(strips, i);
        for (size_t row = 0; row < strip->rows; row++, next_row(&cursor, product)) {
            strip->a[row] = a + cursor.a_offset;
            strip->c_offsets[row] = cursor.c_offset;
        }
        if (fetches_a)
            strip->prefetch.start = (uintptr_t)a + (cursor.a_offset + lead) * sizeof *a;
        (strip->section_depth ? s->kernels->coarse->strip : gemm->strip)[strip->rows - 1](strip);
        strip->prefetch.start += s->depth / FR_GEMM_PREFETCH_DEPTH * strip->prefetch.step_bytes;
        if (s->is_last && fr_activation_needs_pass(&product->activation))
            activate(s, strip);
    }
}

static void multiply_block(const schedule *s, const block *b) {
    const fr_product *product = s->product;
    const size_t width = s->kernels->gemm->tile_columns, column = b->first_panel * width;
    const size_t c_start = b->group * product->c_group_stride + column;
    fr_gemm_strip strip;
    strip.columns = FR_MIN(b->panels * width, product->b.columns - column);
    strip.spans = s->spans;
    strip.span_count = s->span_count;
    strip.ends_paired = product->b.ends_paired && b->first_panel + b->panels == s->panel_count;
    strip.section_depth = product->b.section_depth;
    strip.panel_stride = product->b.depth * width;
    strip.b = product->b.panels + (b->group * s->panel_count + b->first_panel) * strip.panel_stride;
    strip.c = product->c + c_start;
    strip.accumulates = product->accumulates || !s->is_first;
    strip.bias = product->bias ? product->bias + b->group * product->b.columns + column : NULL;
    strip.residual = s->is_last && product->residual ? product->residual + c_start : NULL;
    strip.bounds = fr_activation_bounds(s->is_last ? &product->activation : &(fr_activation){0});
    sweep_rows(s, b, &strip);
}

static void multiply_blocks(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    for (size_t task = begin; task < end; task++) {
        const block b = block_at(context, task);
        multiply_block(context, &b);
    }
}

/* A single strip uses each weight once, so there is nothing to keep in a cache. But the sums of a
 * paired panel are rounded at each cut, which therefore must not depend on the rows. */
static size_t choose_block_depth(const schedule *s, size_t depth) {
    const bool is_whole =
        s->product->rows <= s->kernels->gemm->tile_rows && !s->product->b.ends_paired;
    const size_t count = is_whole ? 1 : fr_ceil_div(depth, MOST_BLOCK_DEPTH);
    /* Blocks end between sections, or between paired rows. */
    return fr_round_up(fr_ceil_div(depth, count), FR_MAX(s->product->b.section_depth, 2));
}

static void choose_blocks(schedule *s, size_t block_depth, size_t thread_count) {
    const fr_gemm_kernels *gemm = s->kernels->gemm;
    const size_t rows = s->product->rows, strips = fr_ceil_div(rows, gemm->tile_rows);
    const size_t block_tiles =
        strips == 1 ? s->tile_count : BLOCK_PANEL_ROWS / block_depth / gemm->tile_panels;
    s->column_blocks = fr_ceil_div(s->tile_count, FR_MAX(block_tiles, 1));
    s->row_blocks = fr_ceil_div(rows, s->column_blocks == 1 ? CACHED_BLOCK_ROWS : MOST_BLOCK_ROWS);
    if (thread_count == 1)
        return;

    /* Too few tasks: cut the larger operand further, so that threads share only the smaller. */
    const size_t wanted = fr_ceil_div(thread_count * TASKS_PER_THREAD, s->product->b.groups);
    if (s->row_blocks * s->column_blocks >= wanted)
        return;
    if (rows >= s->product->b.columns) {
        s->row_blocks = FR_MIN(fr_ceil_div(wanted, s->column_blocks), strips);
    } else {
        const size_t most = fr_ceil_div(s->panel_count, strips == 1 ? 4 : gemm->tile_panels);
        s->column_blocks = FR_MIN(fr_ceil_div(wanted, s->row_blocks), most);
    }
}

void fr_multiply(const fr_kernels *kernels, fr_pool *pool, const fr_product *product) {
    if (!product->rows || !product->b.columns)
        return;
    const fr_gemm_span whole = {.depth = product->b.depth};
    depth_cursor cursor = {&whole, &whole + 1, 0};
    if (product->spans)
        cursor = (depth_cursor){product->spans, product->spans + product->span_count, 0};
    size_t depth = 0;
    for (const fr_gemm_span *span = cursor.span; span < cursor.end; span++)
        depth += span->depth;

    schedule s; /* not zeroed first, which would cost a small product dearly */
    s.kernels = kernels;
    s.product = product;
    s.panel_count = fr_ceil_div(product->b.columns, kernels->gemm->tile_columns);
    s.tile_count = fr_ceil_div(s.panel_count, kernels->gemm->tile_panels);
    s.are_groups_narrow = s.panel_count == 1 && product->grid;
    const size_t block_depth = choose_block_depth(&s, FR_MAX(depth, 1));
    choose_blocks(&s, block_depth, fr_pool_thread_count(pool));
    const size_t blocks = s.row_blocks * s.column_blocks;
    s.is_first = true;
    do {
        take_spans(&s, &cursor, block_depth);
        /* A cycle does a row of a panel; with few rows, loading the weights takes longer. */
        const size_t cost = fr_size_mul(FR_MAX(product->rows, 3) * s.panel_count, s.depth + 8);
        fr_parallel(pool, product->b.groups * blocks, cost / blocks + 1, multiply_blocks, &s);
        s.is_first = false;
    } while (!s.is_last);
}
