/* The one driver of element-wise operators: it broadcasts, converts and threads, so that an
 * operator supplies only a loop over adjacent elements. */
#ifndef FR_OPS_ELEMENTWISE_MAP_H
#define FR_OPS_ELEMENTWISE_MAP_H

#include "kernels/elementwise.h"
#include "ops/op.h"
#include "tensor/convert.h"

typedef struct fr_map {
    fr_loop loop;
    const void *parameters;
    const fr_value *inputs[3]; /* NULL past the last; they broadcast to the output */
    const fr_value *output;
    /* The types that the loop reads and writes; FR_UNDEFINED for those that the operands have. */
    fr_dtype reads, writes;
    bool takes_scalar; /* see fr_strip */
    size_t cost;       /* cycles for an element, or 0 if memory sets the pace */
} fr_map;

void fr_map_run(const fr_call *call, const fr_map *map);

/* The map of a formula on the lane of `a`'s type; `b` may be NULL. The loop is NULL if the kernels
 * have none for that lane. */
fr_map fr_map_formula(const fr_call *call, fr_formula formula, const fr_value *output,
                      const fr_value *a, const fr_value *b);

void fr_apply_formula(const fr_call *call, fr_formula formula, const fr_value *output,
                      const fr_value *a, const fr_value *b);

/* Computes in float32. */
void fr_apply_activation(const fr_call *call, const fr_activation *activation,
                         const fr_value *output, const fr_value *x);

static inline fr_value fr_scalar_view(fr_dtype dtype, void *element) {
    return (fr_value){.kind = FR_TENSOR, .dtype = dtype, .count = 1, .data = element};
}

/* Output 0 has this type and the shape that all inputs broadcast to. */
fr_status fr_infer_broadcast(fr_inference *inference, fr_dtype dtype);

/* The inputs, from `first` on, all have one of these types. */
fr_status fr_expect_one_dtype(fr_inference *inference, int first, fr_dtypes allowed);

/* The fields that the operators of this folder share. */
#define FR_ELEMENTWISE_OP(op_name, opset, least_inputs, most_inputs)                               \
    .name = (op_name), .since_opset = (opset), .inputs = {(least_inputs), (most_inputs)},          \
    .outputs = {1, 1}, .traits = FR_OP_ELEMENTWISE | FR_OP_PARTIAL_INPUTS

#endif
