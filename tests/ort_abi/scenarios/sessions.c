/* Loading models, and what sessions say of them. */
#include "scenario.h"

static void show_weight(const char *label, const char *path, OrtSessionOptions *options) {
    OrtSession *session = NULL;
    TRY(label, CreateSession(env, path, options, &session));
    OrtValue *ones = make_tensor(FLOAT, (float[]){1, 1}, DIMS(2)), *y = NULL;
    if (session) {
        OK(Run(session, NULL, (const char *[]){"x"}, VALUES(ones), NAMES("y"), &y));
        show_last("gives", &y);
    }
    api->ReleaseValue(ones);
    api->ReleaseSession(session);
    api->ReleaseSessionOptions(options);
}

void try_initializers(void) {
    float data[] = {7, 8};
    OrtValue *weight;
    OK(CreateTensorWithDataAsOrtValue(host, data, sizeof data, DIMS(2), FLOAT, &weight));
    OrtSessionOptions *options = make_options(), *clone;
    OK(AddInitializer(options, "w", weight));
    TRY("twice", AddInitializer(options, "w", weight));
    OK(CloneSessionOptions(options, &clone));
    api->ReleaseSessionOptions(options);
    show_weight("replaced", "weighted.onnx", clone);

    options = make_options();
    OK(AddExternalInitializers(options, (const char *[]){"w"}, VALUES(weight)));
    show_weight("external", "external.onnx", options);
    options = make_options();
    OK(AddExternalInitializers(options, (const char *[]){"v"}, VALUES(weight)));
    show_weight("not in the model", "weighted.onnx", options);
    options = make_options();
    OK(AddExternalInitializersFromFilesInMemory(options, (const char *[]){"absent.bin"},
                                                (char *[]){(char *)data}, (size_t[]){8}, 1));
    show_weight("file in memory", "external.onnx", options);
    api->ReleaseValue(weight);
}

#define SHOW_PORTS(session, Role)                                                                  \
    do {                                                                                           \
        size_t count;                                                                              \
        char *name;                                                                                \
        OrtTypeInfo *info;                                                                         \
        OK(SessionGet##Role##Count(session, &count));                                              \
        for (size_t i = 0; i < count; i++) {                                                       \
            OK(SessionGet##Role##Name(session, i, allocator, &name));                              \
            OK(SessionGet##Role##TypeInfo(session, i, &info));                                     \
            printf(#Role " %s: ", name);                                                           \
            show_type(info);                                                                       \
            printf("\n");                                                                          \
            allocator->Free(allocator, name);                                                      \
            api->ReleaseTypeInfo(info);                                                            \
        }                                                                                          \
        TRY("name past the end", SessionGet##Role##Name(session, count, allocator, &name));        \
        TRY("type past the end", SessionGet##Role##TypeInfo(session, count, &info));               \
    } while (0)

void try_descriptions(void) {
    const char *const paths[] = {"affine.onnx", "containers.onnx", "narrow.onnx", "strings.onnx"};
    for (size_t i = 0; i < sizeof paths / sizeof paths[0]; i++) {
        OrtSession *session = make_session(paths[i], NULL);
        const OrtMemoryInfo *memories[8];
        TRY("one memory", SessionGetMemoryInfoForOutputs(session, memories, 1));
        if (i == 0) {
            OK(SessionGetMemoryInfoForInputs(session, memories, 8));
            show_memory("input", memories[0]);
        }
        SHOW_PORTS(session, Input);
        SHOW_PORTS(session, Output);
        SHOW_PORTS(session, OverridableInitializer);
        api->ReleaseSession(session);
    }
}

#define SHOW_FIELD(Name)                                                                           \
    OK(ModelMetadataGet##Name(metadata, counted, &text));                                          \
    printf(#Name ": '%s'\n", text);                                                                \
    counted->Free(counted, text)

static void show_metadata(const char *path) {
    OrtSession *session = make_session(path, NULL);
    OrtModelMetadata *metadata;
    OK(SessionGetModelMetadata(session, &metadata));
    api->ReleaseSession(session);

    counting_allocator counter = make_counting_allocator();
    OrtAllocator *counted = &counter.methods;
    char *text, **keys;
    SHOW_FIELD(ProducerName);
    SHOW_FIELD(GraphName);
    SHOW_FIELD(GraphDescription);
    SHOW_FIELD(Domain);
    SHOW_FIELD(Description);
    int64_t version, count;
    OK(ModelMetadataGetVersion(metadata, &version));
    OK(ModelMetadataGetCustomMetadataMapKeys(metadata, counted, &keys, &count));
    printf("version and keys: %" PRId64 " %" PRId64 " %d\n", version, count, keys != NULL);
    for (int64_t i = 0; keys && i < count; i++) {
        OK(ModelMetadataLookupCustomMetadataMap(metadata, counted, keys[i], &text));
        printf("%s: %s\n", keys[i], text);
        counted->Free(counted, text);
        counted->Free(counted, keys[i]);
    }
    if (keys)
        counted->Free(counted, keys);
    OK(ModelMetadataLookupCustomMetadataMap(metadata, counted, "absent", &text));
    printf("absent, and blocks left: %d %d\n", text == NULL, counter.live_count);
    api->ReleaseModelMetadata(metadata);
}

void try_metadata(void) {
    show_metadata("affine.onnx");
    show_metadata("strings.onnx");
}

void try_bad_models(void) {
    OrtSession *session;
    TRY("absent", CreateSession(env, "absent.onnx", NULL, &session));
    TRY("unknown operator", CreateSession(env, "unknown.onnx", NULL, &session));
    TRY("absent data", CreateSession(env, "external.onnx", NULL, &session));
    TRY("no model", CreateSessionFromArray(env, "\xff\xff\xff", 3, NULL, &session));
    TRY("no bytes", CreateSessionFromArray(env, "", 0, NULL, &session));

    OrtPrepackedWeightsContainer *container;
    OK(CreatePrepackedWeightsContainer(&container));
    TRY("good, with a container",
        CreateSessionWithPrepackedWeightsContainer(env, "affine.onnx", NULL, container, &session));
    api->ReleaseSession(session);
    api->ReleasePrepackedWeightsContainer(container);
}
