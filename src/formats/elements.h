/* Tensors as model files hold them. Each starts zeroed. */
#ifndef FR_FORMATS_ELEMENTS_H
#define FR_FORMATS_ELEMENTS_H

#include "formats/loader.h"

fr_status fr_dtype_from_file(int64_t number, fr_dtype *dtype, fr_error *err);

/* `dims` holds the first FR_MAX_RANK sizes. */
fr_status fr_elements_describe(fr_loader *l, fr_value *tensor, int64_t dtype, const int64_t *dims,
                               size_t rank);

/* Stands an empty tensor in for one whose elements are not wanted. */
fr_status fr_elements_skip(fr_loader *l, fr_value *tensor, int64_t dtype);

/* True for the types whose bytes in a file are not their bytes in memory. */
static inline bool fr_elements_are_converted(fr_dtype dtype) {
    return dtype == FR_BOOL || fr_dtype_bits(dtype) < 8;
}

/* The bytes that a described tensor takes in a file, where narrow types are packed. */
size_t fr_elements_stored_bytes(const fr_value *tensor);

/* Gives a described tensor the elements in `stored`: a view where it can, unless they are few. */
fr_status fr_elements_from_bytes(fr_loader *l, fr_value *tensor, fr_string stored);

/* Gives a described tensor room for the views of `count` strings. */
fr_status fr_elements_reserve_strings(fr_loader *l, fr_value *tensor, size_t count);

/* `dense` is only described. The indices are positions, or rows of coordinates. */
typedef struct fr_sparse {
    fr_value values, indices, dense;
} fr_sparse;

/* Makes the dense tensor, if `status` says that the parts were read. Releases them either way. */
fr_status fr_elements_from_sparse(fr_loader *l, fr_status status, fr_sparse *parts,
                                  fr_value *tensor);

/* Makes an attribute that borrows its elements from the model, and releases the tensor. */
fr_status fr_elements_to_attribute(fr_loader *l, fr_value *tensor, fr_attribute *attribute);

#endif
