/* Copying a plane of units, each a few bytes, from one pair of strides to another. */
#ifndef FR_KERNELS_TRANSPOSE_H
#define FR_KERNELS_TRANSPOSE_H

#include "base/common.h"

/* One axis of a copy. These strides are in bytes, and may be zero or negative in the source. */
typedef struct fr_copy_axis {
    size_t size;
    ptrdiff_t target_stride, source_stride;
} fr_copy_axis;

typedef struct fr_copy_plane {
    fr_copy_axis rows, columns;
    size_t unit_bytes;
} fr_copy_plane;

typedef void (*fr_plane_kernel)(char *target, const char *source, const fr_copy_plane *plane);

typedef struct fr_transpose_kernels {
    /* Any plane, at any alignment. */
    fr_plane_kernel copy;

    /* Units are aligned elements. Columns are adjacent in the target, and rows in the source. */
    fr_plane_kernel transpose;
} fr_transpose_kernels;

#endif
