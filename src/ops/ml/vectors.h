/* Vectors that rows of features are compared with, in the layouts that the kernels want. */
#ifndef FR_OPS_ML_VECTORS_H
#define FR_OPS_ML_VECTORS_H

#include "ops/linalg/product.h"

/* For dot products: vectors from an attribute, as the columns of a matrix product. */
typedef struct fr_vectors {
    fr_weights weights;
    fr_packed packed;
} fr_vectors;

/* Cuts `floats`, the attribute `name`, into `count` vectors. */
fr_status fr_vectors_init(fr_vectors *vectors, fr_parser *parser, const char *name,
                          fr_floats floats, size_t count);
fr_status fr_vectors_prepare(fr_vectors *vectors, fr_preparer *preparer);

/* The prepared form, or else one that lasts for this call. */
fr_status fr_vectors_packed(const fr_vectors *vectors, fr_call *call, fr_packed *packed);

/* For distances: `count` points of `depth` elements, as panels. NULL when out of memory. */
const void *fr_panels_create(fr_arena *arena, const void *points, size_t count, size_t depth,
                             size_t element_bytes);

#endif
