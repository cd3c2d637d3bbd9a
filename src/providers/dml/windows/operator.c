/* From an operator's description to DirectML's own structures. */
#include "providers/dml/windows/operator.h"

#include "base/common.h"

#define FORM(name) fr_dml_##name##_desc name

typedef union form {
    FORM(activation);
    FORM(along_axes);
    FORM(average_pool);
    FORM(batch_norm);
    FORM(binary);
    FORM(choice);
    FORM(convolution);
    FORM(gather);
    FORM(gemm);
    FORM(join);
    FORM(max_pool);
    FORM(normalization);
    FORM(padding);
    FORM(reduce);
    FORM(resample);
    FORM(rms_norm);
    FORM(round);
    FORM(slice);
    FORM(unary);
} form;

/* What a form points to. Each is NULL if it is omitted. */
typedef struct parts {
    const fr_dml_operator *op;
    fr_dml_function f;
    const fr_dml_desc *x[FR_DML_MOST_INPUTS], *y, *activation;
} parts;

static form activation_form(const parts *p) {
    return (form){.activation = {p->x[0], p->y, p->f.alpha, p->f.beta}};
}

static form along_axes_form(const parts *p) {
    return (form){.along_axes = {p->x[0], p->y, p->op->axis_count, p->op->axes, p->op->mode}};
}

static form average_pool_form(const parts *p) {
    const fr_dml_operator *op = p->op;
    return (form){.average_pool = {p->x[0], p->y, op->axis_count, op->window.strides,
                                   op->window.sizes, op->window.before, op->window.after,
                                   op->mode}};
}

static form batch_norm_form(const parts *p) {
    return (form){.batch_norm = {p->x[0], p->x[1], p->x[2], p->x[3], p->x[4], p->y,
                                 .is_spatial = true, p->f.alpha, p->activation}};
}

static form binary_form(const parts *p) {
    return (form){.binary = {p->x[0], p->x[1], p->y, p->activation}};
}

static form choice_form(const parts *p) {
    return (form){.choice = {p->x[0], p->x[1], p->x[2], p->y}};
}

static form convolution_form(const parts *p) {
    const fr_dml_operator *op = p->op;
    return (form){.convolution = {p->x[0], p->x[1], p->x[2], p->y,
                                  FR_DML_CONVOLUTION_MODE_CROSS_CORRELATION, op->mode,
                                  op->axis_count, op->window.strides, op->window.dilations,
                                  op->window.before, op->window.after, op->window.output_padding,
                                  op->groups, p->activation}};
}

static form gather_form(const parts *p) {
    return (form){.gather = {p->x[0], p->x[1], p->y, p->op->axes[0], .index_rank = 1}};
}

static form gemm_form(const parts *p) {
    return (form){.gemm = {p->x[0], p->x[1], p->x[2], p->y, p->op->a_transform, p->op->b_transform,
                           p->f.alpha, p->f.beta, p->activation}};
}

static form join_form(const parts *p) {
    return (form){.join = {p->op->input_count, p->x[0], p->y, p->op->axes[0]}};
}

static form max_pool_form(const parts *p) {
    const fr_dml_operator *op = p->op;
    return (form){.max_pool = {p->x[0], p->y, NULL, op->axis_count, op->window.strides,
                               op->window.sizes, op->window.before, op->window.after,
                               op->window.dilations}};
}

static form normalization_form(const parts *p) {
    return (form){.normalization = {p->x[0], p->x[1], p->x[2], p->y, p->op->axis_count, p->op->axes,
                                    .uses_variance = true, p->f.alpha, p->activation}};
}

static form padding_form(const parts *p) {
    const fr_dml_operator *op = p->op;
    return (form){.padding = {p->x[0], p->y, op->mode, p->f.alpha, op->axis_count,
                              op->window.before, op->window.after}};
}

static form reduce_form(const parts *p) {
    return (form){.reduce = {p->op->mode, p->x[0], p->y, p->op->axis_count, p->op->axes}};
}

