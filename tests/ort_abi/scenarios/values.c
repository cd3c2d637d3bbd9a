/* Tensors, strings, sequences and maps, with no session. */
#include "scenario.h"

void try_tensors(void) {
    for (int type = FLOAT; type <= ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E8M0; type++) {
        if (type == STRING || type == ONNX_TENSOR_ELEMENT_DATA_TYPE_COMPLEX64 ||
            type == ONNX_TENSOR_ELEMENT_DATA_TYPE_COMPLEX128)
            continue;
        OrtValue *tensor = make_tensor(type, (char[40]){1, 0, 1}, DIMS(5));
        show_last("each type", &tensor);
    }
    float data[] = {1, 2, 3, 4, 5, 6};
    OrtValue *tensor, *copy;
    void *element;
    OK(CreateTensorWithDataAsOrtValue(host, data, sizeof data, DIMS(2, 3), FLOAT, &tensor));
    OK(TensorAt(tensor, DIMS(1, 1), &element));
    printf("element: %d\n", (int)((float *)element - data));
    const OrtMemoryInfo *memory;
    OK(GetTensorMemoryInfo(tensor, &memory));
    show_memory("wrapped", memory);
    OrtTypeInfo *info;
    OK(GetTypeInfo(tensor, &info));
    show_type(info);
    api->ReleaseTypeInfo(info);
    ONNXTensorElementDataType type;
    const int64_t *dims;
    size_t rank;
    int is_sparse;
    OK(GetTensorElementTypeAndShapeDataReference(tensor, &type, &dims, &rank));
    OK(IsSparseTensor(tensor, &is_sparse));
    printf("\nin place: %d %zu %" PRId64 " %d\n", (int)type, rank, dims[1], is_sparse);
    api->ReleaseValue(tensor);

    tensor = make_tensor(FLOAT, data, DIMS(1));
    copy = make_tensor(FLOAT, (float[]){0}, DIMS(1));
    TRY("copy", CopyTensors(env, (const OrtValue *[]){tensor}, &copy, NULL, 1));
    show_last("copied", &copy);
    api->ReleaseValue(tensor);

    OK(CreateTensorWithDataAsOrtValue(host, data, sizeof data, NULL, 0, FLOAT, &tensor));
    show_last("scalar", &tensor);
    OK(CreateTensorWithDataAsOrtValue(host, NULL, 0, DIMS(0, 3), FLOAT, &tensor));
    show_last("empty", &tensor);

    counting_allocator counter = make_counting_allocator();
    OK(CreateTensorAsOrtValue(&counter.methods, DIMS(4), FLOAT, &tensor));
    void *block = counter.methods.Alloc(&counter.methods, 8);
    OK(CreateTensorWithDataAndDeleterAsOrtValue(&counter.methods, block, 8, DIMS(2), FLOAT, &copy));
    printf("client's blocks: %d\n", counter.live_count);
    api->ReleaseValue(tensor);
    api->ReleaseValue(copy);
    printf("client's blocks at the end: %d\n", counter.live_count);
}

