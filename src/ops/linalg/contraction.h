/* Sums of products of tensors whose axes bear labels: the arithmetic of Einsum. */
#ifndef FR_OPS_LINALG_CONTRACTION_H
#define FR_OPS_LINALG_CONTRACTION_H

#include "ops/op.h"

#define FR_LABEL_COUNT 64

/* A set of labels. */
typedef uint64_t fr_labels;
#define FR_LABEL(label) ((fr_labels)1 << (label))

/* Labels in order, outermost first. */
typedef struct fr_label_list {
    int count;
    uint8_t items[FR_LABEL_COUNT];
} fr_label_list;

/* A view with a stride, in elements, for each of its labels. Axes of size 1 have no label, which is
 * how they broadcast; a diagonal is one label with the sum of its axes' strides. */
typedef struct fr_factor {
    const void *data;
    fr_labels labels;
    ptrdiff_t strides[FR_LABEL_COUNT];
} fr_factor;

typedef struct fr_contraction {
    fr_call *call;
    fr_dtype dtype;               /* one that fr_fold_dtype gives */
    size_t sizes[FR_LABEL_COUNT]; /* by label; at least 2 for those in use */
    fr_label_list output_order;
    void *output;
} fr_contraction;

/* Multiplies the factors, each of at most FR_MAX_RANK labels, and sums over the labels that the
 * output lacks. The array is used up. */
fr_status fr_contract(const fr_contraction *c, fr_factor *factors, int count);

#endif
