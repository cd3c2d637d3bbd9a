/* Usage: scenarios LIBRARY NAME, in the folder of the models. */
#include <dlfcn.h>

#include "scenario.h"

const OrtApi *api;
OrtEnv *env;
OrtAllocator *allocator;
OrtMemoryInfo *host;

void require_success(const char *call, OrtStatus *status) {
    if (!status)
        return;
    fprintf(stderr, "%s: %s\n", call, api->GetErrorMessage(status));
    exit(1);
}

void show_status(const char *label, OrtStatus *status) {
    printf("%s: status %d\n", label, status ? (int)api->GetErrorCode(status) : 0);
    api->ReleaseStatus(status);
}

static void show_shape(const OrtTensorTypeAndShapeInfo *info) {
    ONNXTensorElementDataType type;
    size_t rank;
    int64_t dims[8];
    const char *names[8];
    OK(GetTensorElementType(info, &type));
    OK(GetDimensionsCount(info, &rank));
    OK(GetDimensions(info, dims, rank));
    OK(GetSymbolicDimensions(info, names, rank));
    printf("tensor %d [", (int)type);
    for (size_t axis = 0; axis < rank; axis++)
        printf(" %" PRId64 "%s", dims[axis], names[axis]);
    printf(" ]");
}

void show_type(const OrtTypeInfo *info) {
    const OrtTensorTypeAndShapeInfo *tensor;
    const OrtSequenceTypeInfo *sequence;
    const OrtMapTypeInfo *map;
    const OrtOptionalTypeInfo *optional;
    ONNXType type;
    OK(GetOnnxTypeFromTypeInfo(info, &type));
    OK(CastTypeInfoToTensorInfo(info, &tensor));
    OK(CastTypeInfoToSequenceTypeInfo(info, &sequence));
    OK(CastTypeInfoToMapTypeInfo(info, &map));
    OK(CastTypeInfoToOptionalTypeInfo(info, &optional));
    printf("type %d ", (int)type);
    OrtTypeInfo *inner = NULL;
    if (tensor)
        show_shape(tensor);
    if (sequence)
        OK(GetSequenceElementType(sequence, &inner));
    if (optional)
        OK(GetOptionalContainedTypeInfo(optional, &inner));
    if (map) {
        ONNXTensorElementDataType key;
        OK(GetMapKeyType(map, &key));
        OK(GetMapValueType(map, &inner));
        printf("from %d ", (int)key);
    }
    if (inner) {
        printf("of ");
        show_type(inner);
    }
    api->ReleaseTypeInfo(inner);
}

static void show_elements(const OrtValue *tensor) {
    OrtTensorTypeAndShapeInfo *info;
    ONNXTensorElementDataType type;
    size_t count, size;
    OK(GetTensorTypeAndShape(tensor, &info));
    OK(GetTensorElementType(info, &type));
    OK(GetTensorShapeElementCount(info, &count));
    show_shape(info);
    api->ReleaseTensorTypeAndShapeInfo(info);
    if (type == STRING) {
        for (size_t i = 0; i < count; i++) {
            char text[64];
            OK(GetStringTensorElementLength(tensor, i, &size));
            OK(GetStringTensorElement(tensor, sizeof text, i, text));
            printf(" '%.*s'", (int)size, text);
        }
        return;
    }
    const void *data;
    OK(GetTensorData(tensor, &data));
    OK(GetTensorSizeInBytes(tensor, &size));
    printf(" ");
    for (size_t i = 0; i < size; i++)
        printf("%02x", ((const unsigned char *)data)[i]);
}

static void show_contents(const OrtValue *value) {
    int has_value, is_tensor;
    OK(HasValue(value, &has_value));
    OK(IsTensor(value, &is_tensor));
    if (!has_value) {
        printf("nothing");
    } else if (is_tensor) {
        show_elements(value);
    } else {
        ONNXType type;
        size_t count;
        OK(GetValueType(value, &type));
        OK(GetValueCount(value, &count));
        printf("container %d (", (int)type);
        for (size_t i = 0; i < count; i++) {
            OrtValue *item;
            OK(GetValue(value, (int)i, allocator, &item));
            show_contents(item);
            printf("; ");
            api->ReleaseValue(item);
        }
        printf(")");
    }
}

