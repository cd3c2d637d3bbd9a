/* The parts of DirectML that the provider uses. Enumerations and flags are uint32_t. */
#ifndef FR_PROVIDERS_DML_WINDOWS_DIRECTML_H
#define FR_PROVIDERS_DML_WINDOWS_DIRECTML_H

#include "providers/dml/windows/direct3d.h"

#define FR_DML_CONSTANTS(X)                                                                        \
    X(DML_AXIS_DIRECTION_DECREASING, 1)                                                            \
    X(DML_AXIS_DIRECTION_INCREASING, 0)                                                            \
    X(DML_BINDING_TYPE_BUFFER, 1)                                                                  \
    X(DML_BINDING_TYPE_NONE, 0)                                                                    \
    X(DML_CONVOLUTION_DIRECTION_BACKWARD, 1)                                                       \
    X(DML_CONVOLUTION_DIRECTION_FORWARD, 0)                                                        \
    X(DML_CONVOLUTION_MODE_CROSS_CORRELATION, 1)                                                   \
    X(DML_INTERPOLATION_MODE_LINEAR, 1)                                                            \
    X(DML_MATRIX_TRANSFORM_NONE, 0)                                                                \
    X(DML_MATRIX_TRANSFORM_TRANSPOSE, 1)                                                           \
    X(DML_PADDING_MODE_CONSTANT, 0)                                                                \
    X(DML_PADDING_MODE_EDGE, 1)                                                                    \
    X(DML_PADDING_MODE_REFLECTION, 2)                                                              \
    X(DML_REDUCE_FUNCTION_AVERAGE, 2)                                                              \
    X(DML_REDUCE_FUNCTION_L1, 3)                                                                   \
    X(DML_REDUCE_FUNCTION_L2, 4)                                                                   \
    X(DML_REDUCE_FUNCTION_LOG_SUM, 5)                                                              \
    X(DML_REDUCE_FUNCTION_MAX, 7)                                                                  \
    X(DML_REDUCE_FUNCTION_MIN, 8)                                                                  \
    X(DML_REDUCE_FUNCTION_MULTIPLY, 9)                                                             \
    X(DML_REDUCE_FUNCTION_SUM, 10)                                                                 \
    X(DML_REDUCE_FUNCTION_SUM_SQUARE, 11)                                                          \
    X(DML_ROUNDING_MODE_HALVES_TO_NEAREST_EVEN, 0)                                                 \
    X(DML_TENSOR_DATA_TYPE_FLOAT16, 2)                                                             \
    X(DML_TENSOR_DATA_TYPE_FLOAT32, 1)                                                             \
    X(DML_TENSOR_DATA_TYPE_INT16, 7)                                                               \
    X(DML_TENSOR_DATA_TYPE_INT32, 6)                                                               \
    X(DML_TENSOR_DATA_TYPE_INT64, 11)                                                              \
    X(DML_TENSOR_DATA_TYPE_INT8, 8)                                                                \
    X(DML_TENSOR_DATA_TYPE_UINT16, 4)                                                              \
    X(DML_TENSOR_DATA_TYPE_UINT32, 3)                                                              \
    X(DML_TENSOR_DATA_TYPE_UINT8, 5)                                                               \
    X(DML_TENSOR_DIMENSION_COUNT_MAX1, 8)                                                          \
    X(DML_TENSOR_TYPE_BUFFER, 1)
FR_DML_CONSTANTS(FR_COM_DECLARE_CONSTANT)

