/* A DirectML operator on tensors of fixed shapes, described without pointers. It starts as zeros
 * and has no padding, so its bytes are the key to its compiled form. */
#ifndef FR_PROVIDERS_DML_WINDOWS_OPERATOR_H
#define FR_PROVIDERS_DML_WINDOWS_OPERATOR_H

#include "providers/dml/windows/directml.h"

#define FR_DML_MOST_AXES FR_DML_TENSOR_DIMENSION_COUNT_MAX1
#define FR_DML_MOST_INPUTS 7

typedef struct fr_dml_tensor {
    uint32_t dtype; /* DirectML's; 0 if the tensor is omitted */
    uint32_t size_bytes, rank, sizes[FR_DML_MOST_AXES], strides[FR_DML_MOST_AXES];
} fr_dml_tensor;

/* An operator, with the one or two numbers that its form may take. */
typedef struct fr_dml_function {
    fr_dml_type type;
    float alpha, beta;
} fr_dml_function;

typedef struct fr_dml_operator {
    fr_dml_function function;   /* alpha is also an epsilon, or what to pad with */
    fr_dml_function activation; /* that is fused into it, if it has a type */
    uint32_t input_count;
    fr_dml_tensor inputs[FR_DML_MOST_INPUTS], output;

    uint32_t mode; /* the form's direction, function, mode of padding, or flag */
    uint32_t groups, a_transform, b_transform;
    uint32_t axis_count; /* the length of each list */
    union {
        uint32_t axes[FR_DML_MOST_AXES];
        struct {
            uint32_t strides[FR_DML_MOST_AXES], sizes[FR_DML_MOST_AXES],
                dilations[FR_DML_MOST_AXES];
            uint32_t before[FR_DML_MOST_AXES], after[FR_DML_MOST_AXES];
            uint32_t output_padding[FR_DML_MOST_AXES];
        } window;
        struct {
            uint32_t offsets[FR_DML_MOST_AXES], sizes[FR_DML_MOST_AXES];
            int32_t steps[FR_DML_MOST_AXES];
        } slice;
        struct {
            float scales[FR_DML_MOST_AXES], offsets[FR_DML_MOST_AXES];
        } resampling;
    };
} fr_dml_operator;

/* Has DirectML create the operator and compile it. */
fr_hresult fr_dml_operator_compile(const fr_dml_operator *op, fr_com *directml, fr_com **compiled);

/* How many it has in DirectML's eyes. All but the first are omitted. */
uint32_t fr_dml_output_count(const fr_dml_operator *op);

const char *fr_dml_type_name(fr_dml_type type);

#endif