void show_value(const char *label, const OrtValue *value) {
    printf("%s: ", label);
    show_contents(value);
    printf("\n");
}

void show_last(const char *label, OrtValue **value) {
    show_value(label, *value);
    api->ReleaseValue(*value);
    *value = NULL;
}

void show_memory(const char *label, const OrtMemoryInfo *memory) {
    const char *name;
    int id;
    OrtMemType mem_type;
    OrtMemoryInfoDeviceType device_type;
    OK(MemoryInfoGetName(memory, &name));
    OK(MemoryInfoGetId(memory, &id));
    OK(MemoryInfoGetMemType(memory, &mem_type));
    api->MemoryInfoGetDeviceType(memory, &device_type);
    printf("%s: %s %d, memory %d and %d, device %d by %" PRIu32 "\n", label, name, id,
           (int)mem_type, (int)api->MemoryInfoGetDeviceMemType(memory), (int)device_type,
           api->MemoryInfoGetVendorId(memory));
}

OrtValue *make_tensor(ONNXTensorElementDataType type, const void *data, const int64_t *dims,
                      size_t rank) {
    OrtValue *tensor;
    void *elements;
    size_t size;
    OK(CreateTensorAsOrtValue(allocator, dims, rank, type, &tensor));
    OK(GetTensorMutableData(tensor, &elements));
    OK(GetTensorSizeInBytes(tensor, &size));
    if (size)
        memcpy(elements, data, size);
    return tensor;
}

OrtValue *make_strings(const char *const *texts, size_t count) {
    OrtValue *tensor;
    OK(CreateTensorAsOrtValue(allocator, DIMS((int64_t)count), STRING, &tensor));
    OK(FillStringTensor(tensor, texts, count));
    return tensor;
}

OrtSessionOptions *make_options(void) {
    OrtSessionOptions *options;
    OK(CreateSessionOptions(&options));
    OK(SetIntraOpNumThreads(options, 2));
    return options;
}

OrtSession *make_session(const char *path, const OrtSessionOptions *options) {
    OrtSessionOptions *defaults = make_options();
    OrtSession *session;
    OK(CreateSession(env, path, options ? options : defaults, &session));
    api->ReleaseSessionOptions(defaults);
    return session;
}

static void *counted_alloc(OrtAllocator *self, size_t size) {
    ((counting_allocator *)self)->live_count++;
    return malloc(size);
}

static void counted_free(OrtAllocator *self, void *memory) {
    ((counting_allocator *)self)->live_count--;
    free(memory);
}

static const OrtMemoryInfo *counted_info(const OrtAllocator *self) {
    (void)self;
    return host;
}

counting_allocator make_counting_allocator(void) {
    return (counting_allocator){
        .methods = {ORT_API_VERSION, counted_alloc, counted_free, counted_info, counted_alloc}};
}

int main(int count, char **arguments) {
    void *library = count == 3 ? dlopen(arguments[1], RTLD_NOW) : NULL;
    if (!library)
        return 2;
    const OrtApiBase *(*get_base)(void) = dlsym(library, "OrtGetApiBase");
    api = get_base()->GetApi(ORT_API_VERSION);
    OK(CreateEnv(ORT_LOGGING_LEVEL_FATAL, "scenario", &env));
    OK(GetAllocatorWithDefaultOptions(&allocator));
    OK(CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &host));
#define RUN_IF_NAMED(name)                                                                         \
    if (strcmp(arguments[2], #name) == 0)                                                          \
        try_##name();
    SCENARIOS(RUN_IF_NAMED)
    api->ReleaseMemoryInfo(host);
    api->ReleaseEnv(env);
    return 0;
}
