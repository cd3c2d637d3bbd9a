// test.Probe gives a line for each call that it makes, so that two runtimes can be compared.
#include <cstring>

#include "common.h"

static std::vector<std::string> lines, shape_lines;

// Where the calls below put their results. Both are shown, and cleared, after each.
static union {
    char text[64];
    float floats[16];
    int64_t ints[8];
    int number;
} out;
static size_t size;

static void note(const std::string &label, OrtStatus *status) {
    std::string line = label + ": status " + std::to_string(status ? api->GetErrorCode(status) : 0);
    api->ReleaseStatus(status);
    size_t used = sizeof out.text;
    while (used && out.text[used - 1] == '~')
        used--;
    line += ", size " + std::to_string(size) + ", bytes";
    for (size_t i = 0; i < used; i++)
        line += " " + std::to_string(int(out.text[i]));
    lines.push_back(line);
}

#define NOTE(label, room, call)                                                                    \
    (size = (room), memset(&out, '~', sizeof out), note(std::string(label) + " " #call, api->call))

static void note_tensor(const std::string &label, const OrtValue *value) {
    const void *data;
    OK(GetTensorData(value, &data));
    OK(GetTensorSizeInBytes(value, &size));
    memset(&out, '~', sizeof out);
    memcpy(&out, data, size);
    note(label, nullptr);
}

static void note_type(std::string label, const OrtTensorTypeAndShapeInfo *info) {
    ONNXTensorElementDataType type;
    OK(GetTensorElementType(info, &type));
    label += ": type " + std::to_string(type) + ", shape";
    for (const int64_t dim : shape_of(info))
        label += " " + std::to_string(dim);
    lines.push_back(label);
}

static const char *const attribute_names[] = {"f", "i", "s", "fs", "is", "ss", "t", "absent"};

OrtStatus *probe_shapes(const OrtCustomOp *, OrtShapeInferContext *context) {
    lines.clear();
    NOTE("", 0, ShapeInferContext_GetInputCount(context, &size));
    OrtTensorTypeAndShapeInfo *info;
    OK(ShapeInferContext_GetInputTypeShape(context, 0, &info));
    note_type("inferred input", info);
    for (const char *name : attribute_names) {
        const OrtOpAttr *attribute = nullptr;
        NOTE(name, 0, ShapeInferContext_GetAttribute(context, name, &attribute));
        if (!attribute)
            continue;
        const char *own_name;
        OrtOpAttrType type;
        OK(OpAttr_GetName(attribute, &own_name));
        OK(OpAttr_GetType(attribute, &type));
        lines.push_back(own_name + (" has type " + std::to_string(type)));
        NOTE(name, 0, ReadOpAttr(attribute, type, nullptr, 0, &size));
        NOTE(name, 0, ReadOpAttr(attribute, type, &out, sizeof out, &size));
        OrtValue *tensor = nullptr;
        NOTE(name, 0, OpAttr_GetTensorAttributeAsOrtValue(attribute, &tensor));
        if (tensor)
            note_tensor(name, tensor);
        api->ReleaseValue(tensor);
    }
    shape_lines = lines;
    const int64_t any_size = -1;
    OK(CreateTensorTypeAndShapeInfo(&info));
    OK(SetTensorElementType(info, STRING));
    OK(SetDimensions(info, &any_size, 1));
    const char *name = "lines";
    OK(SetSymbolicDimensions(info, &name, 1));
    OK(ShapeInferContext_SetOutputTypeShape(context, 0, info));
    api->ReleaseTensorTypeAndShapeInfo(info);
    return nullptr;
}

static void probe_attribute(const OrtKernelInfo *info, const char *name, OrtAllocator *allocator) {
    NOTE(name, 0, KernelInfoGetAttribute_float(info, name, out.floats));
    NOTE(name, 0, KernelInfoGetAttribute_int64(info, name, out.ints));
    NOTE(name, 0, KernelInfoGetAttribute_string(info, name, nullptr, &size));
    NOTE(name, 0, KernelInfoGetAttributeArray_float(info, name, nullptr, &size));
    for (const size_t room : {1, 8}) {
        NOTE(name, room, KernelInfoGetAttribute_string(info, name, out.text, &size));
        NOTE(name, room, KernelInfoGetAttributeArray_float(info, name, out.floats, &size));
        NOTE(name, room, KernelInfoGetAttributeArray_int64(info, name, out.ints, &size));
    }
    char **texts = nullptr;
    NOTE(name, 0, KernelInfoGetAttributeArray_string(info, name, allocator, nullptr, &size));
    NOTE(name, 0, KernelInfoGetAttributeArray_string(info, name, allocator, &texts, &size));
    for (size_t i = 0; texts && i < size; i++) {
        lines.push_back(texts[i]);
        OK(AllocatorFree(allocator, texts[i]));
    }
    OK(AllocatorFree(allocator, texts));
    OrtValue *tensor = nullptr;
    NOTE(name, 0, KernelInfoGetAttribute_tensor(info, name, allocator, &tensor));
    if (tensor)
        note_tensor(name, tensor);
    api->ReleaseValue(tensor);
}

static void probe_operand(const OrtKernelInfo *info, size_t index) {
    const std::string at = std::to_string(index);
    NOTE(at, 64, KernelInfo_GetInputName(info, index, out.text, &size));
    NOTE(at, 64, KernelInfo_GetOutputName(info, index, out.text, &size));
    OrtTypeInfo *types[2] = {};
    NOTE(at, 0, KernelInfo_GetInputTypeInfo(info, index, &types[0]));
    NOTE(at, 0, KernelInfo_GetOutputTypeInfo(info, index, &types[1]));
    for (OrtTypeInfo *type : types) {
        const OrtTensorTypeAndShapeInfo *tensor;
        if (!type)
            continue;
        OK(CastTypeInfoToTensorInfo(type, &tensor));
        note_type(at + (type == types[0] ? " input" : " output"), tensor);
        api->ReleaseTypeInfo(type);
    }
    const OrtValue *constant;
    NOTE(at, 0, KernelInfoGetConstantInput_tensor(info, index, &out.number, &constant));
    if (out.number == 1)
        note_tensor(at, constant);
}

static void probe_node(const OrtKernelInfo *info) {
    NOTE("", 64, KernelInfo_GetNodeName(info, out.text, &size));
    NOTE("", 2, KernelInfo_GetNodeName(info, out.text, &size));
    NOTE("", 64, KernelInfo_GetOperatorDomain(info, out.text, &size));
    NOTE("", 64, KernelInfo_GetOperatorType(info, out.text, &size));
    NOTE("", 0, KernelInfo_GetOperatorSinceVersion(info, &out.number));
    NOTE("", 0, KernelInfo_GetInputCount(info, &size));
    NOTE("", 0, KernelInfo_GetOutputCount(info, &size));
    for (size_t index = 0; index < 4; index++)
        probe_operand(info, index);

    OrtKeyValuePairs *config;
    OK(KernelInfo_GetConfigEntries(info, &config));
    lines.push_back(api->GetKeyValue(config, "test.key"));
    api->ReleaseKeyValuePairs(config);

    const OrtLogger *logger;
    OK(KernelInfo_GetLogger(info, &logger));
    NOTE("", 0, Logger_GetLoggingSeverityLevel(logger, (OrtLoggingLevel *)&out.number));
}

static void probe_context(OrtKernelContext *context) {
    NOTE("", 0, KernelContext_GetInputCount(context, &size));
    NOTE("", 0, KernelContext_GetOutputCount(context, &size));
    void **address = reinterpret_cast<void **>(&out);
    NOTE("", 0, KernelContext_GetInput(context, 9, (const OrtValue **)address));
    NOTE("", 0, KernelContext_GetOutput(context, 9, nullptr, 0, (OrtValue **)address));
    NOTE("", 0, KernelContext_GetPreallocatedOutput(context, 0, (OrtValue **)address));
    NOTE("", 0, KernelContext_GetGPUComputeStream(context, address));
    NOTE("", 0, KernelContext_GetSyncStream(context, (OrtSyncStream **)address));
    NOTE("", 0, KernelContext_GetResource(context, 1, 0, address));

    OrtMemoryInfo *host;
    OrtAllocator *allocator;
    void *scratch;
    OK(CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &host));
    OK(KernelContext_GetAllocator(context, host, &allocator));
    OK(KernelContext_GetScratchBuffer(context, host, 100, &scratch));
    OK(AllocatorFree(allocator, memset(scratch, 1, 100)));
    api->ReleaseAllocator(allocator);
    api->ReleaseMemoryInfo(host);

    const OrtLogger *logger;
    OK(KernelContext_GetLogger(context, &logger));
    OK(Logger_LogMessage(logger, ORT_LOGGING_LEVEL_ERROR, "worth saying", __FILE__, 1, __func__));
    OK(Logger_LogMessage(logger, ORT_LOGGING_LEVEL_INFO, "too slight", __FILE__, 1, __func__));
}

OrtStatus *probe(Kernel &kernel, OrtKernelContext *context) {
    lines = shape_lines;
    OrtAllocator *allocator;
    OK(KernelInfoGetAllocator(kernel.info, OrtMemTypeDefault, &allocator));
    for (const char *name : attribute_names)
        probe_attribute(kernel.info, name, allocator);
    api->ReleaseAllocator(allocator);
    probe_node(kernel.info);
    probe_context(context);
    write_strings(context, lines);
    return nullptr;
}
