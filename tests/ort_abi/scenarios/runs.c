/* Running: at once, through a binding, and with a callback. */
#include <semaphore.h>

#include "scenario.h"

static const char *const X[] = {"x"}, *const Y[] = {"y"};

static OrtValue *make_rows(int64_t count) {
    return make_tensor(FLOAT, (float[]){1, 2, 3, 4, 5, 6}, DIMS(count, 3));
}

void try_runs(void) {
    OrtSession *session = make_session("affine.onnx", NULL);
    OrtValue *x = make_rows(2), *bias = make_tensor(FLOAT, (float[]){9, 9, 9}, DIMS(3));
    OrtValue *outputs[2] = {NULL, NULL};
    OK(Run(session, NULL, X, VALUES(x), NAMES("shape", "y"), outputs));
    const OrtMemoryInfo *memory;
    OK(GetTensorMemoryInfo(outputs[1], &memory));
    show_memory("output", memory);
    show_last("shape", &outputs[0]);
    show_value("y", outputs[1]);
    const OrtValue *given = outputs[1];
    OK(Run(session, NULL, (const char *[]){"bias", "x"}, VALUES(bias, x), NAMES("shape", "y"),
           outputs));
    printf("the same value: %d\n", outputs[1] == given);
    show_last("made", &outputs[0]);
    show_last("given", &outputs[1]);

    /* Go's byte slices, for one, may lie anywhere. */
    _Alignas(float) char bytes[1 + 24] = {0};
    OrtValue *odd_input, *odd_output;
    OK(CreateTensorWithDataAsOrtValue(host, bytes + 1, 12, DIMS(1, 3), FLOAT, &odd_input));
    OK(CreateTensorWithDataAsOrtValue(host, bytes + 13, 12, DIMS(1, 3), FLOAT, &odd_output));
    memcpy(bytes + 1, (float[]){7, 8, 9}, 12);
    OK(Run(session, NULL, X, VALUES(odd_input), Y, 1, &odd_output));
    show_last("not aligned", &odd_output);
    api->ReleaseValue(odd_input);
    api->ReleaseValue(bias);
    api->ReleaseValue(x);
    api->ReleaseSession(session);

    session = make_session("strings.onnx", NULL);
    x = make_strings(NAMES("a", "", "bc"));
    outputs[1] = make_strings(NAMES("", "", ""));
    OK(Run(session, NULL, X, VALUES(x), Y, 1, &outputs[0]));
    OK(Run(session, NULL, X, VALUES(x), Y, 1, &outputs[1]));
    api->ReleaseValue(x);
    api->ReleaseSession(session);
    OK(FillStringTensorElement(outputs[0], "changed", 1));
    show_last("strings made", &outputs[0]);
    show_last("strings given", &outputs[1]);
}

void try_bad_runs(void) {
    OrtSession *session = make_session("affine.onnx", NULL);
    OrtValue *x = make_rows(2), *y = NULL, *row = make_rows(1);
    OrtValue *integers = make_tensor(INT32, (int32_t[6]){0}, DIMS(2, 3));
    OrtValue *flat = make_tensor(FLOAT, (float[6]){0}, DIMS(6));
    OrtValue *strings = make_strings(NAMES("a"));
    TRY("unknown input", Run(session, NULL, Y, VALUES(x), Y, 1, &y));
    TRY("unknown output", Run(session, NULL, X, VALUES(x), NAMES("z"), &y));
    TRY("no input", Run(session, NULL, NULL, NULL, 0, Y, 1, &y));
    TRY("no output", Run(session, NULL, X, VALUES(x), Y, 0, &y));
    TRY("empty name", Run(session, NULL, (const char *[]){""}, VALUES(x), Y, 1, &y));
    TRY("NULL input's name", Run(session, NULL, (const char *[]){NULL}, VALUES(x), Y, 1, &y));
    TRY("NULL output's name", Run(session, NULL, X, VALUES(x), NAMES(NULL), &y));
    TRY("NULL input", Run(session, NULL, X, VALUES(NULL), Y, 1, &y));
    TRY("wrong type", Run(session, NULL, X, VALUES(integers), Y, 1, &y));
    TRY("wrong rank", Run(session, NULL, X, VALUES(flat), Y, 1, &y));
    TRY("output of a wrong type", Run(session, NULL, X, VALUES(x), Y, 1, &integers));
    TRY("output of strings", Run(session, NULL, X, VALUES(x), Y, 1, &strings));
    TRY("output of a wrong rank", Run(session, NULL, X, VALUES(x), Y, 1, &flat));
    TRY("output of a wrong size", Run(session, NULL, X, VALUES(x), Y, 1, &row));
    OrtRunOptions *options;
    OK(CreateRunOptions(&options));
    OK(RunOptionsSetTerminate(options));
    TRY("terminated", Run(session, options, X, VALUES(x), Y, 1, &y));
    printf("nothing was made: %d\n", y == NULL);
    OK(RunOptionsUnsetTerminate(options));
    OK(Run(session, options, X, VALUES(x), Y, 1, &y));
    show_last("still usable", &y);
    api->ReleaseRunOptions(options);
    OrtValue *const values[] = {x, row, integers, flat, strings};
    for (size_t i = 0; i < sizeof values / sizeof values[0]; i++)
        api->ReleaseValue(values[i]);
    api->ReleaseSession(session);
}

