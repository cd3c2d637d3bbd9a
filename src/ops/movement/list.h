/* A list of integers (axes, pads, a shape) that old opsets give as an attribute and new ones as an
 * input. One form serves shape rules, where items may be symbolic, and `run`. */
#ifndef FR_OPS_MOVEMENT_LIST_H
#define FR_OPS_MOVEMENT_LIST_H

#include "ops/op.h"

typedef struct fr_list {
    bool is_given;
    int64_t count; /* -1 if unknown; 0 if not given */
    /* At most one of these is set. */
    const int64_t *ints;
    const fr_value *value;
    const fr_dim *content;
} fr_list;

#define FR_NO_INTS ((fr_ints){0})

fr_list fr_attribute_list(fr_ints attribute);

/* The attribute if it is present, else the input, which must be an integer vector or scalar. */
fr_status fr_infer_list(fr_inference *inference, int input, fr_ints attribute, fr_list *list);
fr_list fr_call_list(const fr_call *call, int input, fr_ints attribute);

static inline fr_dim fr_list_at(const fr_list *list, int64_t index) {
    if (list->ints)
        return fr_dim_of(list->ints[index]);
    if (list->value)
        return fr_dim_of(fr_value_int(list->value, (size_t)index));
    return list->content ? list->content[index] : FR_DIM_UNKNOWN;
}

/* True if the count and all the items are numbers. */
bool fr_list_is_known(const fr_list *list);

/* "[2,-1,?]", for messages. */
fr_shape_text fr_list_text(const fr_list *list);

/* Distinct axes in [0, rank). */
typedef struct fr_axis_list {
    int count;
    int items[FR_MAX_RANK];
    unsigned mask;
} fr_axis_list;

/* Resolves a known list. One that is not given stands for the first `default_count` axes. */
fr_status fr_list_axes(const fr_list *list, int rank, int64_t default_count, fr_axis_list *axes,
                       fr_error *err);

/* Checks that an input has one element. Passes if it is omitted. */
fr_status fr_expect_one_element(fr_inference *inference, int input);

/* The one element of an input of any number type, rounded towards zero. */
fr_status fr_infer_integer(fr_inference *inference, int input, fr_dim *integer);

/* Describes a tensor whose shape is the list. */
fr_status fr_infer_shape_from_list(fr_inference *inference, const fr_list *list, fr_dtype dtype,
                                   fr_info *info);

#endif
