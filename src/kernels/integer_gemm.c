#include "kernels/integer_gemm.h"

#include <string.h>

#include "kernels/simd/simd.h"

#ifdef FR_ISA_AVX2
#include "kernels/integer_tiles_avx2.h"
#define PLANS_STEPS 1
#define TILE_ROWS PLANNED_ROWS
#else
#define PLANS_STEPS 0
#define TILE_ROWS ((size_t)GEMM_TILE_ROWS)
#define plan_bytes(words) 0
#endif

#define HAS_BYTE_WORDS (HAS_BYTE_DOT || PLANS_STEPS)
#define TILE_COLUMNS (GEMM_TILE_VECTORS * VF32_LANES)
#define MOST_VECTORS ((size_t)GEMM_TILE_VECTORS * GEMM_TILE_PANELS)
#define WORD_DEPTH ((size_t)(HAS_BYTE_WORDS ? 4 : 2))
#define GROUP_BYTES (WORD_DEPTH * TILE_COLUMNS)

/* ---- Operands ---- */

static size_t FR_KERNEL(integer_gemm_column_bytes)(size_t words) {
    return sizeof(int32_t) + words * WORD_DEPTH + plan_bytes(words);
}

FR_INLINE void pack_group(int8_t *restrict group, const uint8_t *restrict b, size_t depth,
                          size_t columns, size_t depth_stride, size_t column_stride, uint8_t flip) {
    for (size_t column = 0; column < columns; column++)
        for (size_t k = 0; k < depth; k++)
            group[column * WORD_DEPTH + k] =
                (int8_t)(b[k * depth_stride + column * column_stride] ^ flip);
}

#if HAS_BYTE_WORDS
typedef vi32 vword;
#define vword_splat(word) vi32_splat(word)
#define vword_load_weights(source) vi32_load(source)
#define vword_dot_add(a, b, sum) vi32_dot_bytes(a, b, sum)
#define vword_totals(b) vi32_small_total(vi32_dot_small(vi32_splat(0x01010101), b, vi32_splat(0)))
#else
typedef vpair vword;
#define vword_splat(word) vpair_of(vi32_splat(word))
#define vword_load_weights(source) vpair_load_i8(source)
#define vword_dot_add(a, b, sum) vpair_dot_add(a, b, sum)
#define vword_totals(b) vpair_dot_add(vword_splat(0x00010001), b, vi32_splat(0))
#endif

static void add_up_columns(int8_t *panel, size_t words) {
    const int8_t *groups = panel + TILE_COLUMNS * sizeof(int32_t);
    for (size_t column = 0; column < TILE_COLUMNS; column += VF32_LANES) {
        vi32 total = vi32_splat(0);
        for (size_t i = 0; i < words; i++)
            total = vi32_add(total, vword_totals(vword_load_weights(groups + i * GROUP_BYTES +
                                                                    column * WORD_DEPTH)));
        memcpy(panel + column * sizeof(int32_t), &total, sizeof total);
    }
}

static void FR_KERNEL(integer_gemm_pack)(int8_t *panel, const uint8_t *b, size_t depth,
                                         size_t columns, size_t depth_stride, size_t column_stride,
                                         uint8_t flip) {
    int8_t *group = panel + TILE_COLUMNS * sizeof(int32_t);
    for (size_t k = 0; k < depth; k += WORD_DEPTH, group += GROUP_BYTES) {
        const uint8_t *source = b + k * depth_stride;
        if (columns < TILE_COLUMNS || k + WORD_DEPTH > depth) {
            memset(group, 0, GROUP_BYTES);
            pack_group(group, source, FR_MIN(WORD_DEPTH, depth - k), columns, depth_stride,
                       column_stride, flip);
        } else if (column_stride == 1) {
            pack_group(group, source, WORD_DEPTH, TILE_COLUMNS, depth_stride, 1, flip);
        } else {
            pack_group(group, source, WORD_DEPTH, TILE_COLUMNS, depth_stride, column_stride, flip);
        }
    }
    add_up_columns(panel, fr_ceil_div(depth, WORD_DEPTH));
#if PLANS_STEPS
    plan_steps(panel + TILE_COLUMNS * sizeof(int32_t), fr_ceil_div(depth, WORD_DEPTH));
#endif
}