/* Each operator's number, and its form: the structure below that starts with its description. */
#define FR_DML_OPERATORS(X)                                                                        \
    X(ELEMENT_WISE_ABS, 2, unary)                                                                  \
    X(ELEMENT_WISE_ACOS, 3, unary)                                                                 \
    X(ELEMENT_WISE_ACOSH, 86, unary)                                                               \
    X(ELEMENT_WISE_ASINH, 85, unary)                                                               \
    X(ELEMENT_WISE_ATAN, 6, unary)                                                                 \
    X(ELEMENT_WISE_ATANH, 87, unary)                                                               \
    X(ELEMENT_WISE_CEIL, 7, unary)                                                                 \
    X(ELEMENT_WISE_CLIP, 8, unary)                                                                 \
    X(ELEMENT_WISE_COS, 9, unary)                                                                  \
    X(ELEMENT_WISE_COSH, 83, unary)                                                                \
    X(ELEMENT_WISE_ERF, 81, unary)                                                                 \
    X(ELEMENT_WISE_EXP, 11, unary)                                                                 \
    X(ELEMENT_WISE_FLOOR, 12, unary)                                                               \
    X(ELEMENT_WISE_IDENTITY, 1, unary)                                                             \
    X(ELEMENT_WISE_LOG, 13, unary)                                                                 \
    X(ELEMENT_WISE_RECIP, 27, unary)                                                               \
    X(ELEMENT_WISE_SIN, 28, unary)                                                                 \
    X(ELEMENT_WISE_SINH, 82, unary)                                                                \
    X(ELEMENT_WISE_SQRT, 29, unary)                                                                \
    X(ELEMENT_WISE_TAN, 31, unary)                                                                 \
    X(ACTIVATION_CELU, 128, activation)                                                            \
    X(ACTIVATION_GELU, 157, activation)                                                            \
    X(ACTIVATION_HARD_SIGMOID, 37, activation)                                                     \
    X(ACTIVATION_HARD_SWISH, 168, activation)                                                      \
    X(ACTIVATION_LEAKY_RELU, 39, activation)                                                       \
    X(ACTIVATION_RELU, 44, activation)                                                             \
    X(ACTIVATION_SCALED_ELU, 45, activation)                                                       \
    X(ACTIVATION_SHRINK, 90, activation)                                                           \
    X(ACTIVATION_SIGMOID, 47, activation)                                                          \
    X(ACTIVATION_SOFTMAX, 48, activation)                                                          \
    X(ACTIVATION_SOFTPLUS, 49, activation)                                                         \
    X(ACTIVATION_SOFTSIGN, 50, activation)                                                         \
    X(ACTIVATION_SWISH, 167, activation)                                                           \
    X(ACTIVATION_TANH, 51, activation)                                                             \
    X(ACTIVATION_THRESHOLDED_RELU, 52, activation)                                                 \
    X(CAST, 61, activation)                                                                        \
    X(ELEMENT_WISE_IS_NAN, 80, activation)                                                         \
    X(ELEMENT_WISE_LOGICAL_NOT, 18, activation)                                                    \
    X(ELEMENT_WISE_NEGATE, 156, activation)                                                        \
    X(ELEMENT_WISE_SIGN, 79, activation)                                                           \
    X(ELEMENT_WISE_ROUND, 99, round)                                                               \
    X(ACTIVATION_PARAMETERIZED_RELU, 42, binary)                                                   \
    X(ELEMENT_WISE_ADD, 4, binary)                                                                 \
    X(ELEMENT_WISE_ADD1, 89, binary)                                                               \
    X(ELEMENT_WISE_DIVIDE, 10, binary)                                                             \
    X(ELEMENT_WISE_LOGICAL_AND, 14, binary)                                                        \
    X(ELEMENT_WISE_LOGICAL_EQUALS, 15, binary)                                                     \
    X(ELEMENT_WISE_LOGICAL_GREATER_THAN, 16, binary)                                               \
    X(ELEMENT_WISE_LOGICAL_GREATER_THAN_OR_EQUAL, 126, binary)                                     \
    X(ELEMENT_WISE_LOGICAL_LESS_THAN, 17, binary)                                                  \
    X(ELEMENT_WISE_LOGICAL_LESS_THAN_OR_EQUAL, 127, binary)                                        \
    X(ELEMENT_WISE_LOGICAL_OR, 19, binary)                                                         \
    X(ELEMENT_WISE_LOGICAL_XOR, 20, binary)                                                        \
    X(ELEMENT_WISE_MAX, 21, binary)                                                                \
    X(ELEMENT_WISE_MIN, 23, binary)                                                                \
    X(ELEMENT_WISE_MULTIPLY, 24, binary)                                                           \
    X(ELEMENT_WISE_POW, 25, binary)                                                                \
    X(ELEMENT_WISE_SUBTRACT, 30, binary)                                                           \
    X(ELEMENT_WISE_IF, 88, choice)                                                                 \
    X(CONVOLUTION, 53, convolution)                                                                \
    X(GEMM, 54, gemm)                                                                              \
    X(AVERAGE_POOLING, 56, average_pool)                                                           \
    X(MAX_POOLING2, 110, max_pool)                                                                 \
    X(REDUCE, 55, reduce)                                                                          \
    X(ACTIVATION_LOG_SOFTMAX1, 159, along_axes)                                                    \
    X(ACTIVATION_SOFTMAX1, 158, along_axes)                                                        \
    X(ARGMAX, 138, along_axes)                                                                     \
    X(ARGMIN, 137, along_axes)                                                                     \
    X(BATCH_NORMALIZATION, 72, batch_norm)                                                         \
    X(MEAN_VARIANCE_NORMALIZATION1, 115, normalization)                                            \
    X(MEAN_VARIANCE_NORMALIZATION2, 171, rms_norm)                                                 \
    X(SLICE1, 111, slice)                                                                          \
    X(JOIN, 63, join)                                                                              \
    X(PADDING, 64, padding)                                                                        \
    X(GATHER, 67, gather)                                                                          \
    X(RESAMPLE1, 116, resample)
