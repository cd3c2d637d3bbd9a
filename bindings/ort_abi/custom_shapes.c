/* The types and shapes of a node's outputs, and the ShapeInferContext entries. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "custom.h"
#include "custom_guard.h"
#include "type_info.h"

/* The free size labelled -2 is called "size0", and so on. */
#define SIZE_PREFIX "size"

struct OrtShapeInferContext {
    const OrtCustomOp *op;
    const fr_custom_node *node;
    OrtTensorTypeAndShapeInfo **inputs, **outputs; /* an output is NULL until it is set */
};

void ort_operand_port_init(ort_operand_port *described, const fr_custom_operand *operand) {
    const int room = (int)(sizeof described->dims / sizeof *described->dims);
    described->port = (fr_port){.kind = FR_TENSOR,
                                .dtype = operand->dtype,
                                .rank = operand->rank <= room ? operand->rank : -1,
                                .dims = described->dims,
                                .dim_names = described->dim_names};
    for (int axis = 0; axis < described->port.rank; axis++) {
        const int64_t size = operand->dims[axis];
        described->dims[axis] = size < 0 ? -1 : size;
        described->dim_names[axis] = size < -1 ? described->texts[axis] : NULL;
        if (size < -1)
            snprintf(described->texts[axis], sizeof *described->texts, SIZE_PREFIX "%" PRId64,
                     -2 - size);
    }
}

/* The way back. Any other name says nothing. */
static int64_t size_of(const OrtTensorTypeAndShapeInfo *info, size_t axis) {
    const char *name = info->dim_names ? info->dim_names[axis] : NULL;
    if (!name || !name[0])
        return info->dims[axis] < 0 ? -1 : info->dims[axis];
    if (strncmp(name, SIZE_PREFIX, strlen(SIZE_PREFIX)) != 0)
        return -1;
    char *end;
    const long long number = strtoll(name + strlen(SIZE_PREFIX), &end, 10);
    return end > name + strlen(SIZE_PREFIX) && !*end && number >= 0 && number < INT32_MAX
               ? -2 - number
               : -1;
}

/* ---- Asking the operator ---- */

static bool has_rule(const OrtCustomOp *op) {
    return op->version >= FIRST_VERSION_WITH_SHAPES && op->InferOutputShapeFn;
}

/* As in ONNX Runtime, a rule rejects a node only by throwing. */
static OrtStatus *call_rule(void *shared) {
    OrtShapeInferContext *context = shared;
    OrtStatus *status = context->op->InferOutputShapeFn(context->op, context);
    if (ort_GetErrorCode(status) != ORT_OK)
        fr_custom_log(context->node, FR_LOG_INFO, ort_GetErrorMessage(status));
    ort_ReleaseStatus(status);
    return NULL;
}

/* From the tensors of a run or, if `values` is NULL, from what is known before. */
static OrtStatus *ask(OrtShapeInferContext *context, const fr_value *const *values) {
    const fr_custom_node *node = context->node;
    context->inputs = calloc(node->input_count + node->output_count, sizeof(void *));
    if (!context->inputs)
        return ort_out_of_memory();
    context->outputs = context->inputs + node->input_count;
    for (size_t i = 0; i < node->input_count; i++) {
        fr_custom_operand operand = node->inputs[i] ? *node->inputs[i] : (fr_custom_operand){0};
        if (values && values[i])
            operand = (fr_custom_operand){.dtype = fr_value_dtype(values[i]),
                                          .rank = (int)fr_value_rank(values[i]),
                                          .dims = fr_value_dims(values[i])};
        ort_operand_port described;
        ort_operand_port_init(&described, &operand);
        TRY(ort_tensor_info_create(&described.port, &context->inputs[i]));
    }
    return ort_guard(call_rule, context);
}

static void context_deinit(OrtShapeInferContext *context) {
    const size_t count = context->node->input_count + context->node->output_count;
    for (size_t i = 0; context->inputs && i < count; i++)
        ort_ReleaseTensorTypeAndShapeInfo(context->inputs[i]);
    free(context->inputs);
}