#if HAS_BYTE_WORDS
typedef uint8_t staged;

/* The last piece overlaps the one before it, since spans are often too short for a plain loop. */
FR_INLINE void stage_span(staged *restrict row, const uint8_t *restrict a, size_t length,
                          uint8_t flip) {
    const uint64_t flips = (flip ^ BYTE_DOT_OFFSET) * (UINT64_MAX / UINT8_MAX);
    if (length >= sizeof(vi32)) {
        for (size_t i = 0; i < length; i += sizeof(vi32)) {
            const size_t at = FR_MIN(i, length - sizeof(vi32));
            const vi32 bytes = vi32_xor(vi32_load(a + at), vi32_splat((int32_t)flips));
            memcpy(row + at, &bytes, sizeof bytes);
        }
    } else if (length >= sizeof flips) {
        FR_NO_UNROLL
        for (size_t i = 0; i < length; i += sizeof flips) {
            const size_t at = FR_MIN(i, length - sizeof flips);
            uint64_t bytes;
            memcpy(&bytes, a + at, sizeof bytes);
            bytes ^= flips;
            memcpy(row + at, &bytes, sizeof bytes);
        }
    } else {
        for (size_t i = 0; i < length; i++)
            row[i] = (staged)(a[i] ^ flips);
    }
}
#else
typedef uint16_t staged;

FR_INLINE void stage_span(staged *restrict row, const uint8_t *restrict a, size_t length,
                          uint8_t flip) {
    for (size_t i = 0; i < length; i++)
        row[i] = (uint8_t)(a[i] ^ flip);
}
#endif

static void FR_KERNEL(integer_gemm_stage)(void *rows, size_t words, const uint8_t *a,
                                          const size_t *offsets, size_t count,
                                          const fr_byte_spans *spans) {
    const fr_byte_spans s = *spans;
    for (size_t i = 0; i < count; i++) {
        staged *row = (staged *)rows + i * words * WORD_DEPTH;
        for (size_t span = 0; span < s.count; span++)
            stage_span(row + span * s.length, a + offsets[i] + s.offsets[span], s.length, s.flip);
    }
}

static int32_t FR_KERNEL(integer_gemm_sum)(const void *row, size_t depth) {
    uint32_t sum = 0;
    for (size_t k = 0; k < depth; k++)
        sum += ((const staged *)row)[k] ^ BYTE_DOT_OFFSET;
    return (int32_t)sum;
}

/* ---- Products ---- */

FR_INLINE const int8_t *vector_of(const int8_t *b, size_t v, size_t panel_bytes,
                                  size_t lane_bytes) {
    return b + v / GEMM_TILE_VECTORS * panel_bytes +
           v % GEMM_TILE_VECTORS * VF32_LANES * lane_bytes;
}