void try_container_runs(void) {
    OrtSession *session = make_session("containers.onnx", NULL);
    OrtValue *keys = make_strings(NAMES("b", "a")), *inputs[3], *outputs[4] = {NULL};
    inputs[2] = make_tensor(FLOAT, (float[]){1, 2}, DIMS(2));
    OK(CreateValue(VALUES(inputs[2], inputs[2]), ONNX_TYPE_SEQUENCE, &inputs[0]));
    OK(CreateValue(VALUES(keys, inputs[2]), ONNX_TYPE_MAP, &inputs[1]));
    api->ReleaseValue(keys);
    const char *const input_names[] = {"items", "table", "maybe"};
    const char *const output_names[] = {"fewer", "scores", "has", "nothing"};
    for (size_t count = 2; count <= 3; count++) {
        OK(Run(session, NULL, input_names, (const OrtValue *const *)inputs, count, output_names, 4,
               outputs));
        show_value(output_names[0], outputs[0]); /* the next run is given it */
        for (size_t i = 1; i < 4; i++)
            show_last(output_names[i], &outputs[i]);
    }
    api->ReleaseValue(outputs[0]);
    for (size_t i = 0; i < 3; i++)
        api->ReleaseValue(inputs[i]);
    api->ReleaseSession(session);
}

void try_narrow_runs(void) {
    OrtSession *session = make_session("narrow.onnx", NULL);
    uint8_t packed[] = {0x21, 0xf8}, room[] = {0xff, 0xff};
    OrtValue *x, *given, *outputs[2] = {NULL, NULL};
    OK(CreateTensorWithDataAsOrtValue(host, packed, 2, DIMS(4), INT4, &x));
    OK(CreateTensorWithDataAsOrtValue(host, room, 2, DIMS(4), INT4, &given));
    OK(Run(session, NULL, X, VALUES(x), NAMES("wide", "y"), outputs));
    show_last("wide", &outputs[0]);
    show_last("made", &outputs[1]);
    packed[0] = 0x53;
    OK(Run(session, NULL, X, VALUES(x), Y, 1, &given));
    show_last("given", &given);
    api->ReleaseValue(x);
    api->ReleaseSession(session);
}

static void show_bound(const OrtIoBinding *binding) {
    char *names;
    size_t *sizes, count;
    OrtValue **values;
    OK(GetBoundOutputNames(binding, allocator, &names, &sizes, &count));
    OK(GetBoundOutputValues(binding, allocator, &values, &count));
    printf("bound: %zu %d %d %d\n", count, names != NULL, sizes != NULL, values != NULL);
    for (size_t i = 0, offset = 0; names && sizes && values && i < count; offset += sizes[i++]) {
        printf("%.*s", (int)sizes[i], names + offset);
        show_last("", &values[i]);
    }
    allocator->Free(allocator, names);
    allocator->Free(allocator, sizes);
    allocator->Free(allocator, values);
}