void try_bad_tensors(void) {
    float data[6] = {0};
    OrtValue *tensor;
    TRY("short buffer", CreateTensorWithDataAsOrtValue(host, data, 23, DIMS(6), FLOAT, &tensor));
    TRY("short packed buffer",
        CreateTensorWithDataAsOrtValue(host, data, 2, DIMS(5), INT4, &tensor));
    TRY("negative size", CreateTensorWithDataAsOrtValue(host, data, 24, DIMS(-1), FLOAT, &tensor));
    TRY("negative new size", CreateTensorAsOrtValue(allocator, DIMS(2, -1), FLOAT, &tensor));
    TRY("overflow",
        CreateTensorWithDataAsOrtValue(host, data, 24, DIMS(1LL << 40, 1LL << 40), FLOAT, &tensor));
    TRY("new overflow", CreateTensorAsOrtValue(allocator, DIMS(1LL << 62, 2), FLOAT, &tensor));
    TRY("no type", CreateTensorAsOrtValue(allocator, DIMS(1), 0, &tensor));
    TRY("unknown type", CreateTensorWithDataAsOrtValue(host, data, 24, DIMS(1), 99, &tensor));

    tensor = make_tensor(FLOAT, data, DIMS(2, 3));
    void *element;
    size_t size;
    OrtValue *item, *sequence, *strings = make_strings(NAMES("a"));
    TRY("past the end", TensorAt(tensor, DIMS(2, 0), &element));
    TRY("before the start", TensorAt(tensor, DIMS(0, -1), &element));
    TRY("too few axes", TensorAt(tensor, DIMS(1), &element));
    TRY("element of strings", TensorAt(strings, DIMS(0), &element));
    TRY("bytes of strings", GetTensorSizeInBytes(strings, &size));
    TRY("numbers filled as strings", FillStringTensorElement(tensor, "a", 0));
    TRY("numbers measured as strings", GetStringTensorDataLength(tensor, &size));
    TRY("count of a tensor", GetValueCount(tensor, &size));
    TRY("item of a tensor", GetValue(tensor, 0, allocator, &item));

    OK(CreateValue(VALUES(tensor), ONNX_TYPE_SEQUENCE, &sequence));
    OrtTensorTypeAndShapeInfo *info;
    const OrtMemoryInfo *memory;
    TRY("data of a sequence", GetTensorMutableData(sequence, &element));
    TRY("shape of a sequence", GetTensorTypeAndShape(sequence, &info));
    TRY("bytes of a sequence", GetTensorSizeInBytes(sequence, &size));
    TRY("memory of a sequence", GetTensorMemoryInfo(sequence, &memory));
    TRY("strings of a sequence", GetStringTensorDataLength(sequence, &size));
    TRY("element of a sequence", TensorAt(sequence, DIMS(0), &element));
    TRY("string of a sequence", GetStringTensorElementLength(sequence, 0, &size));
    TRY("sequence filled", FillStringTensor(sequence, NAMES("a")));
    TRY("bytes of NULL", GetTensorSizeInBytes(NULL, &size));
    api->ReleaseValue(sequence);
    api->ReleaseValue(strings);
    api->ReleaseValue(tensor);
}

void try_strings(void) {
    OrtValue *tensor;
    OK(CreateTensorAsOrtValue(allocator, DIMS(3), STRING, &tensor));
    show_value("new", tensor);
    OK(FillStringTensor(tensor, NAMES("one", "", "three")));
    OK(FillStringTensorElement(tensor, "first", 0));
    char *room, text[32] = {0};
    OK(GetResizedStringTensorElementBuffer(tensor, 2, 4, &room));
    memset(room, 'z', 4);
    size_t size, offsets[3];
    OK(GetStringTensorDataLength(tensor, &size));
    OK(GetStringTensorContent(tensor, text, size, offsets, 3));
    printf("content: %zu %s %zu %zu %zu\n", size, text, offsets[0], offsets[1], offsets[2]);

    TRY("too few texts", FillStringTensor(tensor, NAMES("a")));
    TRY("fill past the end", FillStringTensorElement(tensor, "a", 3));
    TRY("resize past the end", GetResizedStringTensorElementBuffer(tensor, 3, 1, &room));
    TRY("measure past the end", GetStringTensorElementLength(tensor, 3, &size));
    TRY("read past the end", GetStringTensorElement(tensor, sizeof text, 3, text));
    TRY("short buffer for one", GetStringTensorElement(tensor, 4, 0, text));
    TRY("short buffer for all", GetStringTensorContent(tensor, text, 8, offsets, 3));
    TRY("too few offsets", GetStringTensorContent(tensor, text, sizeof text, offsets, 2));
    show_last("at the end", &tensor);
}

