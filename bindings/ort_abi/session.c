/* Creating sessions, and what they say of their inputs and outputs. */
#include "session.h"

#include <stdlib.h>
#include <string.h>

#include "memory_info.h"
#include "session_options.h"
#include "type_info.h"

/* A model is a path, or else bytes. */
typedef struct source {
    const char *path;
    const void *bytes;
    size_t size_bytes;
} source;

static OrtStatus *check_cancellation(const OrtSessionOptions *options) {
    return options->cancels_load ? ort_fail(ORT_MODEL_LOAD_CANCELED, "loading was cancelled")
                                 : NULL;
}

static OrtStatus *load(OrtSession *session, const OrtEnv *env, const OrtSessionOptions *options,
                       source model, fr_options *translated) {
    TRY(check_cancellation(options));
    TRY(ort_options_apply(options, env, translated));
    session->sink = options->sink.function ? options->sink : env->sink;
    if (session->sink.function)
        fr_options_set_log_callback(translated, ort_log_to_sink, &session->sink);
    fr_error err;
    TRY(ort_check(model.path ? fr_session_create(model.path, translated, &session->session, &err)
                             : fr_session_create_from_bytes(model.bytes, model.size_bytes,
                                                            translated, &session->session, &err),
                  &err));
    return check_cancellation(options);
}

static OrtStatus *create(const OrtEnv *env, const OrtSessionOptions *options, source model,
                         OrtSession **out) {
    static const OrtSessionOptions defaults;
    TRY(CREATE(out, (OrtSession){.references = 1}));
    fr_options *translated;
    fr_error err;
    OrtStatus *status = ort_check(fr_options_create(&translated, &err), &err);
    if (!status)
        status = load(*out, env, options ? options : &defaults, model, translated);
    fr_options_destroy(translated);
    if (status) {
        ort_ReleaseSession(*out);
        *out = NULL;
    }
    return status;
}

OrtStatus *ort_CreateSession(const OrtEnv *env, const char *path, const OrtSessionOptions *options,
                             OrtSession **out) {
    REQUIRE(env, path, out);
    return create(env, options, (source){.path = path}, out);
}

OrtStatus *ort_CreateSessionFromArray(const OrtEnv *env, const void *bytes, size_t size_bytes,
                                      const OrtSessionOptions *options, OrtSession **out) {
    REQUIRE(env, out);
    return create(env, options, (source){.bytes = bytes, .size_bytes = size_bytes}, out);
}

/* Sessions do not share their weights. */
OrtStatus *ort_CreateSessionWithPrepackedWeightsContainer(const OrtEnv *env, const char *path,
                                                          const OrtSessionOptions *options,
                                                          OrtPrepackedWeightsContainer *container,
                                                          OrtSession **out) {
    (void)container;
    return ort_CreateSession(env, path, options, out);
}

OrtStatus *ort_CreateSessionFromArrayWithPrepackedWeightsContainer(
    const OrtEnv *env, const void *bytes, size_t size_bytes, const OrtSessionOptions *options,
    OrtPrepackedWeightsContainer *container, OrtSession **out) {
    (void)container;
    return ort_CreateSessionFromArray(env, bytes, size_bytes, options, out);
}

void ort_ReleaseSession(OrtSession *session) {
    if (!session || --session->references)
        return;
    fr_session_destroy(session->session);
    free(session);
}

bool ort_session_uses_cuda(const OrtSession *session) {
    return strcmp(fr_session_provider_at(session->session, 0), "cuda") == 0;
}

OrtStatus *ort_SessionEndProfiling(OrtSession *session, OrtAllocator *allocator, char **out) {
    REQUIRE(session, allocator, out);
    const char *path;
    fr_error err;
    TRY(ort_check(fr_session_end_profiling(session->session, &path, &err), &err));
    return ort_give_text(allocator, path, out);
}

OrtStatus *ort_SessionGetProfilingStartTimeNs(const OrtSession *session, uint64_t *out) {
    REQUIRE(session, out);
    *out = (uint64_t)fr_session_profile_start_ns(session->session);
    return NULL;
}

/* ---- Inputs and outputs ---- */

static size_t count_ports(const OrtSession *session, fr_port_role role) {
    return fr_model_port_count(fr_session_info(session->session), role);
}

