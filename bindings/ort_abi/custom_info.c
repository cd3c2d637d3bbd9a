/* What a kernel may ask about its node, and its logger. */
#include "custom.h"
#include "type_info.h"

/* ---- The node ---- */

/* A copy could not outlive the session either, so the original serves. */
OrtStatus *ort_CopyKernelInfo(const OrtKernelInfo *info, OrtKernelInfo **out) {
    REQUIRE(info, out);
    *out = (OrtKernelInfo *)info;
    return NULL;
}

void ort_ReleaseKernelInfo(OrtKernelInfo *info) {
    (void)info;
}

OrtStatus *ort_KernelInfo_GetNodeName(const OrtKernelInfo *info, char *buffer, size_t *size) {
    REQUIRE(info, size);
    return ort_write_text(info->node->name, buffer, size);
}

OrtStatus *ort_KernelInfo_GetOperatorDomain(const OrtKernelInfo *info, char *buffer, size_t *size) {
    REQUIRE(info, size);
    return ort_write_text(info->node->domain, buffer, size);
}

OrtStatus *ort_KernelInfo_GetOperatorType(const OrtKernelInfo *info, char *buffer, size_t *size) {
    REQUIRE(info, size);
    return ort_write_text(info->node->operator_name, buffer, size);
}

OrtStatus *ort_KernelInfo_GetOperatorSinceVersion(const OrtKernelInfo *info, int *out) {
    REQUIRE(info, out);
    *out = ort_custom_since_opset(info->op);
    return NULL;
}

OrtStatus *ort_KernelInfo_GetConfigEntries(const OrtKernelInfo *info, OrtKeyValuePairs **out) {
    REQUIRE(info, out);
    return ort_pairs_give(info->config, out);
}

OrtStatus *ort_KernelInfoGetAllocator(const OrtKernelInfo *info, OrtMemType type,
                                      OrtAllocator **out) {
    (void)type;
    REQUIRE(info, out);
    return ort_GetAllocatorWithDefaultOptions(out);
}

/* ---- Its inputs and outputs ---- */

OrtStatus *ort_KernelInfo_GetInputCount(const OrtKernelInfo *info, size_t *out) {
    REQUIRE(info, out);
    *out = info->node->input_count;
    return NULL;
}

OrtStatus *ort_KernelInfo_GetOutputCount(const OrtKernelInfo *info, size_t *out) {
    REQUIRE(info, out);
    *out = info->node->output_count;
    return NULL;
}

static OrtStatus *check_index(const char *noun, size_t index, size_t count) {
    return index < count ? NULL
                         : ort_fail(ORT_INVALID_ARGUMENT, "the node has no %s %zu", noun, index);
}

OrtStatus *ort_KernelInfo_GetInputName(const OrtKernelInfo *info, size_t index, char *buffer,
                                       size_t *size) {
    REQUIRE(info, size);
    TRY(check_index("input", index, info->node->input_count));
    const fr_custom_operand *input = info->node->inputs[index];
    return ort_write_text(input ? input->name : "", buffer, size);
}

OrtStatus *ort_KernelInfo_GetOutputName(const OrtKernelInfo *info, size_t index, char *buffer,
                                        size_t *size) {
    REQUIRE(info, size);
    TRY(check_index("output", index, info->node->output_count));
    const fr_custom_operand *output = info->node->outputs[index];
    return ort_write_text(output ? output->name : "", buffer, size);
}

static OrtStatus *give_type(const fr_custom_operand *operand, ort_parameter parameter,
                            OrtTypeInfo **out) {
    if (!operand)
        return ort_fail((OrtErrorCode)FR_INVALID_GRAPH, "what a node omits has no type");
    ort_operand_port described;
    ort_operand_port_init(&described, operand);
    if (!operand->dtype)
        described.port.dtype = parameter.dtype ? parameter.dtype : operand->declared_dtype;
    return ort_type_info_create(&described.port, out);
}

OrtStatus *ort_KernelInfo_GetInputTypeInfo(const OrtKernelInfo *info, size_t index,
                                           OrtTypeInfo **out) {
    REQUIRE(info, out);
    TRY(check_index("input", index, info->node->input_count));
    return give_type(info->node->inputs[index], ort_custom_input(info->op, index), out);
}

OrtStatus *ort_KernelInfo_GetOutputTypeInfo(const OrtKernelInfo *info, size_t index,
                                            OrtTypeInfo **out) {
    REQUIRE(info, out);
    TRY(check_index("output", index, info->node->output_count));
    return give_type(info->node->outputs[index], ort_custom_output(info->op, index), out);
}

OrtStatus *ort_KernelInfoGetConstantInput_tensor(const OrtKernelInfo *info, size_t index,
                                                 int *is_constant, const OrtValue **out) {
    REQUIRE(info, is_constant, out);
    *out = index < info->node->input_count ? info->constants[index] : NULL;
    *is_constant = *out != NULL;
    return NULL;
}

/* ---- Logging ---- */

OrtStatus *ort_KernelInfo_GetLogger(const OrtKernelInfo *info, const OrtLogger **out) {
    REQUIRE(info, out);
    *out = (const OrtLogger *)info->node;
    return NULL;
}

OrtStatus *ort_Logger_GetLoggingSeverityLevel(const OrtLogger *logger, OrtLoggingLevel *out) {
    REQUIRE(logger, out);
    *out = (OrtLoggingLevel)((const fr_custom_node *)logger)->least_severity;
    return NULL;
}

/* The message is given its node, in place of a position in the source. */
OrtStatus *ort_Logger_LogMessage(const OrtLogger *logger, OrtLoggingLevel severity,
                                 const char *message, const char *file, int line,
                                 const char *function) {
    (void)file, (void)line, (void)function;
    REQUIRE(logger, message);
    fr_custom_log((const fr_custom_node *)logger, (fr_severity)severity, message);
    return NULL;
}
