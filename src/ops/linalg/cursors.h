/* Walking a product's rows and its sum. */
#ifndef FR_OPS_LINALG_CURSORS_H
#define FR_OPS_LINALG_CURSORS_H

#include "ops/linalg/product.h"

/* The present row of A and of C. */
typedef struct fr_product_row {
    size_t a_offset, c_offset;
    size_t position[FR_MAX_RANK];
} fr_product_row;

static inline void fr_seek_row(fr_product_row *cursor, const fr_product *product, size_t row) {
    const fr_row_grid *grid = product->grid;
    cursor->a_offset = grid ? 0 : row * product->a_stride;
    cursor->c_offset = grid ? 0 : row * product->c_stride;
    for (int axis = grid ? grid->rank : 0; axis-- > 0; row /= grid->dims[axis]) {
        cursor->position[axis] = row % grid->dims[axis];
        cursor->a_offset += cursor->position[axis] * grid->a_strides[axis];
        cursor->c_offset += cursor->position[axis] * grid->c_strides[axis];
    }
}

static inline void fr_next_row(fr_product_row *cursor, const fr_product *product) {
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

#define FR_MOST_SLICE_SPANS 32

/* A stretch of the sum. */
typedef struct fr_slice {
    fr_gemm_span spans[FR_MOST_SLICE_SPANS];
    size_t span_count, depth;
    bool is_first, is_last;
} fr_slice;

/* What is left of the sum. */
typedef struct fr_slicer {
    const fr_gemm_span *span, *end;
    size_t used; /* of the first span */
    bool is_first;
} fr_slicer;

/* `whole` is room for a span, and must outlive the result. */
static inline fr_slicer fr_slicer_of(const fr_product *product, fr_gemm_span *whole) {
    *whole = (fr_gemm_span){.depth = product->b.depth};
    const fr_gemm_span *spans = product->spans ? product->spans : whole;
    return (fr_slicer){spans, spans + (product->spans ? product->span_count : 1), 0, true};
}

static inline size_t fr_slicer_depth(const fr_slicer *slicer) {
    size_t depth = 0;
    for (const fr_gemm_span *span = slicer->span; span < slicer->end; span++)
        depth += span->depth;
    return depth - slicer->used;
}

static inline void fr_take_slice(fr_slicer *slicer, size_t most_depth, fr_slice *slice) {
    slice->depth = slice->span_count = 0;
    while (slice->depth < most_depth && slicer->span < slicer->end &&
           slice->span_count < FR_MOST_SLICE_SPANS) {
        const fr_gemm_span *whole = slicer->span;
        const size_t depth = FR_MIN(most_depth - slice->depth, whole->depth - slicer->used);
        slice->spans[slice->span_count++] =
            (fr_gemm_span){whole->a_offset + slicer->used, whole->b_row + slicer->used, depth};
        slice->depth += depth;
        slicer->used += depth;
        if (slicer->used == whole->depth) {
            slicer->span++;
            slicer->used = 0;
        }
    }
    slice->is_first = slicer->is_first;
    slice->is_last = slicer->span == slicer->end;
    slicer->is_first = false;
}

/* Sets what a strip does before and after its part of the sum, from `column` of a group on. */
static inline void fr_set_epilogue(fr_gemm_strip *strip, const fr_product *product,
                                   const fr_slice *slice, size_t group, size_t column) {
    const size_t c_start = group * product->c_group_stride + column;
    strip->c = product->c + c_start;
    strip->accumulates = product->accumulates || !slice->is_first;
    strip->bias = product->bias ? product->bias + group * product->b.columns + column : NULL;
    strip->residual = slice->is_last && product->residual ? product->residual + c_start : NULL;
    strip->bounds =
        fr_activation_bounds(slice->is_last ? &product->activation : &(fr_activation){0});
}

#endif
