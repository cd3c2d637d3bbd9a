/* Cuts a product into blocks for the caches and the threads.
 *
 * A block of B (some panels, to a limited depth) stays in L2 while the rows of A pass over it a
 * strip at a time; meanwhile the kernel prefetches the next block, which for most weights comes
 * from main memory. All of C is taken to one depth before the next, so that those columns of A stay
 * cached too. Sizes were measured on Zen 3 (32 KiB L1, 512 KiB L2) and Ice Lake (48 KiB, 1.25 MiB).
 */
#include "ops/linalg/product.h"

#include "kernels/coarse.h"
#include "kernels/half_gemm.h"
#include "ops/linalg/cursors.h"

#define MOST_BLOCK_DEPTH 1024
_Static_assert(MOST_BLOCK_DEPTH % FR_GEMM_PART_DEPTH == 0, "a block is whole parts");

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
    bool widens;            /* each block of B, from 16 bits */
    void (*const *strip)(const fr_gemm_strip *strip);
    fr_slice slice;
} schedule;

/* The part of C that one task computes. */
typedef struct block {
    size_t group;
    size_t first_row, rows;
    size_t first_panel, panels;
} block;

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
    const size_t element_bytes = s->product->b.half ? sizeof(uint16_t) : sizeof(float);
    const size_t row_bytes = s->kernels->gemm->tile_columns * element_bytes;
    const size_t stride_bytes = strip->panel_stride * element_bytes;
    const size_t first_row = s->slice.span_count ? s->slice.spans[0].b_row : 0;
    uintptr_t start = (uintptr_t)strip->b + first_row * row_bytes;
    if (b->first_panel + b->panels < s->panel_count)
        start += b->panels * stride_bytes;
    else if (b->first_row + b->rows < s->product->rows)
        start -= b->first_panel * stride_bytes;
    else if (!s->slice.is_last)
        start += s->slice.depth * row_bytes - b->first_panel * stride_bytes;
    else
        start = (uintptr_t)strip->b + b->panels * stride_bytes;
    return (fr_gemm_prefetch){
        start, stride_bytes,
        strip_count == 1 && !s->widens
            ? 0
            : FR_MIN(fr_ceil_div(FR_GEMM_PREFETCH_DEPTH * row_bytes, strip_count),
                     s->kernels->gemm->tile_columns * sizeof(float))};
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
static void sweep_rows(const schedule *s, const block *b, fr_strips strips, fr_gemm_strip *strip) {
    const fr_product *product = s->product;
    const fr_gemm_kernels *gemm = s->kernels->gemm;
    const float *a = product->a + b->group * product->a_group_stride;
    /* While all of B stays cached, it is A that comes from afar: fetch it two strips ahead. */
    const bool fetches_a = s->column_blocks == 1 && s->slice.is_first && s->slice.is_last &&
                           !product->grid && b->first_row + b->rows < product->rows;
    const size_t lead = gemm->tile_rows * product->a_stride;
    if (fetches_a)
        strip->prefetch =
            (fr_gemm_prefetch){.step_bytes = gemm->tile_rows * FR_GEMM_PREFETCH_DEPTH * sizeof *a};
    fr_product_row cursor;
    fr_seek_row(&cursor, product, b->first_row);
    for (size_t i = 0; i < strips.count; i++) {
        strip->rows = fr_strip_height(strips, i);
        for (size_t row = 0; row < strip->rows; row++, fr_next_row(&cursor, product)) {
            strip->a[row] = a + cursor.a_offset;
            strip->c_offsets[row] = cursor.c_offset;
        }
        if (fetches_a)
            strip->prefetch.start = (uintptr_t)a + (cursor.a_offset + lead) * sizeof *a;
        s->strip[strip->rows - 1](strip);
        strip->prefetch.start +=
            s->slice.depth / FR_GEMM_PREFETCH_DEPTH * strip->prefetch.step_bytes;
        if (s->slice.is_last && fr_activation_needs_pass(&product->activation))
            activate(s, strip);
    }
}

static void begin_strip(fr_gemm_strip *strip, const schedule *s, const block *b) {
    const fr_product *product = s->product;
    const size_t width = s->kernels->gemm->tile_columns, column = b->first_panel * width;
    strip->columns = FR_MIN(b->panels * width, product->b.columns - column);
    strip->spans = s->slice.spans;
    strip->span_count = s->slice.span_count;
    strip->ends_paired = product->b.ends_paired && b->first_panel + b->panels == s->panel_count;
    strip->section_depth = product->b.section_depth;
    strip->panel_stride = product->b.depth * width;
    const size_t b_start = (b->group * s->panel_count + b->first_panel) * strip->panel_stride;
    strip->b = product->b.panels + (product->b.half ? b_start / 2 : b_start);
    fr_set_epilogue(strip, product, &s->slice, b->group, column);
}