void try_sequences(void) {
    float data[] = {1, 2};
    OrtValue *wrapped, *sequence, *other;
    OrtValue *owned = make_tensor(FLOAT, (float[]){3, 4, 5}, DIMS(3, 1));
    OrtValue *strings = make_strings(NAMES("a", "bc"));
    OK(CreateTensorWithDataAsOrtValue(host, data, sizeof data, DIMS(2), FLOAT, &wrapped));
    OK(CreateValue(VALUES(wrapped, owned), ONNX_TYPE_SEQUENCE, &sequence));
    TRY("mixed types", CreateValue(VALUES(owned, strings), ONNX_TYPE_SEQUENCE, &other));
    TRY("mixed kinds", CreateValue(VALUES(owned, sequence), ONNX_TYPE_SEQUENCE, &other));
    TRY("nested", CreateValue(VALUES(sequence), ONNX_TYPE_SEQUENCE, &other));
    TRY("no items", CreateValue((const OrtValue *[]){owned}, 0, ONNX_TYPE_SEQUENCE, &other));
    TRY("no container", CreateValue(VALUES(owned), ONNX_TYPE_TENSOR, &other));
    TRY("past the end", GetValue(sequence, 2, allocator, &other));
    TRY("before the start", GetValue(sequence, -1, allocator, &other));
    OK(GetValue(sequence, 0, allocator, &other));
    api->ReleaseValue(wrapped);
    api->ReleaseValue(owned);
    data[0] = 9;
    OrtTypeInfo *info;
    OK(GetTypeInfo(sequence, &info));
    show_type(info);
    api->ReleaseTypeInfo(info);
    show_last("\nshares with its items", &sequence);
    show_last("gives out copies", &other);

    OK(CreateValue(VALUES(strings, strings), ONNX_TYPE_SEQUENCE, &sequence));
    api->ReleaseValue(strings);
    show_last("of strings", &sequence);
}

void try_maps(void) {
    int64_t numbers[] = {5, -1, 5, 2};
    OrtValue *keys, *map, *other;
    OK(CreateTensorWithDataAsOrtValue(host, numbers, sizeof numbers, DIMS(4), INT64, &keys));
    OrtValue *texts = make_strings(NAMES("b", "ab", "", "a"));
    OrtValue *floats = make_tensor(FLOAT, (float[]){1, 2, 3, 4}, DIMS(4));
    OrtValue *matrix = make_tensor(FLOAT, (float[]){1, 2, 3, 4}, DIMS(2, 2));
    OrtValue *few = make_tensor(FLOAT, (float[]){1}, DIMS(1));
    OrtValue *small = make_tensor(INT32, (int32_t[]){1, 2, 3, 4}, DIMS(4));
    TRY("one part", CreateValue(VALUES(keys), ONNX_TYPE_MAP, &map));
    TRY("float keys", CreateValue(VALUES(floats, floats), ONNX_TYPE_MAP, &map));
    TRY("int32 values", CreateValue(VALUES(keys, small), ONNX_TYPE_MAP, &map));
    TRY("a matrix", CreateValue(VALUES(keys, matrix), ONNX_TYPE_MAP, &map));
    TRY("unequal lengths", CreateValue(VALUES(keys, few), ONNX_TYPE_MAP, &map));

    OK(CreateValue(VALUES(keys, texts), ONNX_TYPE_MAP, &map));
    numbers[0] = 7;
    TRY("third part", GetValue(map, 2, allocator, &other));
    show_last("by number", &map);
    OK(CreateValue(VALUES(texts, floats), ONNX_TYPE_MAP, &map));
    OrtValue *const parts[] = {keys, texts, floats, matrix, few, small};
    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++)
        api->ReleaseValue(parts[i]);
    OK(CreateValue(VALUES(map, map), ONNX_TYPE_SEQUENCE, &other));
    show_last("by text", &map);
    OrtTypeInfo *info;
    OK(GetTypeInfo(other, &info));
    show_type(info);
    api->ReleaseTypeInfo(info);
    show_last("\nin a sequence", &other);
}
