/* Ferrule, an ONNX inference runtime: the whole public C API.
 *
 * A function that can fail returns an fr_status and describes the failure in the caller's
 * fr_error, which may be NULL. Paths and names are UTF-8. Every destroy function accepts NULL.
 * Structs that the library hands out by pointer may gain fields at their end. */
#ifndef FERRULE_H
#define FERRULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FR_VERSION "0.1.0"

#if defined(__GNUC__)
#define FR_API __attribute__((visibility("default")))
#define FR_MUST_CHECK __attribute__((warn_unused_result))
#else
#define FR_API
#define FR_MUST_CHECK
#endif

/* The version of the library in use, and the instruction set of its CPU kernels ("avx2"). */
FR_API const char *fr_version(void);
FR_API const char *fr_instruction_set(void);

/* ---- Errors ---- */

/* The numbers are ONNX Runtime's. */
typedef enum fr_status {
    FR_OK = 0,
    FR_FAIL = 1,
    FR_INVALID_ARGUMENT = 2,
    FR_NO_SUCH_FILE = 3,
    FR_RUNTIME_EXCEPTION = 6,
    FR_INVALID_PROTOBUF = 7,
    FR_NOT_IMPLEMENTED = 9,
    FR_INVALID_GRAPH = 10,
    FR_PROVIDER_FAIL = 11
} fr_status;

/* Messages quote names from the model as they are: escape them for a terminal or a page. */
typedef struct fr_error {
    fr_status status;
    char message[1020];
} fr_error;

/* ---- Values ---- */

/* The numbers are ONNX's. In memory, an element narrower than a byte takes a whole byte and sits
 * in its low bits, with the high bits zero. */
typedef enum fr_dtype {
    FR_UNDEFINED = 0,
    FR_FLOAT32 = 1,
    FR_UINT8 = 2,
    FR_INT8 = 3,
    FR_UINT16 = 4,
    FR_INT16 = 5,
    FR_INT32 = 6,
    FR_INT64 = 7,
    FR_STRING = 8,
    FR_BOOL = 9,
    FR_FLOAT16 = 10,
    FR_FLOAT64 = 11,
    FR_UINT32 = 12,
    FR_UINT64 = 13,
    FR_COMPLEX64 = 14,
    FR_COMPLEX128 = 15,
    FR_BFLOAT16 = 16,
    FR_FLOAT8_E4M3FN = 17,
    FR_FLOAT8_E4M3FNUZ = 18,
    FR_FLOAT8_E5M2 = 19,
    FR_FLOAT8_E5M2FNUZ = 20,
    FR_UINT4 = 21,
    FR_INT4 = 22,
    FR_FLOAT4_E2M1 = 23,
    FR_FLOAT8_E8M0 = 24,
    FR_UINT2 = 25,
    FR_INT2 = 26
} fr_dtype;

/* ONNX's name for the type ("float", "int64"), and the bytes an element takes (0 if unknown). */
FR_API const char *fr_dtype_name(fr_dtype dtype);
FR_API size_t fr_dtype_size(fr_dtype dtype);

/* An element of a string tensor: bytes with no terminator. */
typedef struct fr_string {
    const char *data;
    size_t size;
} fr_string;

/* An optional that holds something is that thing; an empty one is FR_NONE. */
typedef enum fr_kind { FR_NONE = 0, FR_TENSOR = 1, FR_SEQUENCE = 2, FR_MAP = 3 } fr_kind;

/* Tensors are dense and row-major. A value does not depend on the session that made it. */
typedef struct fr_value fr_value;

/* A zero-filled tensor that owns its elements. */
FR_API FR_MUST_CHECK fr_status fr_tensor_create(fr_dtype dtype, const int64_t *dims, size_t rank,
                                                fr_value **tensor, fr_error *err);

/* A tensor over the caller's memory, which is aligned for the type and outlives the tensor. The
 * library never writes to it. */
FR_API FR_MUST_CHECK fr_status fr_tensor_wrap(fr_dtype dtype, const int64_t *dims, size_t rank,
                                              const void *data, fr_value **tensor, fr_error *err);