/* Widens a block of 16-bit weights into `wide`, and makes `spans` its own. */
static void widen_block(const schedule *s, const block *b, fr_gemm_strip *strip, float *wide,
                        fr_gemm_span *spans) {
    const size_t width = s->kernels->gemm->tile_columns, stride = s->slice.depth * width;
    for (size_t i = 0, row = 0; i < strip->span_count; row += spans[i++].depth) {
        const uint16_t *halves = (const uint16_t *)strip->b + strip->spans[i].b_row * width;
        spans[i] = (fr_gemm_span){strip->spans[i].a_offset, row, strip->spans[i].depth};
        for (size_t panel = 0; panel < b->panels; panel++)
            s->kernels->half_gemm->widen(wide + panel * stride + row * width,
                                         halves + panel * strip->panel_stride, spans[i].depth,
                                         s->product->b.half == FR_BFLOAT16);
    }
    strip->spans = spans;
    strip->b = wide;
    strip->panel_stride = stride;
}

static void multiply_blocks(const void *context, size_t begin, size_t end, size_t thread) {
    const schedule *s = context;
    const fr_packed *weights = &s->product->b;
    for (size_t task = begin; task < end; task++) {
        const block b = block_at(s, task);
        fr_gemm_strip strip; /* not zeroed first, which would cost a small product dearly */
        fr_gemm_span spans[FR_MOST_SLICE_SPANS];
        begin_strip(&strip, s, &b);
        const fr_strips strips = fr_strips_of(s->kernels->gemm, b.rows, strip.columns);
        strip.prefetch = plan_prefetch(s, &b, &strip, strips.count);
        if (s->widens)
            widen_block(s, &b, &strip, (void *)(weights->room + thread * weights->room_stride),
                        spans);
        sweep_rows(s, &b, strips, &strip);
    }
}

fr_status fr_reserve_widening(fr_call *call, fr_packed *packed) {
    if (!packed->half)
        return FR_OK;
    packed->room = fr_call_thread_scratch(
        call, BLOCK_PANEL_ROWS * call->kernels->gemm->tile_columns * sizeof(float),
        &packed->room_stride);
    return packed->room ? FR_OK : fr_out_of_memory(call->err);
}

/* A single strip uses each weight once, so there is nothing to keep in a cache. But the sums of a
 * paired panel are rounded at each cut, which therefore must not depend on the rows. */
static size_t choose_block_depth(const schedule *s, size_t depth) {
    const bool is_whole =
        s->product->rows <= s->kernels->gemm->tile_rows && !s->product->b.ends_paired && !s->widens;
    const size_t count = is_whole ? 1 : fr_ceil_div(depth, MOST_BLOCK_DEPTH);
    if (count == 1)
        return depth;
    /* Blocks end between sections or parts, where the kernels would round the sums anyway. */
    const size_t section_depth = s->product->b.section_depth;
    return fr_round_up(fr_ceil_div(depth, count),
                       section_depth ? section_depth : FR_GEMM_PART_DEPTH);
}

static void choose_blocks(schedule *s, size_t block_depth, size_t thread_count) {
    const fr_gemm_kernels *gemm = s->kernels->gemm;
    const size_t rows = s->product->rows, strips = fr_ceil_div(rows, gemm->tile_rows);
    const size_t block_tiles = strips == 1 && !s->widens
                                   ? s->tile_count
                                   : BLOCK_PANEL_ROWS / block_depth / gemm->tile_panels;
    s->column_blocks = fr_ceil_div(s->tile_count, FR_MAX(block_tiles, 1));
    s->row_blocks = fr_ceil_div(rows, s->column_blocks == 1 && !s->widens ? CACHED_BLOCK_ROWS
                                                                          : MOST_BLOCK_ROWS);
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
        s->column_blocks =
            FR_MAX(FR_MIN(fr_ceil_div(wanted, s->row_blocks), most), s->column_blocks);
    }
}

void fr_multiply(const fr_kernels *kernels, fr_pool *pool, const fr_product *product) {
    if (!product->rows || !product->b.columns)
        return;
    fr_gemm_span whole;
    fr_slicer slicer = fr_slicer_of(product, &whole);
    const size_t depth = fr_slicer_depth(&slicer);

    schedule s; /* not zeroed first, which would cost a small product dearly */
    s.kernels = kernels;
    s.product = product;
    s.panel_count = fr_ceil_div(product->b.columns, kernels->gemm->tile_columns);
    s.tile_count = fr_ceil_div(s.panel_count, kernels->gemm->tile_panels);
    s.are_groups_narrow = s.panel_count == 1 && product->grid;
    s.widens = product->b.half && product->rows > FR_HALF_GEMM_MOST_ROWS;
    s.strip = product->b.section_depth ? kernels->coarse->strip
              : product->b.half && !s.widens
                  ? kernels->half_gemm->strip[product->b.half == FR_BFLOAT16]
                  : kernels->gemm->strip;
    const size_t block_depth = choose_block_depth(&s, FR_MAX(depth, 1));
    choose_blocks(&s, block_depth, fr_pool_thread_count(pool));
    const size_t blocks = s.row_blocks * s.column_blocks;
    do {
        fr_take_slice(&slicer, block_depth, &s.slice);
        /* A cycle does a row of a panel; with few rows, loading the weights takes longer. */
        const size_t cost =
            fr_size_mul(FR_MAX(product->rows, 3) * s.panel_count, s.slice.depth + 8);
        fr_parallel(pool, product->b.groups * blocks, cost / blocks + 1, multiply_blocks, &s);
    } while (!s.slice.is_last);
}
