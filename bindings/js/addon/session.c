/* Checking a provider, and loading, describing and releasing a session. */
#include <stdlib.h>

#include "addon.h"

/* What a handle points to. It is empty once the session is released. */
typedef struct owner {
    fr_session *session;
} owner;

typedef struct loading {
    job base;
    fr_options *options;
    const char *path; /* or else the bytes */
    void *bytes;
    size_t size;
} loading;

fr_status read_session(napi_env env, napi_value handle, fr_session **session, fr_error *err) {
    void *data;
    TRY_NAPI(napi_get_value_external(env, handle, &data));
    *session = ((owner *)data)->session;
    return *session ? FR_OK : fail(err, "the session has been released");
}

static fr_status add_external_file(napi_env env, loading *self, napi_value file, fr_error *err) {
    napi_value name_value, bytes_value;
    TRY_NAPI(napi_get_named_property(env, file, "name", &name_value));
    TRY_NAPI(napi_get_named_property(env, file, "bytes", &bytes_value));
    const char *name;
    void *bytes;
    size_t size;
    TRY(read_name(env, name_value, &self->base.memory, &name, err));
    TRY_NAPI(napi_get_typedarray_info(env, bytes_value, NULL, &size, &bytes, NULL, NULL));
    return fr_options_add_external_file(self->options, name, bytes, size, err);
}

static fr_status prepare_load(napi_env env, job *base, const napi_value *arguments, fr_error *err) {
    loading *self = (loading *)base;
    napi_value request = arguments[0], list, item;
    uint32_t count;
    TRY(fr_options_create(&self->options, err));
    TRY(read_list(env, request, "settings", &list, &count, err));
    for (uint32_t i = 0; i < count; i++) {
        fr_property setting;
        TRY_NAPI(napi_get_element(env, list, i, &item));
        TRY(read_setting(env, item, &base->memory, &setting, err));
        TRY(fr_options_set(self->options, setting.key, setting.value, err));
    }
    TRY(read_list(env, request, "externalFiles", &list, &count, err));
    for (uint32_t i = 0; i < count; i++) {
        TRY_NAPI(napi_get_element(env, list, i, &item));
        TRY(add_external_file(env, self, item, err));
    }

    bool is_bytes;
    TRY_NAPI(napi_get_named_property(env, request, "model", &item));
    TRY_NAPI(napi_is_typedarray(env, item, &is_bytes));
    if (!is_bytes)
        return read_name(env, item, &base->memory, &self->path, err);
    TRY_NAPI(napi_get_typedarray_info(env, item, NULL, &self->size, &self->bytes, NULL, NULL));
    return FR_OK;
}

static fr_status execute_load(job *base, fr_error *err) {
    const loading *self = (loading *)base;
    return self->path ? fr_session_create(self->path, self->options, &base->session, err)
                      : fr_session_create_from_bytes(self->bytes, self->size, self->options,
                                                     &base->session, err);
}

static fr_status write_text(napi_env env, napi_value object, const char *field, const char *text,
                            fr_error *err) {
    napi_value value;
    TRY_NAPI(napi_create_string_utf8(env, text, NAPI_AUTO_LENGTH, &value));
    TRY_NAPI(napi_set_named_property(env, object, field, value));
    return FR_OK;
}

static fr_status describe_port(napi_env env, const fr_port *port, napi_value *result,
                               fr_error *err) {
    napi_value dtype, is_tensor, shape, dim;
    TRY_NAPI(napi_create_object(env, result));
    TRY(write_text(env, *result, "name", port->name, err));
    TRY(write_text(env, *result, "type", port->type, err));
    TRY_NAPI(napi_create_uint32(env, port->dtype, &dtype));
    TRY_NAPI(napi_set_named_property(env, *result, "dtype", dtype));
    TRY_NAPI(napi_get_boolean(env, port->kind == FR_TENSOR, &is_tensor));
    TRY_NAPI(napi_set_named_property(env, *result, "isTensor", is_tensor));
    TRY_NAPI(napi_create_array(env, &shape));
    for (int axis = 0; axis < port->rank; axis++) {
        const char *name = port->dim_names[axis] ? port->dim_names[axis] : "";
        TRY_NAPI(port->dims[axis] < 0 ? napi_create_string_utf8(env, name, NAPI_AUTO_LENGTH, &dim)
                                      : napi_create_int64(env, port->dims[axis], &dim));
        TRY_NAPI(napi_set_element(env, shape, (uint32_t)axis, dim));
    }
    TRY_NAPI(napi_set_named_property(env, *result, "shape", shape));
    return FR_OK;
}

