#include "kernels/block_gemm.h"

#include <float.h>
#include <string.h>

#include "kernels/simd/simd.h"

#define VECTORS ((size_t)GEMM_TILE_VECTORS)
#define TILE_COLUMNS (VECTORS * VF32_LANES)

/* Integer sums and their float totals share the registers, unless there are only 16. */
#define TILE_ROWS ((VECTOR_REGISTERS > 16 ? 12 : 8) / VECTORS)

#define MOST_WORDS (FR_BLOCK_GEMM_MOST_GROUP / 4 + 2)
#define ROUNDED_UP(count) (((count) + VF32_LANES - 1) / VF32_LANES * VF32_LANES)

/* Enough to cover the latency of main memory, at the pace of one row. */
#define PREFETCH_BYTES 4096

/* ---- Rounding. Each lane takes a group of its own, so nothing is summed across lanes ---- */

FR_INLINE void load_groups(vf32 *elements, const float *x, size_t count, size_t size) {
    for (size_t first = 0; first < size; first += VF32_LANES) {
        vf32 square[VF32_LANES];
        FR_UNROLL
        for (size_t lane = 0; lane < VF32_LANES; lane++)
            square[lane] = vf32_load(x + FR_MIN(lane, count - 1) * size + first);
        vf32_transpose(square);
        memcpy(elements + first, square, sizeof square);
    }
}

FR_INLINE void store_groups(float *groups, const float *words, size_t count, size_t word_count) {
    for (size_t first = 0; first < word_count; first += VF32_LANES) {
        vf32 square[VF32_LANES];
        memcpy(square, words + first * VF32_LANES, sizeof square);
        vf32_transpose(square);
        FR_UNROLL
        for (size_t lane = 0; lane < VF32_LANES; lane++)
            if (lane < count)
                vf32_store_upto(groups + lane * word_count + first, square[lane],
                                word_count - first);
    }
}

/* `words` gets a vector for each word of the groups. */
FR_INLINE void round_lanes(float *words, const vf32 *elements, size_t size, int bits) {
    const vf32 zero = vf32_splat(0.0F);
    vf32 largest = zero, poison = zero;
    for (size_t k = 0; k < size; k++) {
        largest = vf32_max(vf32_abs(elements[k]), largest);
        poison = vf32_muladd(elements[k], zero, poison);
    }
    const vf32 scale = vf32_max(vf32_div(largest, vf32_splat(INT8_MAX)), vf32_splat(FLT_MIN));
    const vf32 factor = vf32_div(vf32_splat(1.0F), scale);
    vi32 sum = vi32_splat(0);
    for (size_t word = 0; word < size / 4; word++) {
        const vf32 *x = elements + (bits == 8 ? 4 * word : word / 2 * 8 + word % 2);
        vi32 bytes = vi32_splat(0);
        FR_UNROLL
        for (size_t i = 0; i < 4; i++) {
            const vf32 scaled = vf32_mul(x[bits == 8 ? i : 2 * i], factor);
            const vi32 q = vi32_nearest(vf32_max(scaled, vf32_splat(-INT8_MAX))); /* not NaN */
            sum = vi32_sub(sum, q);
            bytes = vi32_xor(bytes, vi32_shift_left(vi32_and(q, vi32_splat(0xFF)), 8 * (int)i));
        }
        memcpy(words + word * VF32_LANES, &bytes, sizeof bytes);
    }
    vf32_store(words + size / 4 * VF32_LANES, vf32_add(scale, poison));
    vf32_store(words + (size / 4 + 1) * VF32_LANES, vi32_to_f32(sum));
}

static void FR_KERNEL(block_gemm_round)(float *groups, const float *x, size_t count,
                                        size_t group_size, int bits) {
    const size_t word_count = fr_group_words(group_size);
    vf32 elements[FR_BLOCK_GEMM_MOST_GROUP];
    float words[ROUNDED_UP(MOST_WORDS) * VF32_LANES] = {0};
    for (size_t i = 0; i < count; i += VF32_LANES) {
        load_groups(elements, x + i * group_size, count - i, group_size);
        round_lanes(words, elements, group_size, bits);
        store_groups(groups + i * word_count, words, count - i, word_count);
    }
}

/* ---- Products ---- */

/* `rows` and `bits` are constants. */
typedef struct tile {
    size_t rows;
    int bits;
    size_t a_stride;
} tile;

FR_INLINE void add_word(tile t, vi32 *sums, const float *a, const vi32 *weights) {
    FR_UNROLL
    for (size_t row = 0; row < t.rows; row++) {
        int32_t word;
        memcpy(&word, a + row * t.a_stride, sizeof word);
        FR_UNROLL
        for (size_t v = 0; v < VECTORS; v++)
            sums[row * VECTORS + v] =
                vi32_dot_small(weights[v], vi32_splat(word), sums[row * VECTORS + v]);
    }
}

