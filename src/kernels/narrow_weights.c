#include "kernels/narrow_weights.h"

#include "kernels/simd/simd.h"

#define VECTORS ((size_t)GEMM_TILE_VECTORS)
#define TILE_COLUMNS (VECTORS * VF32_LANES)
#define WORD_BITS 32

/* Partial sums for each vector: enough to hide the latency of two FMA pipes. */
#define CHAINS ((size_t)4)

/* Masking a weight where it lies saves a shift, and leaves it too large by a power of two, which A
 * makes up for. The last one holds the sign bit, and is shifted instead. */
FR_INLINE vf32 weight_at(vi32 words, int bits, size_t place) {
    const int shift = (int)place * bits;
    return vi32_to_f32(shift + bits == WORD_BITS
                           ? vi32_shift_right(words, shift)
                           : vi32_and(words, vi32_splat(((1 << bits) - 1) << shift)));
}

static void FR_KERNEL(narrow_weights_prepare_row)(float *a, size_t count, int bits) {
    float factors[FR_NARROW_LEAST_BLOCK];
    for (int i = 0; i < FR_NARROW_LEAST_BLOCK; i++) {
        const int shift = i * bits % WORD_BITS;
        factors[i] = shift + bits == WORD_BITS ? 1 : 1 / (float)(1 << shift);
    }
    for (const float *end = a + count; a < end; a += FR_NARROW_LEAST_BLOCK)
        for (int i = 0; i < FR_NARROW_LEAST_BLOCK; i++)
            a[i] *= factors[i];
}

FR_INLINE vf32 zero_point_at(const fr_narrow_panel *panel, size_t at) {
    if (panel->byte_zero_points)
        return vi32_to_f32(vi32_load_u8(panel->byte_zero_points + at));
    return panel->zero_points ? vf32_load(panel->zero_points + at)
                              : vf32_splat((float)(1 << (panel->bits - 1)));
}

/* Rows [k, end) of one block. */
FR_INLINE void widen_rows(float *wide, const fr_narrow_panel *panel, size_t block, size_t k,
                          size_t end) {
    const size_t bits = (size_t)panel->bits;
    const float *const words = panel->words;
    vf32 scales[VECTORS], zero_points[VECTORS];
    FR_UNROLL
    for (size_t v = 0; v < VECTORS; v++) {
        scales[v] = vf32_load(panel->scales + block * TILE_COLUMNS + v * VF32_LANES);
        zero_points[v] = zero_point_at(panel, block * TILE_COLUMNS + v * VF32_LANES);
    }
    const vi32 mask = vi32_splat((1 << bits) - 1);
    for (size_t bit = k * bits; bit < end * bits; bit += bits, wide += TILE_COLUMNS) {
        FR_UNROLL
        for (size_t v = 0; v < VECTORS; v++) {
            const vi32 word = vi32_load(words + bit / WORD_BITS * TILE_COLUMNS + v * VF32_LANES);
            const vf32 q =
                vi32_to_f32(vi32_and(vi32_shift_right(word, (int)(bit % WORD_BITS)), mask));
            vf32_store(wide + v * VF32_LANES, vf32_mul(vf32_sub(q, zero_points[v]), scales[v]));
        }
    }
}

static void FR_KERNEL(narrow_weights_widen)(float *wide, const fr_narrow_panel *panel, size_t first,
                                            size_t depth) {
    for (size_t k = first, end; k < first + depth; k = end) {
        const size_t block = panel->blocks ? (size_t)panel->blocks[k] : k / panel->block_size;
        end = panel->blocks ? k + 1 : FR_MIN((block + 1) * panel->block_size, first + depth);
        widen_rows(wide + (k - first) * TILE_COLUMNS, panel, block, k, end);
    }
}

/* The products of a block of A with the weights as they are stored. */
FR_INLINE void multiply_block(vf32 *products, const float *a, const float *words, size_t block_size,
                              int bits) {
    const size_t per_word = (size_t)(WORD_BITS / bits);
    vf32 sums[VECTORS][CHAINS];
    FR_UNROLL
    for (size_t i = 0; i < VECTORS * CHAINS; i++)
        sums[i / CHAINS][i % CHAINS] = vf32_splat(0.0F);
    for (const float *end = a + block_size; a < end; a += per_word, words += TILE_COLUMNS) {
        FR_UNROLL
        for (size_t place = 0; place < per_word; place++) {
            FR_UNROLL
            for (size_t v = 0; v < VECTORS; v++)
                sums[v][place % CHAINS] =
                    vf32_muladd(weight_at(vi32_load(words + v * VF32_LANES), bits, place),
                                vf32_splat(a[place]), sums[v][place % CHAINS]);
        }
    }
    FR_UNROLL
    for (size_t v = 0; v < VECTORS; v++)
        products[v] = vf32_add(vf32_add(sums[v][0], sums[v][1]), vf32_add(sums[v][2], sums[v][3]));
}

FR_INLINE void multiply_blocks(vf32 *totals, const float *a, const float *a_sums,
                               size_t block_count, const fr_narrow_panel *panel, int bits) {
    const size_t size = panel->block_size, block_words = size * (size_t)bits / WORD_BITS;
    for (size_t block = 0; block < block_count; block++) {
        vf32 products[VECTORS];
        multiply_block(products, a + block * size,
                       panel->words + block * block_words * TILE_COLUMNS, size, bits);
        FR_UNROLL
        for (size_t v = 0; v < VECTORS; v++) {
            const size_t at = block * TILE_COLUMNS + v * VF32_LANES;
            const vf32 centred =
                vf32_muladd(zero_point_at(panel, at), vf32_splat(-a_sums[block]), products[v]);
            totals[v] = vf32_muladd(centred, vf32_load(panel->scales + at), totals[v]);
        }
    }
}

static void FR_KERNEL(narrow_weights_multiply_row)(float *c, size_t columns, const float *a,
                                                   const float *a_sums, size_t block_count,
                                                   const fr_narrow_panel *panel,
                                                   const float *bias) {
    vf32 totals[VECTORS];
    for (size_t v = 0, at = 0; v < VECTORS; v++, at += VF32_LANES)
        totals[v] = bias && at < columns ? vf32_load_upto(bias + at, columns - at) : vf32_splat(0);
    switch (panel->bits) {
    case 2: multiply_blocks(totals, a, a_sums, block_count, panel, 2); break;
    case 4: multiply_blocks(totals, a, a_sums, block_count, panel, 4); break;
    default: multiply_blocks(totals, a, a_sums, block_count, panel, 8); break;
    }
    for (size_t v = 0, at = 0; v < VECTORS && at < columns; v++, at += VF32_LANES)
        vf32_store_upto(c + at, totals[v], columns - at);
}

const fr_narrow_weights_kernels FR_KERNEL(fr_narrow_weights_kernels) = {
    .widen = FR_KERNEL(narrow_weights_widen),
    .prepare_row = FR_KERNEL(narrow_weights_prepare_row),
    .multiply_row = FR_KERNEL(narrow_weights_multiply_row),
};
