/* Plane copies. Constant unit sizes and strides let the compiler vectorise the plain loops. */
#include "kernels/transpose.h"

#include <string.h>

#include "kernels/simd/simd.h"

/* Below this many units, a line is not worth a vector loop or a call. */
#define SHORT_LINE 8

FR_INLINE void copy_line(char *restrict target, const char *restrict source, fr_copy_axis line,
                         size_t unit_bytes) {
    for (ptrdiff_t i = 0; i < (ptrdiff_t)line.size; i++)
        memcpy(target + i * line.target_stride, source + i * line.source_stride, unit_bytes);
}

FR_INLINE void copy_lines(char *target, const char *source, fr_copy_axis rows, fr_copy_axis line,
                          size_t unit_bytes) {
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows.size; row++)
        copy_line(target + row * rows.target_stride, source + row * rows.source_stride, line,
                  unit_bytes);
}

FR_INLINE void copy_units(char *target, const char *source, fr_copy_axis rows, fr_copy_axis line,
                          size_t unit_bytes) {
    const ptrdiff_t unit = (ptrdiff_t)unit_bytes;
    const bool is_dense = line.target_stride == unit;
    if (is_dense && line.source_stride == 0)
        copy_lines(target, source, rows, (fr_copy_axis){line.size, unit, 0}, unit_bytes);
    else if (is_dense && unit == 4 && line.source_stride == -unit)
        copy_lines(target, source, rows, (fr_copy_axis){line.size, unit, -unit}, unit_bytes);
    else if (is_dense && unit == 4 && line.source_stride == 2 * unit)
        copy_lines(target, source, rows, (fr_copy_axis){line.size, unit, 2 * unit}, unit_bytes);
    else
        copy_lines(target, source, rows, line, unit_bytes);
}

static void FR_KERNEL(copy_plane)(char *target, const char *source, const fr_copy_plane *plane) {
    const bool swaps = plane->columns.size < SHORT_LINE && plane->rows.size > plane->columns.size;
    const fr_copy_axis rows = swaps ? plane->columns : plane->rows;
    const fr_copy_axis line = swaps ? plane->rows : plane->columns;
    const ptrdiff_t unit = (ptrdiff_t)plane->unit_bytes;
    if (line.target_stride == unit && line.source_stride == unit) {
        copy_line(target, source, rows, line.size * plane->unit_bytes);
        return;
    }
    switch (unit) {
    case 1: copy_units(target, source, rows, line, 1); break;
    case 2: copy_units(target, source, rows, line, 2); break;
    case 4: copy_units(target, source, rows, line, 4); break;
    case 8: copy_units(target, source, rows, line, 8); break;
    case 12: copy_lines(target, source, rows, line, 12); break;
    case 16: copy_lines(target, source, rows, line, 16); break;
    default: copy_lines(target, source, plane->rows, plane->columns, plane->unit_bytes); break;
    }
}

FR_INLINE void transpose_tile(char *target, ptrdiff_t target_stride, const char *source,
                              ptrdiff_t source_stride) {
    vf32 lines[VF32_LANES];
    FR_UNROLL
    for (ptrdiff_t i = 0; i < (ptrdiff_t)VF32_LANES; i++)
        lines[i] = vf32_load_bytes(source + i * source_stride);
    vf32_transpose(lines);
    FR_UNROLL
    for (ptrdiff_t i = 0; i < (ptrdiff_t)VF32_LANES; i++)
        vf32_store((float *)(target + i * target_stride), lines[i]);
}

/* The last tile of each side overlaps the one before it. */
static void transpose_tiles(char *target, const char *source, fr_copy_axis rows,
                            fr_copy_axis columns) {
    for (size_t i = 0; i < rows.size; i += VF32_LANES) {
        const ptrdiff_t row = (ptrdiff_t)FR_MIN(i, rows.size - VF32_LANES);
        for (size_t j = 0; j < columns.size; j += VF32_LANES) {
            const ptrdiff_t column = (ptrdiff_t)FR_MIN(j, columns.size - VF32_LANES);
            transpose_tile(target + row * rows.target_stride + column * 4, rows.target_stride,
                           source + column * columns.source_stride + row * 4,
                           columns.source_stride);
        }
    }
}

FR_INLINE void interleave(char *restrict target, const char *restrict source, fr_copy_plane plane,
                          ptrdiff_t ways) {
    for (ptrdiff_t i = 0; i < (ptrdiff_t)plane.rows.size; i++) {
        FR_UNROLL
        for (ptrdiff_t way = 0; way < ways; way++)
            memcpy(target + (i * ways + way) * 4,
                   source + way * plane.columns.source_stride + i * 4, 4);
    }
}

FR_INLINE void deinterleave(char *restrict target, const char *restrict source, fr_copy_plane plane,
                            ptrdiff_t ways) {
    for (ptrdiff_t way = 0; way < ways; way++)
        copy_line(target + way * plane.rows.target_stride, source + way * 4,
                  (fr_copy_axis){plane.columns.size, 4, ways * 4}, 4);
}

static void FR_KERNEL(transpose_x32)(char *target, const char *source, const fr_copy_plane *plane) {
    const fr_copy_axis rows = plane->rows, columns = plane->columns;
    const size_t woven = rows.target_stride == (ptrdiff_t)columns.size * 4 ? columns.size : 0;
    const size_t unwoven = columns.source_stride == (ptrdiff_t)rows.size * 4 ? rows.size : 0;
    if (rows.size >= VF32_LANES && columns.size >= VF32_LANES)
        transpose_tiles(target, source, rows, columns);
    else if (woven == 2)
        interleave(target, source, *plane, 2);
    else if (woven == 3)
        interleave(target, source, *plane, 3);
    else if (woven == 4)
        interleave(target, source, *plane, 4);
    else if (unwoven == 3)
        deinterleave(target, source, *plane, 3);
    else if (unwoven == 4)
        deinterleave(target, source, *plane, 4);
    else
        FR_KERNEL(copy_plane)(target, source, plane);
}

const fr_transpose_kernels FR_KERNEL(fr_transpose_kernels) = {
    .copy = FR_KERNEL(copy_plane),
    .transpose_x32 = FR_KERNEL(transpose_x32),
};
