#include "kernels/gemm_tiles.h"

static const char *element_at(const void *b, size_t index) {
    return (const char *)b + index * sizeof(float);
}

/* Elements from `index` on, of which there are `end - start` or, if that is negative, none. */
FR_INLINE vf32 load_elements(const void *b, size_t index, size_t start, size_t end) {
    if (start + VF32_LANES <= end)
        return vf32_load_bytes(element_at(b, index));
    return start < end ? vf32_load_bytes_n(element_at(b, index), end - start) : vf32_splat(0.0F);
}

FR_INLINE void pack_rows(float *panel, const void *b, size_t depth, size_t columns,
                         size_t depth_stride) {
    for (size_t k = 0; k < depth; k++, panel += TILE_COLUMNS) {
        FR_UNROLL
        for (size_t column = 0; column < TILE_COLUMNS; column += VF32_LANES)
            vf32_store(panel + column,
                       load_elements(b, k * depth_stride + column, column, columns));
    }
}

/* At most a vector's length of rows. */
FR_INLINE void pack_columns(float *panel, const void *b, size_t depth, size_t columns,
                            size_t column_stride) {
    for (size_t column = 0; column < TILE_COLUMNS; column += VF32_LANES) {
        vf32 block[VF32_LANES];
        FR_UNROLL
        for (size_t i = 0; i < VF32_LANES; i++)
            block[i] = column + i < columns
                           ? load_elements(b, (column + i) * column_stride, 0, depth)
                           : vf32_splat(0.0F);
        vf32_transpose(block);
        FR_UNROLL
        for (size_t i = 0; i < VF32_LANES; i++)
            if (i < depth)
                vf32_store(panel + i * TILE_COLUMNS + column, block[i]);
    }
}

static void FR_KERNEL(gemm_pack_f32)(float *panel, const void *b, size_t depth, size_t columns,
                                     size_t depth_stride, size_t column_stride) {
    if (column_stride == 1) {
        if (columns == TILE_COLUMNS)
            pack_rows(panel, b, depth, TILE_COLUMNS, depth_stride);
        else
            pack_rows(panel, b, depth, columns, depth_stride);
        return;
    }
    size_t k = 0;
    if (depth_stride == 1) {
        for (; columns == TILE_COLUMNS && k + VF32_LANES <= depth; k += VF32_LANES)
            pack_columns(panel + k * TILE_COLUMNS, element_at(b, k), VF32_LANES, TILE_COLUMNS,
                         column_stride);
        /* The last row or two are quicker to copy than to transpose. */
        for (; k + 2 < depth; k += VF32_LANES)
            pack_columns(panel + k * TILE_COLUMNS, element_at(b, k), depth - k, columns,
                         column_stride);
    }
    for (; k < depth; k++) {
        float *row = panel + k * TILE_COLUMNS;
        memset(row, 0, TILE_COLUMNS * sizeof *row);
        for (size_t column = 0; column < columns; column++)
            memcpy(&row[column], element_at(b, k * depth_stride + column * column_stride),
                   sizeof *row);
    }
}

#if GEMM_TILE_PANELS == 2
static void FR_KERNEL(gemm_pair_f32)(float *panel, size_t depth) {
    for (size_t k = 0; k < depth; k += 2, panel += 2 * TILE_COLUMNS) {
        float rows[2][TILE_COLUMNS];
        memcpy(rows, panel, sizeof rows);
        for (size_t column = 0; column < TILE_COLUMNS; column++) {
            panel[2 * column] = rows[0][column];
            panel[2 * column + 1] = rows[1][column];
        }
    }
}

FR_INLINE void add_paired_spans(const fr_gemm_strip *strip, tile t, vf32 *sums) {
    const float *panel = strip->b + t.column / TILE_COLUMNS * strip->panel_stride;
    uintptr_t prefetch = first_prefetch(strip, t);
    for (const fr_gemm_span *span = strip->spans; span < strip->spans + strip->span_count; span++) {
        const float *b = panel + span->b_row * TILE_COLUMNS;
        for (size_t k = span->a_offset; k < span->a_offset + span->depth; k += 2) {
            __builtin_prefetch((const void *)prefetch, 0, 2); // NOLINT(performance-no-int-to-ptr)
            prefetch += strip->prefetch.step_bytes / 2;
            FR_UNROLL
            for (size_t i = 0; i < t.rows * t.vectors; i++)
                sums[i] = vf32_muladd(vf32_splat_two(strip->a[i / t.vectors] + k),
                                      vf32_load(b + i % t.vectors * VF32_LANES), sums[i]);
            b += 2 * TILE_COLUMNS;
        }
    }
}

/* `vectors` of the paired panel hold the columns from `column` on. */
FR_INLINE void multiply_paired_tile(const fr_gemm_strip *strip, size_t rows, size_t vectors,
                                    size_t column) {
    vf32 halves[MOST_SUMS], sums[MOST_SUMS];
    FR_UNROLL
    for (size_t i = 0; i < rows * vectors; i++)
        halves[i] = vf32_splat(0.0F);
    add_paired_spans(strip, (tile){false, rows, vectors, column, VF32_LANES}, halves);

    const tile t = leading_tile(false, rows, (vectors + 1) / 2, column, strip->columns);
    start_sums(strip, t, sums);
    FR_UNROLL
    for (size_t i = 0; i < rows * t.vectors; i++) {
        const vf32 *row = halves + i / t.vectors * vectors;
        const size_t low = i % t.vectors * 2;
        sums[i] =
            vf32_add(sums[i], vf32_add_neighbours(row[low], row[FR_MIN(low + 1, vectors - 1)]));
    }
    finish_sums(strip, t, sums);
}

FR_INLINE void multiply_floats(const fr_gemm_strip *strip, size_t rows) {
    const size_t plain =
        strip->ends_paired ? (strip->columns - 1) / TILE_COLUMNS * TILE_COLUMNS : strip->columns;
    multiply_strip(strip, rows, plain, false);
    switch (fr_ceil_div(2 * (strip->columns - plain), VF32_LANES)) {
    case 1: multiply_paired_tile(strip, rows, 1, plain); break;
    case 2: multiply_paired_tile(strip, rows, 2, plain); break;
    case 3: multiply_paired_tile(strip, rows, 3, plain); break;
    case 4: multiply_paired_tile(strip, rows, 4, plain); break;
    default: break;
    }
}
#else
FR_INLINE void multiply_floats(const fr_gemm_strip *strip, size_t rows) {
    multiply_strip(strip, rows, strip->columns, false);
}
#endif

#define STRIP(rows) FR_KERNEL(gemm_f32_##rows##_rows)
#define DEFINE_STRIP(rows)                                                                         \
    static void STRIP(rows)(const fr_gemm_strip *strip) {                                          \
        multiply_floats(strip, rows);                                                              \
    }
#define LIST_STRIP(rows) STRIP(rows),

EACH_HEIGHT(DEFINE_STRIP)

const fr_gemm_kernels FR_KERNEL(fr_gemm_kernels) = {
    .lanes = VF32_LANES,
    .tile_rows = GEMM_TILE_ROWS,
    .tile_columns = TILE_COLUMNS,
    .tile_panels = GEMM_TILE_PANELS,
    .wide_tile_rows = WIDE_TILE_ROWS,
    .wide_tile_columns = TILE_COLUMNS + VF32_LANES,
    .pack = FR_KERNEL(gemm_pack_f32),
#if GEMM_TILE_PANELS == 2
    .pair = FR_KERNEL(gemm_pair_f32),
#endif
    .strip = {EACH_HEIGHT(LIST_STRIP)},
};