static fr_status describe_ports(napi_env env, const fr_model_info *info, napi_value *result,
                                fr_error *err) {
    static const char *const fields[] = {[FR_PORT_INPUT] = "inputs",
                                         [FR_PORT_OUTPUT] = "outputs",
                                         [FR_PORT_OVERRIDABLE] = "overridable"};
    TRY_NAPI(napi_create_object(env, result));
    for (fr_port_role role = FR_PORT_INPUT; role <= FR_PORT_OVERRIDABLE; role++) {
        napi_value list, item;
        TRY_NAPI(napi_create_array(env, &list));
        for (uint32_t i = 0; i < fr_model_port_count(info, role); i++) {
            TRY(describe_port(env, fr_model_port(info, role, i), &item, err));
            TRY_NAPI(napi_set_element(env, list, i, item));
        }
        TRY_NAPI(napi_set_named_property(env, *result, fields[role], list));
    }
    return FR_OK;
}

static void destroy_owner(napi_env env, void *data, void *hint) {
    (void)env, (void)hint;
    fr_session_destroy(((owner *)data)->session);
    free(data);
}

static fr_status conclude_load(napi_env env, job *base, napi_value *result, fr_error *err) {
    napi_value ports, handle;
    TRY(describe_ports(env, fr_session_info(base->session), &ports, err));
    owner *created = calloc(1, sizeof *created);
    if (!created)
        return out_of_memory(err);
    if (napi_create_external(env, created, destroy_owner, NULL, &handle) != napi_ok) {
        free(created);
        return fail_from_napi(env, err);
    }
    created->session = base->session;
    base->session = NULL;
    TRY_NAPI(napi_create_object(env, result));
    TRY_NAPI(napi_set_named_property(env, *result, "handle", handle));
    TRY_NAPI(napi_set_named_property(env, *result, "ports", ports));
    return FR_OK;
}

static void deinit_load(job *base) {
    fr_session_destroy(base->session);
    fr_options_destroy(((loading *)base)->options);
}

const job_kind load_job = {sizeof(loading), prepare_load, execute_load, conclude_load, deinit_load};

static fr_status prepare_release(napi_env env, job *base, const napi_value *arguments,
                                 fr_error *err) {
    void *data;
    TRY_NAPI(napi_get_value_external(env, arguments[0], &data));
    base->session = ((owner *)data)->session;
    ((owner *)data)->session = NULL;
    return FR_OK;
}

static void destroy_session(job *base) {
    fr_session_destroy(base->session);
    base->session = NULL;
}

static fr_status execute_release(job *base, fr_error *err) {
    (void)err;
    destroy_session(base);
    return FR_OK;
}

static fr_status conclude_with_nothing(napi_env env, job *base, napi_value *result, fr_error *err) {
    (void)base;
    TRY_NAPI(napi_get_undefined(env, result));
    return FR_OK;
}

const job_kind release_job = {sizeof(job), prepare_release, execute_release, conclude_with_nothing,
                              destroy_session};

/* A job, since starting a GPU's driver can take a second. */
typedef struct checking {
    job base;
    const char *provider;
} checking;

static fr_status prepare_check(napi_env env, job *base, const napi_value *arguments,
                               fr_error *err) {
    napi_value name;
    TRY_NAPI(napi_get_named_property(env, arguments[0], "name", &name));
    return read_name(env, name, &base->memory, &((checking *)base)->provider, err);
}

static fr_status execute_check(job *base, fr_error *err) {
    return fr_provider_check(((checking *)base)->provider, err);
}

const job_kind check_job = {sizeof(checking), prepare_check, execute_check, conclude_with_nothing,
                            NULL};