/* `rows` and `vectors` are constants. Moves `p` on to the rows below. */
FR_INLINE void multiply_tile(int32_t *c, size_t stride, fr_word_product *p, size_t rows,
                             size_t vectors) {
    const size_t words = p->words,
                 panel_bytes = TILE_COLUMNS * FR_KERNEL(integer_gemm_column_bytes)(words);
    const vi32 factor = vi32_splat(BYTE_DOT_OFFSET - p->a_zero_point);
    vi32 sums[TILE_ROWS * MOST_VECTORS];
    FR_UNROLL
    for (size_t i = 0; i < rows * vectors; i++)
        sums[i] = vi32_mul(
            factor, vi32_load(vector_of(p->panels, i % vectors, panel_bytes, sizeof(int32_t))));
    const int8_t *b = p->panels + TILE_COLUMNS * sizeof(int32_t);
    const char *a = p->a;
    const size_t prefetch_step =
        fr_ceil_div(vectors * VF32_LANES * WORD_DEPTH * TILE_ROWS, FR_SUM_ROWS);
    uintptr_t prefetch = p->prefetch;
#if PLANS_STEPS
    prefetch = add_planned_steps(sums, a, b, words, rows, prefetch, prefetch_step);
#else
    FR_NO_UNROLL
    for (size_t k = 0; k < words; k++, a += sizeof(int32_t), b += GROUP_BYTES) {
        __builtin_prefetch((const void *)prefetch, 0, 2); // NOLINT(performance-no-int-to-ptr)
        prefetch += prefetch_step;
        vword weights[MOST_VECTORS];
        FR_UNROLL
        for (size_t v = 0; v < vectors; v++)
            weights[v] = vword_load_weights(vector_of(b, v, panel_bytes, WORD_DEPTH));
        FR_UNROLL
        for (size_t row = 0; row < rows; row++) {
            int32_t word;
            memcpy(&word, a + row * words * sizeof word, sizeof word);
            const vword x = vword_splat(word);
            FR_UNROLL
            for (size_t v = 0; v < vectors; v++)
                sums[row * vectors + v] = vword_dot_add(x, weights[v], sums[row * vectors + v]);
        }
    }
#endif
    FR_UNROLL
    for (size_t i = 0; i < rows * vectors; i++)
        vi32_store(c + i / vectors * stride + i % vectors * VF32_LANES, sums[i]);
    p->a = (const char *)p->a + rows * words * sizeof(int32_t);
    p->rows -= rows;
    p->prefetch = prefetch;
}

FR_INLINE uintptr_t multiply_columns(int32_t *c, size_t stride, fr_word_product p, size_t vectors) {
    const size_t rows = p.rows;
    while (p.rows >= TILE_ROWS)
        multiply_tile(c + (rows - p.rows) * stride, stride, &p, TILE_ROWS, vectors);
    while (p.rows >= 2)
        multiply_tile(c + (rows - p.rows) * stride, stride, &p, 2, vectors);
    if (p.rows)
        multiply_tile(c + (rows - 1) * stride, stride, &p, 1, vectors);
    return p.prefetch;
}

static void FR_KERNEL(integer_gemm_multiply)(int32_t *sums, size_t stride,
                                             const fr_word_product *product) {
    fr_word_product p = *product;
    for (size_t column = 0; column < p.columns; column += MOST_VECTORS * VF32_LANES) {
        p.panels = product->panels + column * FR_KERNEL(integer_gemm_column_bytes)(p.words);
        p.prefetch = GEMM_TILE_PANELS > 1 && p.columns - column <= TILE_COLUMNS
                         ? multiply_columns(sums + column, stride, p, GEMM_TILE_VECTORS)
                         : multiply_columns(sums + column, stride, p, MOST_VECTORS);
    }
}

#define DEPTHWISE_VECTORS ((size_t)4)

FR_INLINE void depthwise_vectors(int32_t *c, const uint8_t *x, const fr_byte_taps *taps,
                                 size_t channel, size_t vectors, size_t lanes) {
    const vi32 flip = vi32_splat(taps->spans.flip);
    const uint16_t *weights = taps->weights + 2 * channel;
    vi32 sums[DEPTHWISE_VECTORS];
    FR_UNROLL
    for (size_t v = 0; v < vectors; v++)
        sums[v] = vi32_splat(0);
    for (size_t tap = 0; tap < taps->spans.count; tap++, weights += 2 * taps->stride) {
        const uint8_t *pixel = x + taps->spans.offsets[tap] + channel;
        FR_UNROLL
        for (size_t v = 0; v < vectors; v++) {
            const vi32 bytes = vi32_xor(vi32_load_u8_upto(pixel + v * VF32_LANES, lanes), flip);
            sums[v] = vpair_dot_add(vpair_of(bytes),
                                    vpair_of(vi32_load(weights + 2 * v * VF32_LANES)), sums[v]);
        }
    }
    FR_UNROLL
    for (size_t v = 0; v < vectors; v++)
        vi32_store(c + channel + v * VF32_LANES, sums[v]);
}