#define FR_DML_DECLARE_OPERATOR(name, number, form) FR_DML_##name = (number),
typedef enum fr_dml_type {
    FR_DML_NO_OPERATOR,
    FR_DML_OPERATORS(FR_DML_DECLARE_OPERATOR)
} fr_dml_type;

/* Stands for a tensor, an operator or a binding, by its type and the structure that goes with it.
 */
typedef struct fr_dml_desc {
    uint32_t type;
    const void *details;
} fr_dml_desc;

typedef struct fr_dml_buffer_tensor_desc {
    uint32_t dtype, flags, rank;
    const uint32_t *sizes, *strides;
    uint64_t size_bytes;
    uint32_t alignment;
} fr_dml_buffer_tensor_desc;

/* ---- The forms ---- */

typedef struct fr_dml_unary_desc {
    const fr_dml_desc *x, *y;
    const void *scale_and_bias;
    float alpha, beta;
} fr_dml_unary_desc;

typedef struct fr_dml_activation_desc {
    const fr_dml_desc *x, *y;
    float alpha, beta;
} fr_dml_activation_desc;

typedef struct fr_dml_round_desc {
    const fr_dml_desc *x, *y;
    uint32_t mode;
} fr_dml_round_desc;

typedef struct fr_dml_binary_desc {
    const fr_dml_desc *a, *b, *y, *activation;
} fr_dml_binary_desc;

typedef struct fr_dml_choice_desc {
    const fr_dml_desc *condition, *a, *b, *y;
} fr_dml_choice_desc;

typedef struct fr_dml_convolution_desc {
    const fr_dml_desc *x, *filter, *bias, *y;
    uint32_t mode, direction, rank;
    const uint32_t *strides, *dilations, *before, *after, *output_padding;
    uint32_t groups;
    const fr_dml_desc *activation;
} fr_dml_convolution_desc;

typedef struct fr_dml_gemm_desc {
    const fr_dml_desc *a, *b, *c, *y;
    uint32_t a_transform, b_transform;
    float alpha, beta;
    const fr_dml_desc *activation;
} fr_dml_gemm_desc;

typedef struct fr_dml_average_pool_desc {
    const fr_dml_desc *x, *y;
    uint32_t rank;
    const uint32_t *strides, *sizes, *before, *after;
    uint32_t counts_padding;
} fr_dml_average_pool_desc;

typedef struct fr_dml_max_pool_desc {
    const fr_dml_desc *x, *y, *indices;
    uint32_t rank;
    const uint32_t *strides, *sizes, *before, *after, *dilations;
} fr_dml_max_pool_desc;

typedef struct fr_dml_reduce_desc {
    uint32_t function;
    const fr_dml_desc *x, *y;
    uint32_t axis_count;
    const uint32_t *axes;
} fr_dml_reduce_desc;

typedef struct fr_dml_along_axes_desc {
    const fr_dml_desc *x, *y;
    uint32_t axis_count;
    const uint32_t *axes;
    uint32_t direction;
} fr_dml_along_axes_desc;

typedef struct fr_dml_batch_norm_desc {
    const fr_dml_desc *x, *mean, *variance, *scale, *bias, *y;
    uint32_t is_spatial;
    float epsilon;
    const fr_dml_desc *activation;
} fr_dml_batch_norm_desc;

typedef struct fr_dml_normalization_desc {
    const fr_dml_desc *x, *scale, *bias, *y;
    uint32_t axis_count;
    const uint32_t *axes;
    uint32_t uses_variance;
    float epsilon;
    const fr_dml_desc *activation;
} fr_dml_normalization_desc;

typedef struct fr_dml_rms_norm_desc {
    const fr_dml_desc *x, *scale, *bias, *y;
    uint32_t axis_count;
    const uint32_t *axes;
    uint32_t uses_mean, uses_variance;
    float epsilon;
    const fr_dml_desc *activation;
} fr_dml_rms_norm_desc;

typedef struct fr_dml_slice_desc {
    const fr_dml_desc *x, *y;
    uint32_t rank;
    const uint32_t *offsets, *sizes;
    const int32_t *steps;
} fr_dml_slice_desc;

typedef struct fr_dml_join_desc {
    uint32_t part_count;
    const fr_dml_desc *parts, *y;
    uint32_t axis;
} fr_dml_join_desc;