static OrtStatus *find_port(const OrtSession *session, fr_port_role role, size_t index,
                            const fr_port **port) {
    *port = fr_model_port(fr_session_info(session->session), role, index);
    if (*port)
        return NULL;
    return ort_fail(ORT_FAIL, "index %zu is out of range: the model has %zu of these", index,
                    count_ports(session, role));
}

static OrtStatus *give_name(const OrtSession *session, fr_port_role role, size_t index,
                            OrtAllocator *allocator, char **out) {
    const fr_port *port;
    TRY(find_port(session, role, index, &port));
    return ort_give_text(allocator, port->name, out);
}

static OrtStatus *give_type(const OrtSession *session, fr_port_role role, size_t index,
                            OrtTypeInfo **out) {
    const fr_port *port;
    TRY(find_port(session, role, index, &port));
    return ort_type_info_create(port, out);
}

/* Any session takes and gives tensors on the host. */
static OrtStatus *give_memories(const OrtSession *session, fr_port_role role,
                                const OrtMemoryInfo **memories, size_t count) {
    if (count < count_ports(session, role))
        return ort_fail(ORT_INVALID_ARGUMENT,
                        "the model has %zu of these, but there is room for %zu",
                        count_ports(session, role), count);
    for (size_t i = 0; i < count_ports(session, role); i++)
        memories[i] = &ort_host_memory;
    return NULL;
}

OrtStatus *ort_SessionGetInputCount(const OrtSession *session, size_t *out) {
    REQUIRE(session, out);
    *out = count_ports(session, FR_PORT_INPUT);
    return NULL;
}

OrtStatus *ort_SessionGetInputName(const OrtSession *session, size_t index, OrtAllocator *allocator,
                                   char **out) {
    REQUIRE(session, allocator, out);
    return give_name(session, FR_PORT_INPUT, index, allocator, out);
}

OrtStatus *ort_SessionGetInputTypeInfo(const OrtSession *session, size_t index, OrtTypeInfo **out) {
    REQUIRE(session, out);
    return give_type(session, FR_PORT_INPUT, index, out);
}

OrtStatus *ort_SessionGetMemoryInfoForInputs(const OrtSession *session,
                                             const OrtMemoryInfo **memories, size_t count) {
    REQUIRE(session, memories);
    return give_memories(session, FR_PORT_INPUT, memories, count);
}

OrtStatus *ort_SessionGetOutputCount(const OrtSession *session, size_t *out) {
    REQUIRE(session, out);
    *out = count_ports(session, FR_PORT_OUTPUT);
    return NULL;
}

OrtStatus *ort_SessionGetOutputName(const OrtSession *session, size_t index,
                                    OrtAllocator *allocator, char **out) {
    REQUIRE(session, allocator, out);
    return give_name(session, FR_PORT_OUTPUT, index, allocator, out);
}

OrtStatus *ort_SessionGetOutputTypeInfo(const OrtSession *session, size_t index,
                                        OrtTypeInfo **out) {
    REQUIRE(session, out);
    return give_type(session, FR_PORT_OUTPUT, index, out);
}

OrtStatus *ort_SessionGetMemoryInfoForOutputs(const OrtSession *session,
                                              const OrtMemoryInfo **memories, size_t count) {
    REQUIRE(session, memories);
    return give_memories(session, FR_PORT_OUTPUT, memories, count);
}

OrtStatus *ort_SessionGetOverridableInitializerCount(const OrtSession *session, size_t *out) {
    REQUIRE(session, out);
    *out = count_ports(session, FR_PORT_OVERRIDABLE);
    return NULL;
}

OrtStatus *ort_SessionGetOverridableInitializerName(const OrtSession *session, size_t index,
                                                    OrtAllocator *allocator, char **out) {
    REQUIRE(session, allocator, out);
    return give_name(session, FR_PORT_OVERRIDABLE, index, allocator, out);
}

OrtStatus *ort_SessionGetOverridableInitializerTypeInfo(const OrtSession *session, size_t index,
                                                        OrtTypeInfo **out) {
    REQUIRE(session, out);
    return give_type(session, FR_PORT_OVERRIDABLE, index, out);
}