static void FR_KERNEL(integer_gemm_depthwise)(int32_t *sums, const uint8_t *x,
                                              const fr_byte_taps *taps) {
    const size_t channels = taps->spans.length, step = DEPTHWISE_VECTORS * VF32_LANES;
    size_t channel = 0;
    for (; channel + step <= channels; channel += step)
        depthwise_vectors(sums, x, taps, channel, DEPTHWISE_VECTORS, VF32_LANES);
    for (; channel + VF32_LANES <= channels; channel += VF32_LANES)
        depthwise_vectors(sums, x, taps, channel, 1, VF32_LANES);
    if (channel < channels)
        depthwise_vectors(sums, x, taps, channel, 1, channels - channel);
}

/* ---- Results ---- */

/* A vector of columns, with their parameters. */
typedef struct columns {
    size_t first, count; /* the count may exceed a vector's */
    vi32 b_zero_points, bias;
    vf32 scales, float_bias;
} columns;

FR_INLINE vi32 load_ints(const int32_t *values, size_t at, size_t count) {
    return values ? vi32_load_upto(values + at, count) : vi32_splat(0);
}

FR_INLINE vf32 load_floats(const float *values, size_t at, size_t count) {
    return values ? vf32_load_upto(values + at, count) : vf32_splat(0.0F);
}

FR_INLINE columns read_columns(const fr_finish *f, size_t row, size_t first, size_t count) {
    return (columns){first,
                     count,
                     load_ints(f->b_zero_points, first, count),
                     load_ints(f->bias, row * f->bias_row_stride + first, count),
                     load_floats(f->scales, first, count),
                     load_floats(f->float_bias, row * f->float_bias_row_stride + first, count)};
}

FR_INLINE vi32 read_sums(const fr_sum_block *block, const fr_finish *f, const columns *c,
                         size_t i) {
    const vi32 sum =
        vi32_add(vi32_load(block->sums + i * block->stride + (c->first - block->column)), c->bias);
    return f->b_zero_points
               ? vi32_sub(sum, vi32_mul(vi32_splat(block->row_sums[i]), c->b_zero_points))
               : sum;
}

FR_INLINE vf32 scale_sums(const fr_sum_block *block, const fr_finish *f, const columns *c,
                          size_t i) {
    const vf32 scales = block->row_scales
                            ? vf32_mul(c->scales, vf32_splat(block->row_scales[block->row + i]))
                            : c->scales;
    return vf32_add(vf32_mul(vi32_to_f32(read_sums(block, f, c, i)), scales), c->float_bias);
}

/* NaN gives the lowest value. */
FR_INLINE vf32 saturate(vf32 x, fr_bounds bounds) {
    return vf32_min(vf32_max(x, vf32_splat(bounds.low)), vf32_splat(bounds.high));
}

/* The bytes at `at` in C, as unsigned ones. */
FR_INLINE vi32 to_bytes(vf32 y, const fr_finish *f, uint8_t flip, size_t at, size_t count) {
    const fr_byte_residual *r = &f->byte_residual;
    y = saturate(y, f->bounds);
    if (r->data) {
        const vf32 addend =
            vi32_to_f32(vi32_xor(vi32_load_u8_upto(r->data + at, count), vi32_splat(flip)));
        const vf32 term = vf32_mul(vf32_sub(addend, vf32_splat(r->zero_point + (float)flip)),
                                   vf32_splat(r->factor));
        y = saturate(vf32_muladd(vf32_round(y), vf32_splat(r->own_factor), term), r->bounds);
    }
    return vi32_add(vi32_nearest(y), vi32_splat(f->zero_point + flip));
}

