/* Values: tensors, sequences and maps. A zeroed value is an empty optional.
 *
 * A value either holds a reference to a buffer or borrows its data. The bytes of strings are always
 * borrowed while a model runs, so string elements move like any others; fr_value_clone makes a
 * value that owns everything. */
#ifndef FR_TENSOR_VALUE_H
#define FR_TENSOR_VALUE_H

#include "base/status.h"
#include "tensor/buffer.h"
#include "tensor/dtype.h"

#define FR_MAX_RANK 12

struct fr_value {
    fr_kind kind;
    fr_dtype dtype; /* for a container, that of the tensors or map values inside */
    int rank;       /* 0 for a container */
    size_t count;   /* elements or items */
    void *data;     /* elements, or an array of fr_value: a map has its keys, then its values */
    fr_buffer *buffer;
    struct fr_device *device; /* where a tensor's elements lie; NULL for the host */
    int64_t dims[FR_MAX_RANK];
};

static inline size_t fr_value_bytes(const fr_value *tensor) {
    return tensor->count * fr_dtype_size(tensor->dtype);
}

static inline const fr_value *fr_value_items(const fr_value *container) {
    return container->data;
}

/* The product of dims[begin, end), which cannot overflow. */
static inline size_t fr_value_span(const fr_value *tensor, int begin, int end) {
    size_t span = 1;
    for (int axis = begin; axis < end; axis++)
        span *= (size_t)tensor->dims[axis];
    return span;
}

/* Whether two values are of one kind, type and shape. */
static inline bool fr_value_same_form(const fr_value *a, const fr_value *b) {
    if (a->kind != b->kind || a->dtype != b->dtype || a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->dims[axis] != b->dims[axis])
            return false;
    return true;
}

/* Element `index` of a tensor of bool or of an 8- to 64-bit integer type. */
int64_t fr_value_int(const fr_value *tensor, size_t index);

/* Sets the type and shape, checking that they are valid and fit in memory; leaves the data. */
fr_status fr_value_describe(fr_value *tensor, fr_dtype dtype, const int64_t *dims, int rank,
                            fr_error *err);

/* Gives a described tensor uninitialised elements, in place of any that it had. */
fr_status fr_value_allocate(fr_value *tensor, fr_heap *heap, fr_error *err);

/* Lets go of the data and keeps the description. */
static inline void fr_value_release(fr_value *value) {
    if (value->buffer)
        fr_buffer_release(value->buffer);
    value->buffer = NULL;
    value->data = NULL;
}

/* Makes `target` share what `source` has. */
void fr_value_assign(fr_value *target, const fr_value *source);

/* Makes `target` a deep copy. The source's elements need not be aligned. */
fr_status fr_value_clone(fr_value *target, const fr_value *source, fr_heap *heap, fr_error *err);

/* Makes `target` an empty container with room for `capacity` items. */
fr_status fr_container_init(fr_value *target, fr_kind kind, fr_dtype dtype, size_t capacity,
                            fr_heap *heap, fr_error *err);

/* Adds an item that shares `item`'s data, in amortised constant time. Other values that share the
 * container do not see it. */
fr_status fr_container_append(fr_value *container, const fr_value *item, fr_heap *heap,
                              fr_error *err);

/* "[2,3]", for messages: printf("%s", fr_value_shape_text(x).text). */
typedef struct fr_shape_text {
    char text[160];
} fr_shape_text;
fr_shape_text fr_dims_text(const int64_t *dims, int rank); /* a negative size prints as "?" */

static inline fr_shape_text fr_value_shape_text(const fr_value *tensor) {
    return fr_dims_text(tensor->dims, tensor->rank);
}

const char *fr_kind_name(fr_kind kind);

#endif
