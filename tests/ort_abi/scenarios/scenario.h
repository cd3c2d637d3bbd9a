/* A scenario calls a library through ONNX Runtime's own header and prints what it sees, so that two
 * libraries can be compared line by line. It frees all that it is given. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <onnxruntime_c_api.h>

extern const OrtApi *api;
extern OrtEnv *env;
extern OrtAllocator *allocator;
extern OrtMemoryInfo *host;

#define FLOAT ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT
#define INT4 ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4
#define INT32 ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32
#define INT64 ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64
#define STRING ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING

/* An array, then its length. */
#define LIST(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)
#define DIMS(...) LIST(int64_t, __VA_ARGS__)
#define NAMES(...) LIST(const char *, __VA_ARGS__)
#define VALUES(...) LIST(const OrtValue *, __VA_ARGS__)

/* A call that must succeed, and one whose status is printed. */
#define OK(call) require_success(#call, api->call)
#define TRY(label, call) show_status(label, api->call)
void require_success(const char *call, OrtStatus *status);
void show_status(const char *label, OrtStatus *status);

void show_type(const OrtTypeInfo *info);
void show_value(const char *label, const OrtValue *value);
void show_memory(const char *label, const OrtMemoryInfo *memory);

/* Shows a value and releases it. */
void show_last(const char *label, OrtValue **value);

OrtValue *make_tensor(ONNXTensorElementDataType type, const void *data, const int64_t *dims,
                      size_t rank);
OrtValue *make_strings(const char *const *texts, size_t count);
OrtSessionOptions *make_options(void);
OrtSession *make_session(const char *path, const OrtSessionOptions *options);

/* A client's allocator, which counts its blocks. */
typedef struct counting_allocator {
    OrtAllocator methods;
    int live_count;
} counting_allocator;
counting_allocator make_counting_allocator(void);

// clang-format off
#define SCENARIOS(X)                                                                               \
    X(statuses) X(memory) X(pairs) X(shapes) X(tensors) X(bad_tensors) X(strings) X(sequences)     \
    X(maps) X(options) X(run_options) X(providers) X(logging) X(initializers) X(descriptions)      \
    X(metadata) X(bad_models) X(runs) X(bad_runs) X(container_runs) X(narrow_runs) X(bindings)     \
    X(async_runs) X(adapters)
// clang-format on
#define DECLARE(name) void try_##name(void);
SCENARIOS(DECLARE)

#endif