/* Containers share their items' elements; the items' handles may be destroyed at once. `dtype` is
 * the items' element type. A map's keys and values are two vectors of one length. */
FR_API FR_MUST_CHECK fr_status fr_sequence_create(fr_dtype dtype, const fr_value *const *items,
                                                  size_t count, fr_value **sequence, fr_error *err);
FR_API FR_MUST_CHECK fr_status fr_map_create(const fr_value *keys, const fr_value *values,
                                             fr_value **map, fr_error *err);

FR_API void fr_value_destroy(fr_value *value);

FR_API fr_kind fr_value_kind(const fr_value *value);
FR_API fr_dtype fr_value_dtype(const fr_value *value);
FR_API size_t fr_value_rank(const fr_value *value);
FR_API const int64_t *fr_value_dims(const fr_value *value);

/* The elements of a tensor, or the items of a container. */
FR_API size_t fr_value_count(const fr_value *value);

/* A tensor's elements, or their address on its device; NULL for other kinds. */
FR_API void *fr_value_data(const fr_value *value);

/* An item that lives as long as its container, or NULL past the end. A map has two items: its keys
 * and its values. */
FR_API const fr_value *fr_value_item(const fr_value *container, size_t index);

/* NumPy's .npy files. A failed save leaves an existing file whole. */
FR_API FR_MUST_CHECK fr_status fr_tensor_load_npy(const char *path, fr_value **tensor,
                                                  fr_error *err);
FR_API FR_MUST_CHECK fr_status fr_tensor_save_npy(const fr_value *tensor, const char *path,
                                                  fr_error *err);

/* ---- Tensors on devices ---- */

/* A device is named by its provider and number: "cuda:1", or "cuda" for "cuda:0". The host is "cpu"
 * or NULL. A tensor of numbers on any device may be fed to any session. */

/* A tensor that owns its elements, which are not initialised. */
FR_API FR_MUST_CHECK fr_status fr_tensor_create_on(const char *device, fr_dtype dtype,
                                                   const int64_t *dims, size_t rank,
                                                   fr_value **tensor, fr_error *err);

/* As fr_tensor_wrap, over an address on the device. */
FR_API FR_MUST_CHECK fr_status fr_tensor_wrap_on(const char *device, fr_dtype dtype,
                                                 const int64_t *dims, size_t rank,
                                                 const void *address, fr_value **tensor,
                                                 fr_error *err);

/* Overwrites a tensor's elements, wrapped ones too, with as many of the same type from anywhere. */
FR_API FR_MUST_CHECK fr_status fr_tensor_copy(fr_value *target, const fr_value *source,
                                              fr_error *err);

/* "cpu", or such as "cuda:0". */
FR_API const char *fr_value_device(const fr_value *value);

/* Waits for the work that other libraries have given the device. Ferrule's own is complete whenever
 * one of its functions returns. */
FR_API FR_MUST_CHECK fr_status fr_device_synchronize(const char *device, fr_error *err);

/* ---- What a model says about itself ---- */

/* An input or output. */
typedef struct fr_port {
    const char *name;
    const char *type; /* as ONNX spells it: "tensor(float)", "seq(map(int64,tensor(float)))" */
    fr_kind kind;
    fr_dtype dtype;     /* of the tensor, or of the tensors or map values inside */
    fr_dtype key_dtype; /* of a map, or of the maps inside */
    bool is_optional;
    int rank;                           /* -1 if unknown, and for containers */
    const int64_t *dims;                /* -1 where the size is free */
    const char *const *dim_names;       /* NULL entries where a dimension has no name */
    const char *const *dim_denotations; /* likewise, for such as "DATA_BATCH" */
    /* Of a session's output: the node of the file that computes it, and that node's place in an
     * order of execution. The texts are NULL if there is no such node. */
    const char *node_name;
    const char *operator_name;
    size_t node_position;
} fr_port;

typedef enum fr_port_role {
    FR_PORT_INPUT,
    FR_PORT_OUTPUT,
    FR_PORT_OVERRIDABLE /* an input with a default value */
} fr_port_role;

