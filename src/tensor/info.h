/* What is known about a value before it is computed. */
#ifndef FR_TENSOR_INFO_H
#define FR_TENSOR_INFO_H

#include "tensor/dim.h"
#include "tensor/value.h"

#define FR_UNKNOWN_RANK (-1)

/* Integer tensors of up to this many elements may carry symbolic contents. */
#define FR_MAX_CONTENT ((size_t)2 * FR_MAX_RANK)

typedef struct fr_info {
    fr_kind kind;          /* FR_NONE if unknown; when binding, an empty optional */
    fr_dtype dtype;        /* FR_UNDEFINED if unknown */
    int rank;              /* FR_UNKNOWN_RANK if unknown, and for containers */
    const fr_value *value; /* the elements if they are known, or NULL */
    const fr_dim *content; /* else what is known of each element, or NULL */
    fr_dim dims[FR_MAX_RANK];
} fr_info;

static inline fr_info fr_info_unknown(void) {
    return (fr_info){.rank = FR_UNKNOWN_RANK};
}

/* Describes a tensor whose dimensions are all unknown; `rank` may be FR_UNKNOWN_RANK. */
void fr_info_set_tensor(fr_info *info, fr_dtype dtype, int rank);

/* Describes a tensor with the shape of `source`. */
void fr_info_set_like(fr_info *info, fr_dtype dtype, const fr_info *source);

/* Takes the kind, type and shape, not the elements. */
void fr_info_from_value(fr_info *info, const fr_value *value);

/* Describes `tensor` from an info whose dimensions must all be numbers. */
fr_status fr_info_to_value(const fr_info *info, fr_value *tensor, fr_error *err);

/* What holds of a value that either of the two may describe. */
fr_info fr_info_either(const fr_info *a, const fr_info *b);

/* The product of dims[begin, end). */
fr_dim fr_info_span(fr_symbols *symbols, const fr_info *info, int begin, int end);

/* The number of elements, or -1 if that is not a known number. */
int64_t fr_info_count(const fr_info *info);

/* An element of an integer or bool tensor; unknown if nothing is known about it. */
fr_dim fr_info_element(const fr_info *info, size_t index);

/* True if the two certainly have one shape. */
bool fr_info_same_shape(const fr_info *a, const fr_info *b);

fr_shape_text fr_info_shape_text(const fr_info *info);

#endif