FR_INLINE void sum_group(tile t, vi32 *sums, const float *a, const float *b, size_t size) {
    FR_UNROLL
    for (size_t i = 0; i < t.rows * VECTORS; i++)
        sums[i] = vi32_splat(0);
    FR_NO_UNROLL
    for (const float *end = a + size / 4; a < end; b += TILE_COLUMNS) {
        FR_UNROLL
        for (size_t offset = 0; offset < TILE_COLUMNS * sizeof *b; offset += FR_ALIGNMENT)
            prefetch_past(b, PREFETCH_BYTES + offset);
        FR_UNROLL
        for (int shift = 0; shift < 8; shift += t.bits, a++) {
            vi32 weights[VECTORS];
            FR_UNROLL
            for (size_t v = 0; v < VECTORS; v++) {
                const vi32 word = vi32_load(b + v * VF32_LANES);
                weights[v] =
                    t.bits == 8
                        ? vi32_xor(word, vi32_splat((int32_t)(BYTE_DOT_OFFSET * 0x01010101U)))
                        : vi32_and(shift ? vi32_shift_right(word, shift) : word,
                                   vi32_splat(0x0F0F0F0F));
            }
            add_word(t, sums, a, weights);
        }
    }
}

/* `tail` is the scale and the sum of the first row's group. */
FR_INLINE void scale_group(tile t, vf32 *totals, const vi32 *sums, const float *tail,
                           const fr_narrow_panel *b, size_t block) {
    FR_UNROLL
    for (size_t v = 0, at = block * TILE_COLUMNS; v < VECTORS; v++, at += VF32_LANES) {
        const vi32 given = b->byte_zero_points ? vi32_load_u8(b->byte_zero_points + at)
                                               : vi32_splat(1 << (t.bits - 1));
        const vf32 zero_point =
            vi32_to_f32(vi32_sub(given, vi32_splat(BYTE_DOT_OFFSET * (t.bits == 8))));
        const vf32 scale = vf32_load(b->scales + at);
        FR_UNROLL
        for (size_t row = 0, i = v; row < t.rows; row++, i += VECTORS) {
            const float *own = tail + row * t.a_stride;
            const vf32 sum =
                vf32_muladd(zero_point, vf32_splat(own[1]), vi32_to_f32(vi32_small_total(sums[i])));
            totals[i] = vf32_muladd(sum, vf32_mul(scale, vf32_splat(own[0])), totals[i]);
        }
    }
}

FR_INLINE void multiply_tile(const fr_block_product *p, size_t first_row, size_t rows, int bits) {
    const size_t size = p->group_size, words = fr_group_words(size);
    const size_t groups_in_block = p->b.block_size / size;
    const tile t = {rows, bits, p->group_count * words};
    vf32 totals[TILE_ROWS * VECTORS];
    FR_UNROLL
    for (size_t i = 0; i < rows * VECTORS; i++) {
        const size_t at = i % VECTORS * VF32_LANES;
        totals[i] = p->bias && at < p->columns ? vf32_load_upto(p->bias + at, p->columns - at)
                                               : vf32_splat(0.0F);
    }
    const float *a = p->a + first_row * t.a_stride, *b = p->b.words;
    for (size_t group = 0, block = 0, used = 0; group < p->group_count; group++, a += words) {
        vi32 sums[TILE_ROWS * VECTORS];
        sum_group(t, sums, a, b, size);
        scale_group(t, totals, sums, a + size / 4, &p->b, block);
        b += size * (size_t)bits / 32 * TILE_COLUMNS;
        if (++used == groups_in_block) {
            block++;
            used = 0;
        }
    }
    FR_UNROLL
    for (size_t i = 0; i < rows * VECTORS; i++) {
        const size_t at = i % VECTORS * VF32_LANES;
        if (at < p->columns)
            vf32_store_upto(p->c + (first_row + i / VECTORS) * p->c_stride + at, totals[i],
                            p->columns - at);
    }
}

FR_INLINE void multiply_rows(const fr_block_product *p, int bits) {
    size_t row = 0;
    for (; row + TILE_ROWS <= p->rows; row += TILE_ROWS)
        multiply_tile(p, row, TILE_ROWS, bits);
    for (; row < p->rows; row++)
        multiply_tile(p, row, 1, bits);
}

static void FR_KERNEL(block_gemm_multiply)(const fr_block_product *product) {
    if (HAS_BYTE_DOT && product->b.bits == 8)
        multiply_rows(product, 8);
    else
        multiply_rows(product, 4);
}

const fr_block_gemm_kernels FR_KERNEL(fr_block_gemm_kernels) = {
    .most_bits = HAS_BYTE_DOT ? 8 : 4,
    .round_groups = FR_KERNEL(block_gemm_round),
    .multiply = FR_KERNEL(block_gemm_multiply),
};