FR_INLINE void finish_vector(void *c, size_t c_stride, const fr_sum_block block, const fr_finish f,
                             size_t first, size_t count) {
    const columns own = read_columns(&f, block.row, first, count);
    const uint8_t flip = f.form == FR_SUMS_INT8 ? FR_SIGN_FLIP : 0;
    for (size_t i = 0, at = block.row * c_stride + first; i < block.rows; i++, at += c_stride) {
        if (f.form == FR_SUMS_INT32) {
            vi32_store_upto((int32_t *)c + at, read_sums(&block, &f, &own, i), count);
        } else if (f.form == FR_SUMS_FLOAT32) {
            const vf32 y =
                vf32_add(scale_sums(&block, &f, &own, i), load_floats(f.residual, at, count));
            vf32_store_upto((float *)c + at,
                            vf32_clamp(y, vf32_splat(f.bounds.low), vf32_splat(f.bounds.high)),
                            count);
        } else {
            const vi32 bytes = to_bytes(scale_sums(&block, &f, &own, i), &f, flip, at, count);
            vi32_store_u8_upto((uint8_t *)c + at, vi32_xor(bytes, vi32_splat(flip)), count);
        }
    }
}

/* Two whole vectors, which narrow to bytes together more cheaply than one does. */
static void finish_byte_pair(uint8_t *c, size_t c_stride, const fr_sum_block block,
                             const fr_finish f, size_t first) {
    const columns low = read_columns(&f, block.row, first, VF32_LANES);
    const columns high = read_columns(&f, block.row, first + VF32_LANES, VF32_LANES);
    const uint8_t flip = f.form == FR_SUMS_INT8 ? FR_SIGN_FLIP : 0;
    for (size_t i = 0, at = block.row * c_stride + first; i < block.rows; i++, at += c_stride)
        vi32_store_u8_twice(
            c + at, to_bytes(scale_sums(&block, &f, &low, i), &f, flip, at, VF32_LANES),
            to_bytes(scale_sums(&block, &f, &high, i), &f, flip, at + VF32_LANES, VF32_LANES),
            flip);
}

static void finish_rows(void *c, size_t c_stride, const fr_sum_block *block, const fr_finish *f) {
    const size_t end = block->column + block->columns;
    size_t first = block->column;
    for (; f->form >= FR_SUMS_UINT8 && first + 2 * VF32_LANES <= end; first += 2 * VF32_LANES)
        finish_byte_pair(c, c_stride, *block, *f, first);
    for (; first + VF32_LANES <= end; first += VF32_LANES)
        finish_vector(c, c_stride, *block, *f, first, VF32_LANES);
    if (first < end)
        finish_vector(c, c_stride, *block, *f, first, end - first);
}

static void FR_KERNEL(integer_gemm_finish)(void *c, size_t c_stride, const fr_sum_block *block,
                                           const fr_finish *finish) {
    fr_sum_block part = *block;
    part.rows = finish->bias_row_stride || finish->float_bias_row_stride ? 1 : block->rows;
    for (size_t i = 0; i < block->rows; i += part.rows) {
        part.sums = block->sums + i * block->stride;
        part.row = block->row + i;
        part.row_sums = finish->b_zero_points ? block->row_sums + i : NULL;
        finish_rows(c, c_stride, &part, finish);
    }
}

const fr_integer_gemm_kernels FR_KERNEL(fr_integer_gemm_kernels) = {
    .tile_rows = TILE_ROWS,
    .tile_columns = TILE_COLUMNS,
    .word_depth = WORD_DEPTH,
    .reads_plain_bytes = HAS_BYTE_WORDS && !BYTE_DOT_OFFSET,
    .column_bytes = FR_KERNEL(integer_gemm_column_bytes),
    .pack = FR_KERNEL(integer_gemm_pack),
    .stage = FR_KERNEL(integer_gemm_stage),
    .sum = FR_KERNEL(integer_gemm_sum),
    .multiply = FR_KERNEL(integer_gemm_multiply),
    .depthwise = FR_KERNEL(integer_gemm_depthwise),
    .finish = FR_KERNEL(integer_gemm_finish),
};
