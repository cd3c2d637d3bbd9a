/* Matrix products as kernel descriptions, for a backend that `has_quads` and no product of its own.
 *
 * An item is a tile of the result, whose sums stay in registers. Neighbouring items make a block,
 * so that caches serve what they read in common, and no barrier is needed. The kernel's author says
 * where the rows lie, one span of the depth at a time, and what becomes of each element. So a
 * convolution copies no patches, and any tail is part of the product:
 *
 *     fr_gpu_tile_begin    fr_gpu_tile_add...    fr_gpu_tile_each    fr_gpu_tile_end */
#ifndef FR_PROVIDERS_GPU_TILES_H
#define FR_PROVIDERS_GPU_TILES_H

#include "providers/gpu/kernel.h"

#define FR_GPU_TILE_ROWS 4
#define FR_GPU_TILE_VECTORS 4

typedef struct fr_gpu_factor {
    const fr_value *tensor;
    int64_t depth_stride, column_stride;
    bool is_aligned; /* each start that it is given is a multiple of four */
} fr_gpu_factor;

/* Factor a has no column stride, unless each column has a sum of its own, as in a depthwise
 * convolution: then both factors have one of 1, and the depth is 1. */
typedef struct fr_gpu_tiling {
    fr_gpu_factor a, b;
    int64_t batch_count, rows, columns;
    int64_t depth; /* of a span */
} fr_gpu_tiling;

typedef struct fr_gpu_tile {
    fr_term batch, rows[FR_GPU_TILE_ROWS]; /* those beyond the last repeat it */
    int row_count;

    /* The rest is private. */
    fr_gpu_kernel *k;
    fr_gpu_tiling shape;
    int vector_count, vector_width, depth_width;
    size_t item_count;
    fr_term first_row, first_column, columns[FR_GPU_TILE_VECTORS];
    fr_term sums[FR_GPU_TILE_ROWS * FR_GPU_TILE_VECTORS];
} fr_gpu_tile;

/* Starts the kernel afresh. */
void fr_gpu_tile_begin(fr_gpu_tile *tile, fr_gpu_kernel *k, const fr_gpu_tiling *shape);

/* Adds a span to the sums. Each row has a start in a; and a condition, unless `are_present` is
 * NULL, without which it counts as zeros and its start may be anything. */
void fr_gpu_tile_add(fr_gpu_tile *tile, const fr_term *a_starts, const fr_term *are_present,
                     fr_term b_start);

typedef struct fr_gpu_element {
    fr_term row, column, sum;
} fr_gpu_element;

/* What is emitted between these two is done for each element. The second gives the item count. */
fr_gpu_element fr_gpu_tile_each(fr_gpu_tile *tile);
size_t fr_gpu_tile_end(fr_gpu_tile *tile);

#endif