/* FR_UNDEFINED if it is unknown, or depends on a rule that has not been asked. */
static fr_dtype output_dtype(const OrtShapeInferContext *context, const fr_value *const *values,
                             size_t index) {
    const fr_dtype stated = ort_custom_stated_dtype(context->op, context->node, index);
    if (stated || (has_rule(context->op) && !context->outputs))
        return stated;
    if (context->outputs && context->outputs[index] && context->outputs[index]->dtype)
        return context->outputs[index]->dtype;
    return ort_custom_output(context->op, index).is_uniform
               ? ort_custom_inherited_dtype(context->op, context->node, values)
               : FR_UNDEFINED;
}

static OrtStatus *describe_output(const OrtShapeInferContext *context, fr_custom_node *node,
                                  size_t index) {
    OrtTensorTypeAndShapeInfo *info = context->outputs ? context->outputs[index] : NULL;
    const bool has_shape = info && info->has_shape;
    for (size_t axis = 0; has_shape && axis < info->rank; axis++)
        info->dims[axis] = size_of(info, axis);
    fr_error err;
    return ort_check(fr_custom_describe_output(node, index, output_dtype(context, NULL, index),
                                               has_shape ? info->dims : NULL,
                                               has_shape ? (int)info->rank : -1, &err),
                     &err);
}

/* Rules are written for a runtime that takes ranks from the file, and so index shapes unchecked. */
static bool inputs_are_known(const fr_custom_node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && (node->inputs[i]->rank < 0 || !node->inputs[i]->dtype))
            return false;
    return true;
}

OrtStatus *ort_custom_infer(const OrtCustomOp *op, fr_custom_node *node) {
    OrtShapeInferContext context = {.op = op, .node = node};
    OrtStatus *status = has_rule(op) && inputs_are_known(node) ? ask(&context, NULL) : NULL;
    for (size_t i = 0; !status && i < node->output_count; i++)
        status = describe_output(&context, node, i);
    context_deinit(&context);
    return status;
}

OrtStatus *ort_custom_output_dtype(const OrtCustomOp *op, const fr_custom_call *call, size_t index,
                                   fr_dtype *dtype) {
    OrtShapeInferContext context = {.op = op, .node = call->node};
    *dtype = call->node->outputs[index]->dtype;
    if (!*dtype)
        *dtype = output_dtype(&context, call->inputs, index);
    if (!*dtype && has_rule(op)) {
        OrtStatus *status = ask(&context, call->inputs);
        *dtype = status ? FR_UNDEFINED : output_dtype(&context, call->inputs, index);
        context_deinit(&context);
        TRY(status);
    }
    if (*dtype)
        return NULL;
    return ort_fail(ORT_FAIL, "nothing gives the type of output %zu: declare it in the model",
                    index);
}

/* ---- Entries ---- */

OrtStatus *ort_ShapeInferContext_GetInputCount(const OrtShapeInferContext *context, size_t *out) {
    REQUIRE(context, out);
    *out = context->node->input_count;
    return NULL;
}

/* The context keeps it. */
OrtStatus *ort_ShapeInferContext_GetInputTypeShape(const OrtShapeInferContext *context,
                                                   size_t index, OrtTensorTypeAndShapeInfo **out) {
    REQUIRE(context, out);
    if (index >= context->node->input_count)
        return ort_fail(ORT_INVALID_ARGUMENT, "the node has no input %zu", index);
    *out = context->inputs[index];
    return NULL;
}

OrtStatus *ort_ShapeInferContext_GetAttribute(const OrtShapeInferContext *context, const char *name,
                                              const OrtOpAttr **out) {
    REQUIRE(context, name, out);
    *out = (const OrtOpAttr *)ort_custom_attribute(context->node, name);
    return *out ? NULL : ort_fail(ORT_INVALID_ARGUMENT, "there is no attribute '%.200s'", name);
}

OrtStatus *ort_ShapeInferContext_SetOutputTypeShape(const OrtShapeInferContext *context,
                                                    size_t index,
                                                    const OrtTensorTypeAndShapeInfo *info) {
    REQUIRE(context, info);
    if (index >= context->node->output_count)
        return ort_fail(ORT_INVALID_ARGUMENT, "the node has no output %zu", index);
    const fr_port port = {.kind = FR_TENSOR,
                          .dtype = info->dtype,
                          .rank = (int)info->rank,
                          .dims = info->dims,
                          .dim_names = (const char *const *)info->dim_names};
    ort_ReleaseTensorTypeAndShapeInfo(context->outputs[index]);
    context->outputs[index] = NULL;
    return ort_tensor_info_create(&port, &context->outputs[index]);
}
