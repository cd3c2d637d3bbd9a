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

/* A square of 4-byte units, a vector on a side, of which only some lines are read or written. */
FR_INLINE void transpose_vectors(char *target, ptrdiff_t target_stride, size_t target_lines,
                                 const char *source, ptrdiff_t source_stride, size_t source_lines) {
    vf32 lines[VF32_LANES];
    FR_UNROLL
    for (size_t i = 0; i < VF32_LANES; i++)
        lines[i] = vf32_load_bytes(source + (i < source_lines ? (ptrdiff_t)i : 0) * source_stride);
    vf32_transpose(lines);
    FR_UNROLL
    for (size_t i = 0; i < VF32_LANES; i++)
        if (i < target_lines)
            vf32_store((float *)(target + (ptrdiff_t)i * target_stride), lines[i]);
}

/* A square of narrower units, a little-endian word on a side. Each round swaps the corners of
 * blocks half as large as the last round's. */
FR_INLINE void transpose_words(char *target, ptrdiff_t target_stride, const char *source,
                               ptrdiff_t source_stride, ptrdiff_t side) {
    const ptrdiff_t round_count = side == 8 ? 3 : 2;
    uint64_t lines[8];
    FR_UNROLL
    for (ptrdiff_t i = 0; i < side; i++)
        memcpy(&lines[i], source + i * source_stride, sizeof lines[i]);
    FR_UNROLL
    for (ptrdiff_t round = 1; round <= round_count; round++) {
        const ptrdiff_t half = side >> round, shift = 64 >> round;
        const uint64_t low_halves = UINT64_MAX / (((uint64_t)1 << shift) + 1);
        FR_UNROLL
        for (ptrdiff_t i = 0; i < side; i++) {
            if (i & half)
                continue;
            const uint64_t difference = (lines[i] >> shift ^ lines[i | half]) & low_halves;
            lines[i] ^= difference << shift;
            lines[i | half] ^= difference;
        }
    }
    FR_UNROLL
    for (ptrdiff_t i = 0; i < side; i++)
        memcpy(target + i * target_stride, &lines[i], sizeof lines[i]);
}

/* False if the plane is smaller than a square. The last of each side overlaps the one before. */
FR_INLINE bool transpose_squares(char *target, const char *source, fr_copy_plane plane,
                                 ptrdiff_t unit) {
    const fr_copy_axis rows = plane.rows, columns = plane.columns;
    const size_t side = unit == 4 ? VF32_LANES : sizeof(uint64_t) / (size_t)unit;
    if (rows.size < side || columns.size < side)
        return false;
    for (size_t i = 0; i < rows.size; i += side) {
        const ptrdiff_t row = (ptrdiff_t)FR_MIN(i, rows.size - side);
        for (size_t j = 0; j < columns.size; j += side) {
            const ptrdiff_t column = (ptrdiff_t)FR_MIN(j, columns.size - side);
            char *to = target + row * rows.target_stride + column * unit;
            const char *from = source + column * columns.source_stride + row * unit;
            if (unit == 4)
                transpose_vectors(to, rows.target_stride, side, from, columns.source_stride, side);
            else
                transpose_words(to, rows.target_stride, from, columns.source_stride,
                                (ptrdiff_t)side);
        }
    }
    return true;
}

/* False unless the target is dense and has `ways` columns. */
FR_INLINE bool interleave(char *restrict target, const char *restrict source, fr_copy_plane plane,
                          ptrdiff_t unit, ptrdiff_t ways) {
    if ((ptrdiff_t)plane.columns.size != ways || plane.rows.target_stride != ways * unit)
        return false;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)plane.rows.size; i++) {
        FR_UNROLL
        for (ptrdiff_t way = 0; way < ways; way++)
            memcpy(target + (i * ways + way) * unit,
                   source + way * plane.columns.source_stride + i * unit, (size_t)unit);
    }
    return true;
}

/* False unless the source's columns are `ways` units apart. */
FR_INLINE bool deinterleave(char *target, const char *source, fr_copy_plane plane, ptrdiff_t unit,
                            ptrdiff_t ways) {
    if (plane.columns.source_stride != ways * unit)
        return false;
    copy_lines(target, source, plane.rows, (fr_copy_axis){plane.columns.size, unit, ways * unit},
               (size_t)unit);
    return true;
}

/* For 4-byte units, and a dense side of more than half a vector. Whole vectors spill into the next
 * line, which a later store mends, so the last line is left for the plain copy. */
static bool transpose_band(char *target, const char *source, fr_copy_plane plane) {
    const size_t rows = plane.rows.size, columns = plane.columns.size;
    const bool is_tall = rows > columns;
    const size_t width = FR_MIN(rows, columns);
    const ptrdiff_t stride = is_tall ? plane.rows.target_stride : plane.columns.source_stride;
    if (2 * width <= VF32_LANES || stride != (ptrdiff_t)width * 4)
        return false;
    fr_copy_axis *length = is_tall ? &plane.rows : &plane.columns;
    for (; length->size > VF32_LANES; length->size -= VF32_LANES) {
        transpose_vectors(target, plane.rows.target_stride, rows, source,
                          plane.columns.source_stride, columns);
        target += length->target_stride * (ptrdiff_t)VF32_LANES;
        source += length->source_stride * (ptrdiff_t)VF32_LANES;
    }
    FR_KERNEL(copy_plane)(target, source, &plane);
    return true;
}

static bool transpose_x8(char *target, const char *source, const fr_copy_plane *plane) {
    return transpose_squares(target, source, *plane, 1) ||
           interleave(target, source, *plane, 1, 3) || deinterleave(target, source, *plane, 1, 3);
}

static bool transpose_x32(char *target, const char *source, const fr_copy_plane *plane) {
    return transpose_squares(target, source, *plane, 4) || transpose_band(target, source, *plane) ||
           interleave(target, source, *plane, 4, 2) || interleave(target, source, *plane, 4, 3) ||
           interleave(target, source, *plane, 4, 4) || deinterleave(target, source, *plane, 4, 3) ||
           deinterleave(target, source, *plane, 4, 4);
}

static void FR_KERNEL(transpose_plane)(char *target, const char *source,
                                       const fr_copy_plane *plane) {
    const size_t unit = plane->unit_bytes;
    const bool is_done = (unit == 4 && transpose_x32(target, source, plane)) ||
                         (unit == 2 && transpose_squares(target, source, *plane, 2)) ||
                         (unit == 1 && transpose_x8(target, source, plane));
    if (!is_done)
        FR_KERNEL(copy_plane)(target, source, plane);
}

const fr_transpose_kernels FR_KERNEL(fr_transpose_kernels) = {
    .copy = FR_KERNEL(copy_plane),
    .transpose = FR_KERNEL(transpose_plane),
};