typedef struct fr_property {
    const char *key;
    const char *value;
} fr_property;

/* The default domain is "". */
typedef struct fr_opset {
    const char *domain;
    int64_t version;
} fr_opset;

typedef struct fr_operator_count {
    const char *domain;
    const char *name;
    size_t count;
} fr_operator_count;

/* Strings are never NULL. */
typedef struct fr_model_info {
    const char *producer_name;
    const char *producer_version;
    const char *domain;
    const char *description;
    const char *graph_name;
    const char *graph_description;
    int64_t ir_version;
    int64_t model_version; /* INT64_MAX if the model has none */
    const fr_property *properties;
    size_t property_count;
    const fr_opset *opsets;
    size_t opset_count;
    const fr_operator_count *operators; /* as in the file, subgraphs included; commonest first */
    size_t operator_count;
} fr_model_info;

FR_API size_t fr_model_port_count(const fr_model_info *info, fr_port_role role);

/* NULL past the end. */
FR_API const fr_port *fr_model_port(const fr_model_info *info, fr_port_role role, size_t index);

/* Describes a model without preparing it to run, so its operators need not be supported. */
FR_API FR_MUST_CHECK fr_status fr_model_info_load(const char *path, fr_model_info **info,
                                                  fr_error *err);
FR_API void fr_model_info_destroy(fr_model_info *info);

/* Copies an ONNX file byte for byte, but with these properties in place of any with their keys, or
 * of all. `out_path` may be `path`. Fails unless the copy would find the same external data, and a
 * failure leaves an existing file whole. */
FR_API FR_MUST_CHECK fr_status fr_model_copy_with_properties(const char *path, const char *out_path,
                                                             const fr_property *properties,
                                                             size_t count, bool keep_others,
                                                             fr_error *err);

/* ---- Logging ---- */

/* The numbers are ONNX Runtime's. */
typedef enum fr_severity {
    FR_LOG_VERBOSE,
    FR_LOG_INFO,
    FR_LOG_WARNING,
    FR_LOG_ERROR,
    FR_LOG_FATAL
} fr_severity;

/* May be called from several threads at once. The message quotes the model's names as they are. */
typedef void (*fr_log_callback)(void *user_data, fr_severity severity, const char *logid,
                                const char *message);

/* For sessions created from now on that set none of their own. They start as warning and 0. */
FR_API void fr_set_default_log_severity(fr_severity severity);
FR_API void fr_set_default_log_verbosity(int verbosity);

/* ---- Providers ---- */

/* The short names ("cpu") of the providers that Ferrule knows, best first; NULL past the end. */
FR_API const char *fr_provider_at(size_t index);

/* Succeeds if the provider can start here; else the error says why not. */
FR_API FR_MUST_CHECK fr_status fr_provider_check(const char *name, fr_error *err);

/* ---- Options ---- */

typedef struct fr_options fr_options;

/* A row of the options table. */
typedef struct fr_option_info {
    const char *name;
    const char *values; /* what it accepts, for people: "true|false", "a path" */
    const char *default_value;
    const char *meaning;
    bool is_list; /* each setting adds an item, and an empty value empties the list */
} fr_option_info;

/* NULL past the end. */
FR_API const fr_option_info *fr_option_at(size_t index);

FR_API FR_MUST_CHECK fr_status fr_options_create(fr_options **options, fr_error *err);
FR_API void fr_options_destroy(fr_options *options);
FR_API FR_MUST_CHECK fr_status fr_options_set(fr_options *options, const char *name,
                                              const char *value, fr_error *err);

/* Replaces the model's initializer of this name, whose external data is then never opened. The type
 * and shape must be the same. A name that the model lacks is ignored, unless it is listed in the
 * option required_initializer. The elements are borrowed until the last session is created. */
FR_API FR_MUST_CHECK fr_status fr_options_add_initializer(fr_options *options, const char *name,
                                                          const fr_value *value, fr_error *err);