static form resample_form(const parts *p) {
    static const float zeros[FR_DML_MOST_AXES];
    return (form){.resample = {p->x[0], p->y, FR_DML_INTERPOLATION_MODE_LINEAR, p->op->axis_count,
                               p->op->resampling.scales, p->op->resampling.offsets, zeros}};
}

static form rms_norm_form(const parts *p) {
    return (form){.rms_norm = {p->x[0], p->x[1], p->x[2], p->y, p->op->axis_count, p->op->axes,
                               .uses_variance = true, p->f.alpha, p->activation}};
}

static form round_form(const parts *p) {
    return (form){.round = {p->x[0], p->y, FR_DML_ROUNDING_MODE_HALVES_TO_NEAREST_EVEN}};
}

static form slice_form(const parts *p) {
    const fr_dml_operator *op = p->op;
    return (form){.slice = {p->x[0], p->y, op->axis_count, op->slice.offsets, op->slice.sizes,
                            op->slice.steps}};
}

static form unary_form(const parts *p) {
    return (form){.unary = {p->x[0], p->y, NULL, p->f.alpha, p->f.beta}};
}

#define ENTRY(name, number, form_name) [number] = {#name, form_name##_form},
static const struct {
    const char *name;
    form (*fill)(const parts *p);
} types[] = {FR_DML_OPERATORS(ENTRY)};

const char *fr_dml_type_name(fr_dml_type type) {
    return types[type].name;
}

uint32_t fr_dml_output_count(const fr_dml_operator *op) {
    return op->function.type == FR_DML_MAX_POOLING2 ? 2 : 1;
}

static bool is_dense(const fr_dml_tensor *tensor) {
    uint32_t span = 1;
    for (uint32_t axis = tensor->rank; axis-- > 0; span *= tensor->sizes[axis])
        if (tensor->sizes[axis] > 1 && tensor->strides[axis] != span)
            return false;
    return true;
}

static const fr_dml_desc *describe_tensor(const fr_dml_tensor *tensor,
                                          fr_dml_buffer_tensor_desc *buffer, fr_dml_desc *desc) {
    *buffer = (fr_dml_buffer_tensor_desc){.dtype = tensor->dtype,
                                          .rank = tensor->rank,
                                          .sizes = tensor->sizes,
                                          .strides = is_dense(tensor) ? NULL : tensor->strides,
                                          .size_bytes = tensor->size_bytes};
    *desc = (fr_dml_desc){FR_DML_TENSOR_TYPE_BUFFER, buffer};
    return tensor->dtype ? desc : NULL;
}

fr_hresult fr_dml_operator_compile(const fr_dml_operator *op, fr_com *directml, fr_com **compiled) {
    fr_dml_buffer_tensor_desc buffers[FR_DML_MOST_INPUTS], output_buffer;
    fr_dml_desc inputs[FR_DML_MOST_INPUTS], output, activation;
    parts p = {op, op->function, .y = describe_tensor(&op->output, &output_buffer, &output)};
    for (uint32_t i = 0; i < op->input_count; i++)
        p.x[i] = describe_tensor(&op->inputs[i], &buffers[i], &inputs[i]);
    form fused;
    if (op->activation.type) {
        fused = types[op->activation.type].fill(&(parts){op, .f = op->activation});
        activation = (fr_dml_desc){op->activation.type, &fused};
        p.activation = &activation;
    }
    const form filled = types[op->function.type].fill(&p);
    const fr_dml_desc desc = {op->function.type, &filled};
    fr_com *created = NULL;
    fr_hresult result =
        FR_COM_CALL(IDMLDevice, CreateOperator, directml, &desc, FR_IID_IDMLOperator, &created);
    if (result >= 0)
        result = FR_COM_CALL(IDMLDevice, CompileOperator, directml, created, 0,
                             FR_IID_IDMLCompiledOperator, compiled);
    fr_com_release(&created);
    return result;
}
