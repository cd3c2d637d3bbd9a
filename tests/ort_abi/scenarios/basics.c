/* Statuses, memory, lists of pairs and descriptions of shapes. */
#include "scenario.h"

void try_statuses(void) {
    OrtStatus *status = api->CreateStatus(ORT_NOT_FOUND, "100% gone");
    printf("made: %d %s\n", (int)api->GetErrorCode(status), api->GetErrorMessage(status));
    api->ReleaseStatus(status);
    TRY("telemetry", DisableTelemetryEvents(env));
    TRY("projection", SetLanguageProjection(env, ORT_PROJECTION_C));
    printf("training: %d\n", api->GetTrainingApi(ORT_API_VERSION) != NULL);
}

void try_memory(void) {
    const char *const names[] = {"Cpu", "Cuda", "CudaPinned"};
    for (size_t i = 0; i < 3; i++) {
        OrtMemoryInfo *memory;
        OrtAllocatorType type;
        int difference;
        OK(CreateMemoryInfo(names[i], OrtDeviceAllocator, (int)i, OrtMemTypeDefault, &memory));
        show_memory(names[i], memory);
        OK(MemoryInfoGetType(memory, &type));
        OK(CompareMemoryInfo(memory, host, &difference));
        printf("%s beside the host: %d %d\n", names[i], (int)type, difference);
        api->ReleaseMemoryInfo(memory);
    }
    OrtMemoryInfo *memory;
    TRY("unknown name", CreateMemoryInfo("Tape", OrtDeviceAllocator, 0, 0, &memory));
    OK(CreateMemoryInfo_V2("Mine", OrtMemoryInfoDeviceType_NPU, 7, 2, 0, 0, 0, &memory));
    show_memory("described", memory);
    api->ReleaseMemoryInfo(memory);

    const OrtMemoryInfo *own;
    void *block;
    OK(AllocatorGetInfo(allocator, &own));
    show_memory("default allocator", own);
    OK(AllocatorAlloc(allocator, 100, &block));
    printf("alignment: %d\n", (int)((uintptr_t)memset(block, 1, 100) % 64));
    OK(AllocatorFree(allocator, block));
    TRY("nothing", AllocatorAlloc(allocator, 0, &block));
    OK(AllocatorFree(allocator, block));

    OrtSession *session = make_session("affine.onnx", NULL);
    OrtAllocator *made;
    OK(CreateAllocator(session, host, &made));
    show_memory("session's allocator", made->Info(made));
    made->Free(made, memset(made->Alloc(made, 10), 1, 10));
    api->ReleaseAllocator(made);
    OK(CreateMemoryInfo("Cuda", OrtDeviceAllocator, 0, OrtMemTypeDefault, &memory));
    TRY("allocator of an unused device", CreateAllocator(session, memory, &made));
    OK(GetSharedAllocator(env, memory, &made));
    printf("shared on the device: %d\n", made != NULL);
    OK(GetSharedAllocator(env, host, &made));
    printf("shared on the host: %d\n", made != NULL);
    api->ReleaseMemoryInfo(memory);
    api->ReleaseSession(session);

    OrtArenaCfg *config;
    OK(CreateArenaCfgV2((const char *[]){"max_mem"}, (size_t[]){1 << 20}, 1, &config));
    OK(CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    TRY("register", CreateAndRegisterAllocator(env, memory, config));
    TRY("unregister", UnregisterAllocator(env, memory));
    api->ReleaseMemoryInfo(memory);
    api->ReleaseArenaCfg(config);
}

void try_pairs(void) {
    OrtKeyValuePairs *pairs;
    api->CreateKeyValuePairs(&pairs);
    const char *const added[][2] = {{"a", "1"}, {"b", "2"}, {"c", ""},  {"a", "3"}, {"", "4"},
                                    {"d", "5"}, {"e", "6"}, {"f", "7"}, {"g", NULL}};
    for (size_t i = 0; i < sizeof added / sizeof added[0]; i++)
        api->AddKeyValuePair(pairs, added[i][0], added[i][1]);
    api->RemoveKeyValuePair(pairs, "b");
    api->RemoveKeyValuePair(pairs, "absent");
    api->AddKeyValuePair(pairs, "h", "8");
    const char *const *keys, *const *values;
    size_t count;
    api->GetKeyValuePairs(pairs, &keys, &values, &count);
    for (size_t i = 0; i < count; i++)
        printf("%s: '%s' '%s'\n", keys[i], values[i], api->GetKeyValue(pairs, keys[i]));
    printf("removed: %d\n", api->GetKeyValue(pairs, "b") == NULL);
    api->ReleaseKeyValuePairs(pairs);
}

static void show_info(const char *label, const OrtTensorTypeAndShapeInfo *info) {
    ONNXTensorElementDataType type;
    size_t rank, count = 9;
    int64_t dims[3] = {9, 9, 9};
    const char *names[3] = {"?", "?", "?"};
    OK(GetTensorElementType(info, &type));
    OK(GetDimensionsCount(info, &rank));
    TRY("count", GetTensorShapeElementCount(info, &count));
    OK(GetDimensions(info, dims, 2));
    OK(GetSymbolicDimensions(info, names, 2));
    printf("%s: type %d, shape %d, rank %zu, count %zu,", label, (int)type,
           api->TensorTypeAndShape_HasShape(info), rank, count);
    for (size_t axis = 0; axis < 3; axis++)
        printf(" %" PRId64 "%s", dims[axis], names[axis]);
    printf("\n");
}

void try_shapes(void) {
    OrtTensorTypeAndShapeInfo *info;
    OK(CreateTensorTypeAndShapeInfo(&info));
    show_info("new", info);
    OK(SetTensorElementType(info, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2));
    OK(SetDimensions(info, DIMS(2, 3, 4)));
    show_info("sized", info);
    OK(SetDimensions(info, DIMS(-1, 3, 4)));
    OK(SetSymbolicDimensions(info, NAMES("batch", "", "")));
    show_info("named", info);
    TRY("below -1", SetDimensions(info, DIMS(-2)));
    OK(SetDimensions(info, DIMS(INT64_MAX, 4, 4)));
    size_t count;
    TRY("too many", GetTensorShapeElementCount(info, &count));
    api->ReleaseTensorTypeAndShapeInfo(info);
}