/* Stands in for the external data file that the model calls `name`. The bytes are borrowed until
 * the last session is created. */
FR_API FR_MUST_CHECK fr_status fr_options_add_external_file(fr_options *options, const char *name,
                                                            const void *bytes, size_t size,
                                                            fr_error *err);

/* Sends the session's messages to `callback` in place of stderr; NULL undoes that. */
FR_API void fr_options_set_log_callback(fr_options *options, fr_log_callback callback,
                                        void *user_data);

/* Options of a run; one object may serve many runs at once. */
typedef struct fr_run_options fr_run_options;

FR_API FR_MUST_CHECK fr_status fr_run_options_create(fr_run_options **options, fr_error *err);
FR_API void fr_run_options_destroy(fr_run_options *options);

/* Takes log_severity_level, log_verbosity_level and logid, which override the session's. Not while
 * a run uses the object. */
FR_API FR_MUST_CHECK fr_status fr_run_options_set(fr_run_options *options, const char *name,
                                                  const char *value, fr_error *err);

/* While set, runs with these options fail at their next operator or loop iteration. Safe from any
 * thread and from a signal handler. */
FR_API void fr_run_options_set_terminate(fr_run_options *options, bool terminate);

/* Has the thread that started a run call `should_stop` between operators, about every 50 ms; true
 * terminates that run. For hosts that must poll for their signals. */
FR_API void fr_run_options_set_poll(fr_run_options *options, bool (*should_stop)(void *user_data),
                                    void *user_data);

/* One execution of a node of the optimised graph. Nodes that only work out shapes have none. */
typedef struct fr_step_event {
    size_t node_index; /* tells the session's nodes apart, as names may not; counts from 0 */
    const char *node_name;
    const char *operator_name;
    const char *provider;
    size_t depth;    /* the number of If, Loop and like nodes around it */
    bool has_bodies; /* it is such a node, and its time includes that of the steps inside */
    int64_t thread;
    int64_t start_ns, end_ns; /* on a monotonic clock */
    double operations;        /* two for a multiply-add; 0 if the operator does not count them */
    size_t weight_bytes, input_bytes, output_bytes; /* constant inputs count as weights */
    /* For their types and shapes: the elements may be gone. NULL where one is omitted. */
    const fr_value *const *inputs;
    const fr_value *const *outputs;
    size_t input_count, output_count;
} fr_step_event;

/* Has runs call `callback` after each step, on the step's thread, and so perhaps on several at
 * once; NULL undoes that. An event's texts live as long as the session, and the rest for the call.
 */
typedef void (*fr_step_callback)(void *user_data, const fr_step_event *event);
FR_API void fr_run_options_set_step_callback(fr_run_options *options, fr_step_callback callback,
                                             void *user_data);

/* ---- Custom operators ---- */

/* What is known of a node's input or output before any run. */
typedef struct fr_custom_operand {
    const char *name;
    fr_dtype dtype; /* FR_UNDEFINED if unknown */
    fr_dtype
        declared_dtype; /* what the file says of a computed value, unchecked; or FR_UNDEFINED */
    int rank;           /* -1 if unknown */
    /* -1 where nothing is known. Lower numbers label the node's free sizes: equal labels stand for
     * equal sizes. */
    const int64_t *dims;
    const fr_value *constant; /* NULL unless it is one, and in `infer` */
} fr_custom_operand;

/* A number or a text is a scalar, and a list is a vector, of int64, float or string. The bytes of
 * these strings are also terminated. */
typedef struct fr_custom_attribute {
    const char *name;
    const fr_value *value;
    bool is_tensor; /* the model gives a tensor, of any type and shape */
} fr_custom_attribute;

/* A node of a custom operator. */
typedef struct fr_custom_node {
    const char *name;
    const char *domain;
    const char *operator_name;
    int opset;
    const fr_custom_operand *const *inputs; /* NULL where one is omitted */
    const fr_custom_operand *const *outputs;
    size_t input_count, output_count;
    const fr_custom_attribute *attributes;
    size_t attribute_count;
    fr_severity least_severity; /* that the session logs */
} fr_custom_node;