void try_bindings(void) {
    OrtSession *session = make_session("affine.onnx", NULL);
    OrtIoBinding *binding;
    OK(CreateIoBinding(session, &binding));
    show_bound(binding);
    float data[] = {1, 2, 3}, room[3];
    OrtValue *x, *y;
    OK(CreateTensorWithDataAsOrtValue(host, data, sizeof data, DIMS(1, 3), FLOAT, &x));
    OK(CreateTensorWithDataAsOrtValue(host, room, sizeof room, DIMS(1, 3), FLOAT, &y));
    OK(BindInput(binding, "x", x));
    TRY("no output", RunWithBinding(session, NULL, binding));
    OK(BindOutputToDevice(binding, "y", host));
    OK(BindOutputToDevice(binding, "shape", host));
    OK(RunWithBinding(session, NULL, binding));
    show_bound(binding);

    OK(BindOutput(binding, "y", y));
    api->ReleaseValue(x);
    api->ReleaseValue(y);
    data[0] = 10;
    OK(SynchronizeBoundInputs(binding));
    OK(RunWithBinding(session, NULL, binding));
    OK(SynchronizeBoundOutputs(binding));
    printf("in the caller's memory: %g\n", room[0]);
    show_bound(binding);

    api->ClearBoundOutputs(binding);
    OK(BindOutputToDevice(binding, "z", host));
    TRY("unknown output", RunWithBinding(session, NULL, binding));
    api->ClearBoundOutputs(binding);
    api->ClearBoundInputs(binding);
    OK(BindOutputToDevice(binding, "y", host));
    TRY("no input", RunWithBinding(session, NULL, binding));
    x = make_rows(1);
    TRY("unknown input", BindInput(binding, "z", x));
    api->ReleaseValue(x);
    api->ReleaseIoBinding(binding);
    api->ReleaseSession(session);
}

typedef struct outcome {
    sem_t *finished;
    OrtValue *y;
    size_t count;
    OrtStatus *status;
} outcome;

static void finish(void *user_data, OrtValue **outputs, size_t count, OrtStatus *status) {
    outcome *result = user_data;
    result->count = outputs == &result->y ? count : SIZE_MAX;
    result->status = status;
    sem_post(result->finished);
}

void try_async_runs(void) {
    enum { RUN_COUNT = 40 };
    static sem_t finished;
    sem_init(&finished, 0, 0);
    OrtSession *session = make_session("affine.onnx", NULL);
    OrtValue *inputs[RUN_COUNT];
    outcome results[RUN_COUNT];
    for (int i = 0; i < RUN_COUNT; i++) {
        inputs[i] = make_tensor(FLOAT, (float[]){(float)i, 0, 0}, DIMS(1, i == 3 ? 2 : 3));
        results[i] = (outcome){.finished = &finished};
        OK(RunAsync(session, NULL, X, (const OrtValue *const *)&inputs[i], 1, Y, 1, &results[i].y,
                    finish, &results[i]));
    }
    for (int i = 0; i < RUN_COUNT; i++)
        sem_wait(&finished);
    for (int i = 0; i < RUN_COUNT; i++) {
        printf("%zu outputs, ", results[i].count);
        show_status("run", results[i].status);
        if (results[i].count)
            show_last("y", &results[i].y);
        api->ReleaseValue(inputs[i]);
    }
    api->ReleaseSession(session);
}

void try_adapters(void) {
    OrtLoraAdapter *adapter;
    TRY("absent", CreateLoraAdapter("absent.onnx_adapter", NULL, &adapter));
    TRY("a model", CreateLoraAdapter("affine.onnx", NULL, &adapter));
    TRY("cut short", CreateLoraAdapterFromArray("\x0c\0\0\0TORT\0\0\0\0", 12, NULL, &adapter));
    OK(CreateLoraAdapter("bias.onnx_adapter", NULL, &adapter));
    OrtRunOptions *options;
    OK(CreateRunOptions(&options));
    OK(RunOptionsAddActiveLoraAdapter(options, adapter));
    OrtSession *session = make_session("affine.onnx", NULL);
    OrtValue *x = make_rows(1), *y = NULL;
    OK(Run(session, options, X, VALUES(x), Y, 1, &y));
    show_last("adapted", &y);
    OK(Run(session, NULL, X, VALUES(x), Y, 1, &y));
    show_last("plain", &y);
    api->ReleaseValue(x);
    api->ReleaseSession(session);
    api->ReleaseRunOptions(options);
    api->ReleaseLoraAdapter(adapter);
}