typedef struct fr_dml_padding_desc {
    const fr_dml_desc *x, *y;
    uint32_t mode;
    float value;
    uint32_t rank;
    const uint32_t *before, *after;
} fr_dml_padding_desc;

typedef struct fr_dml_gather_desc {
    const fr_dml_desc *x, *indices, *y;
    uint32_t axis, index_rank;
} fr_dml_gather_desc;

typedef struct fr_dml_resample_desc {
    const fr_dml_desc *x, *y;
    uint32_t mode, rank;
    const float *scales, *input_offsets, *output_offsets;
} fr_dml_resample_desc;

/* ---- Binding ---- */

typedef struct fr_dml_needs {
    uint32_t descriptor_count;
    uint64_t temporary_bytes, persistent_bytes;
} fr_dml_needs;

typedef struct fr_dml_range {
    fr_com *resource;
    uint64_t offset, size_bytes;
} fr_dml_range;

typedef struct fr_dml_table_desc {
    fr_com *dispatchable;
    uint64_t cpu_handle, gpu_handle;
    uint32_t descriptor_count;
} fr_dml_table_desc;

#define FR_DML_METHODS(X)                                                                          \
    X(IDMLDevice, CreateOperator, 8, fr_hresult, fr_com *, const fr_dml_desc *, FR_COM_RESULT)     \
    X(IDMLDevice, CompileOperator, 9, fr_hresult, fr_com *, fr_com *, uint32_t, FR_COM_RESULT)     \
    X(IDMLDevice, CreateOperatorInitializer, 10, fr_hresult, fr_com *, uint32_t, fr_com *const *,  \
      FR_COM_RESULT)                                                                               \
    X(IDMLDevice, CreateCommandRecorder, 11, fr_hresult, fr_com *, FR_COM_RESULT)                  \
    X(IDMLDevice, CreateBindingTable, 12, fr_hresult, fr_com *, const fr_dml_table_desc *,         \
      FR_COM_RESULT)                                                                               \
    X(IDMLDevice, GetDeviceRemovedReason, 15, fr_hresult, fr_com *)                                \
    X(IDMLDispatchable, GetBindingProperties, 8, void *, fr_com *, fr_dml_needs *)                 \
    X(IDMLBindingTable, BindInputs, 8, void, fr_com *, uint32_t, const fr_dml_desc *)              \
    X(IDMLBindingTable, BindOutputs, 9, void, fr_com *, uint32_t, const fr_dml_desc *)             \
    X(IDMLBindingTable, BindTemporaryResource, 10, void, fr_com *, const fr_dml_desc *)            \
    X(IDMLBindingTable, BindPersistentResource, 11, void, fr_com *, const fr_dml_desc *)           \
    X(IDMLBindingTable, Reset, 12, fr_hresult, fr_com *, const fr_dml_table_desc *)                \
    X(IDMLCommandRecorder, RecordDispatch, 8, void, fr_com *, fr_com *, fr_com *, fr_com *)
FR_DML_METHODS(FR_COM_DECLARE_METHOD)

#define FR_IID_IDMLBindingTable                                                                    \
    FR_GUID(0x29C687DC, 0xDE74, 0x4E3B, 0xAB, 0x00, 0x11, 0x68, 0xF2, 0xFC, 0x3C, 0xFC)
#define FR_IID_IDMLCommandRecorder                                                                 \
    FR_GUID(0xE6857A76, 0x2E3E, 0x4FDD, 0xBF, 0xF4, 0x5D, 0x2B, 0xA1, 0x0F, 0xB4, 0x53)
#define FR_IID_IDMLCompiledOperator                                                                \
    FR_GUID(0x6B15E56A, 0xBF5C, 0x4902, 0x92, 0xD8, 0xDA, 0x3A, 0x65, 0x0A, 0xFE, 0xA4)
#define FR_IID_IDMLDevice                                                                          \
    FR_GUID(0x6DBD6437, 0x96FD, 0x423F, 0xA9, 0x8C, 0xAE, 0x5E, 0x7C, 0x2A, 0x57, 0x3F)
#define FR_IID_IDMLOperator                                                                        \
    FR_GUID(0x26CAAE7A, 0x3081, 0x4633, 0x95, 0x81, 0x22, 0x6F, 0xBE, 0x57, 0x69, 0x5D)
#define FR_IID_IDMLOperatorInitializer                                                             \
    FR_GUID(0x427C1113, 0x435C, 0x469C, 0x86, 0x76, 0x4D, 0x5D, 0xD0, 0x72, 0xF8, 0x13)

#endif