/* One run of such a node. */
typedef struct fr_custom_call {
    const fr_custom_node *node;
    const fr_value *const *inputs; /* tensors on the host; NULL where one is omitted */
} fr_custom_call;

/* An operator that runs on the CPU, in the caller's code. A callback that fails writes the reason
 * into `err->message`, and the library adds the node's name. */
typedef struct fr_custom_operator {
    size_t size; /* sizeof(fr_custom_operator), so that it can gain fields at its end */
    const char *domain;
    const char *name;
    int since_opset; /* it serves until a later one of the same name takes over */
    /* The first `min` are required. SIZE_MAX is no limit. */
    size_t min_inputs, max_inputs, min_outputs, max_outputs;
    void *user_data;

    /* Optional. Tells the optimizer what it can with fr_custom_describe_output. It may be called
     * several times while a session is created, with a `node` that lasts for the call. */
    fr_status (*infer)(void *user_data, fr_custom_node *node, fr_error *err);

    /* Optional. Called once for each node, which lasts as long as the session. `*state` starts as
     * `user_data`. */
    fr_status (*create)(void *user_data, const fr_custom_node *node, void **state, fr_error *err);

    /* Checks the inputs and makes the outputs. Runs that overlap share the state. */
    fr_status (*run)(void *state, fr_custom_call *call, fr_error *err);

    /* Optional. Called when the session ends, for each `create` that succeeded. */
    void (*destroy)(void *state);
} fr_custom_operator;

/* Copies the definition and its texts. It takes precedence over Ferrule's own operator of that
 * name, if there is one. */
FR_API FR_MUST_CHECK fr_status fr_options_add_operator(fr_options *options,
                                                       const fr_custom_operator *definition,
                                                       fr_error *err);

/* NULL if the node has no such attribute. */
FR_API const fr_value *fr_custom_find_attribute(const fr_custom_node *node, const char *name);

/* Writes to the session's log. */
FR_API void fr_custom_log(const fr_custom_node *node, fr_severity severity, const char *message);

/* For `infer`: states what holds for an output in every run, in the terms of fr_custom_operand. A
 * run that departs from it fails. */
FR_API FR_MUST_CHECK fr_status fr_custom_describe_output(fr_custom_node *node, size_t index,
                                                         fr_dtype dtype, const int64_t *dims,
                                                         int rank, fr_error *err);

/* For `run`, on its own thread: makes an output, which the library owns. Numbers start
 * uninitialised, and strings empty. An omitted output may be made too, but need not be. */
FR_API FR_MUST_CHECK fr_status fr_custom_make_output(fr_custom_call *call, size_t index,
                                                     fr_dtype dtype, const int64_t *dims,
                                                     size_t rank, fr_value **tensor, fr_error *err);

/* For `run`, on its own thread: room for the bytes of output strings, or NULL when out of memory.
 * Those strings may also point into the inputs' and the attributes'. */
FR_API char *fr_custom_allocate_text(fr_custom_call *call, size_t size);

/* For `run`: has the session's threads call `task` on ranges that cover [0, count), and waits. */
FR_API void fr_custom_parallel(fr_custom_call *call, size_t count,
                               void (*task)(void *user_data, size_t begin, size_t end),
                               void *user_data);

/* ---- Sessions ---- */

typedef struct fr_session fr_session;

/* `options` may be NULL, and is read once. The session depends on neither the file nor the bytes
 * after the call. */
FR_API FR_MUST_CHECK fr_status fr_session_create(const char *path, const fr_options *options,
                                                 fr_session **session, fr_error *err);
FR_API FR_MUST_CHECK fr_status fr_session_create_from_bytes(const void *bytes, size_t size,
                                                            const fr_options *options,
                                                            fr_session **session, fr_error *err);

/* No run may be in flight. Writes the profile, if that is still being taken. */
FR_API void fr_session_destroy(fr_session *session);

/* Lives as long as the session. Output shapes include what inference could add. */
FR_API const fr_model_info *fr_session_info(const fr_session *session);

/* The short names of the providers that the session uses, in order; NULL past the end. */
FR_API const char *fr_session_provider_at(const fr_session *session, size_t index);

/* A NULL value is an empty optional. */
typedef struct fr_feed {
    const char *name;
    const fr_value *value;
} fr_feed;

/* Runs the model; any number of threads may do so at once. `output_names` may be NULL for the first
 * `output_count` outputs in the model's order. The caller destroys the outputs, which share memory
 * with nothing else. After a failure they are all NULL and the session is still usable. */
FR_API FR_MUST_CHECK fr_status fr_session_run(fr_session *session, const fr_feed *feeds,
                                              size_t feed_count, const char *const *output_names,
                                              size_t output_count, fr_value **outputs,
                                              fr_error *err);

/* The same, with `options`, which may be NULL. */
FR_API FR_MUST_CHECK fr_status fr_session_run_with(
    fr_session *session, const fr_run_options *options, const fr_feed *feeds, size_t feed_count,
    const char *const *output_names, size_t output_count, fr_value **outputs, fr_error *err);

/* The same, with a device for each output; `output_devices` may be NULL. Outputs that are not
 * tensors of numbers are always on the host. */
FR_API FR_MUST_CHECK fr_status fr_session_run_on(fr_session *session, const fr_run_options *options,
                                                 const fr_feed *feeds, size_t feed_count,
                                                 const char *const *output_names,
                                                 const char *const *output_devices,
                                                 size_t output_count, fr_value **outputs,
                                                 fr_error *err);

/* The same, but an output whose entry in `targets` is not NULL is written into that tensor, which
 * has its type and shape, and its entry in `outputs` stays NULL. A target may also be a feed: a
 * decoder's cache that is both is updated where it lies, if its operator allows. After a failure
 * only such a cache may have changed. */
FR_API FR_MUST_CHECK fr_status fr_session_run_into(
    fr_session *session, const fr_run_options *options, const fr_feed *feeds, size_t feed_count,
    const char *const *output_names, const char *const *output_devices, fr_value *const *targets,
    size_t output_count, fr_value **outputs, fr_error *err);

/* Writes the profile and stops taking it. `*path` lives as long as the session, and is "" if none
 * was being taken. After a failure nothing is lost, and the call may be repeated. */
FR_API FR_MUST_CHECK fr_status fr_session_end_profiling(fr_session *session, const char **path,
                                                        fr_error *err);

/* When the profile starts, in nanoseconds since 1970; 0 if profiling was not enabled. */
FR_API int64_t fr_session_profile_start_ns(const fr_session *session);

/* Figures of the arenas on the host that a session's runs work in: their tables, planned values and
 * scratch. Weights, outputs and values that are not planned lie elsewhere. */
typedef enum fr_arena_figure {
    FR_ARENA_HELD_BYTES,
    FR_ARENA_PEAK_BYTES,
    FR_ARENA_LARGEST_BLOCK_BYTES,
    FR_ARENA_BLOCKS_TAKEN,
    FR_ARENA_BLOCKS_RETURNED
} fr_arena_figure;

/* Safe while the session runs. */
FR_API size_t fr_session_arena_figure(const fr_session *session, fr_arena_figure figure);

/* ---- LoRA adapters ---- */

/* The tensors of one of ONNX Runtime's .onnx_adapter files. */
typedef struct fr_adapter fr_adapter;

/* The adapter depends on neither the file nor the bytes after the call. */
FR_API FR_MUST_CHECK fr_status fr_adapter_load(const char *path, fr_adapter **adapter,
                                               fr_error *err);
FR_API FR_MUST_CHECK fr_status fr_adapter_load_from_bytes(const void *bytes, size_t size,
                                                          fr_adapter **adapter, fr_error *err);
FR_API void fr_adapter_destroy(fr_adapter *adapter);

/* A run applies the adapter by having these among its feeds. They live as long as the adapter. */
FR_API const fr_feed *fr_adapter_feeds(const fr_adapter *adapter, size_t *count);

#ifdef __cplusplus
}
#endif

#endif
