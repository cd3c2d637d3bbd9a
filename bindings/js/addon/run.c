/* One run. The library reads the feeds where they lie, and an output's memory becomes the memory of
 * an ArrayBuffer. */
#include <string.h>

#include "addon.h"

/* Up to here a copy costs less than the finalizer of a buffer that owns foreign memory. */
#define MOST_COPIED_BYTES 16384

typedef struct running {
    job base;
    fr_feed *feeds;
    const char **fetches;
    fr_value **outputs;
    uint32_t feed_count, fetch_count;
} running;

static fr_status read_strings(napi_env env, napi_value array, scratch *memory, void **elements,
                              fr_error *err) {
    uint32_t count;
    TRY_NAPI(napi_get_array_length(env, array, &count));
    fr_string *strings = scratch_array(memory, count, sizeof *strings);
    if (!strings)
        return out_of_memory(err);
    for (uint32_t i = 0; i < count; i++) {
        napi_value item;
        TRY_NAPI(napi_get_element(env, array, i, &item));
        TRY(read_text(env, item, memory, &strings[i], err));
    }
    *elements = strings;
    return FR_OK;
}

/* A request is one flat array, which ../src/native.ts lays out. Its first items may come as further
 * arguments too, since Node-API reads those without a call into the engine. */
typedef struct request_reader {
    napi_value items;
    const napi_value *spread; /* ends with NULL */
    uint32_t position;
    scratch *memory;
} request_reader;

/* NULL after a failure, which the call that it is passed to then reports. */
static napi_value take(napi_env env, request_reader *reader) {
    napi_value item = *reader->spread;
    if (item)
        reader->spread++;
    else
        napi_get_element(env, reader->items, reader->position, &item);
    reader->position++;
    return item;
}

static fr_status take_name(napi_env env, request_reader *reader, const char **name, fr_error *err) {
    return read_name(env, take(env, reader), reader->memory, name, err);
}

static fr_status take_tensor(napi_env env, request_reader *reader, fr_value **tensor,
                             fr_error *err) {
    uint32_t dtype, rank;
    void *elements = NULL;
    TRY_NAPI(napi_get_value_uint32(env, take(env, reader), &dtype));
    if (dtype == FR_STRING)
        TRY(read_strings(env, take(env, reader), reader->memory, &elements, err));
    else
        TRY_NAPI(
            napi_get_typedarray_info(env, take(env, reader), NULL, NULL, &elements, NULL, NULL));

    TRY_NAPI(napi_get_value_uint32(env, take(env, reader), &rank));
    int64_t *dims = scratch_array(reader->memory, rank, sizeof *dims);
    if (!dims)
        return out_of_memory(err);
    for (uint32_t axis = 0; axis < rank; axis++)
        TRY_NAPI(napi_get_value_int64(env, take(env, reader), &dims[axis]));
    return fr_tensor_wrap((fr_dtype)dtype, dims, rank, elements, tensor, err);
}

static fr_status take_feeds(napi_env env, request_reader *reader, running *self, fr_error *err) {
    TRY_NAPI(napi_get_value_uint32(env, take(env, reader), &self->feed_count));
    self->feeds = scratch_array(reader->memory, self->feed_count, sizeof *self->feeds);
    if (!self->feeds)
        return out_of_memory(err);
    for (uint32_t i = 0; i < self->feed_count; i++) {
        fr_value *tensor = NULL;
        TRY(take_name(env, reader, &self->feeds[i].name, err));
        TRY(take_tensor(env, reader, &tensor, err));
        self->feeds[i].value = tensor;
    }
    return FR_OK;
}

static fr_status take_fetches(napi_env env, request_reader *reader, running *self, fr_error *err) {
    TRY_NAPI(napi_get_value_uint32(env, take(env, reader), &self->fetch_count));
    self->fetches = scratch_array(reader->memory, self->fetch_count, sizeof *self->fetches);
    self->outputs = scratch_array(reader->memory, self->fetch_count, sizeof(fr_value *));
    if (!self->fetches || !self->outputs)
        return out_of_memory(err);
    for (uint32_t i = 0; i < self->fetch_count; i++)
        TRY(take_name(env, reader, &self->fetches[i], err));
    return FR_OK;
}

static fr_status take_settings(napi_env env, request_reader *reader, fr_run_options **options,
                               fr_error *err) {
    uint32_t count;
    TRY_NAPI(napi_get_value_uint32(env, take(env, reader), &count));
    TRY(fr_run_options_create(options, err));
    for (uint32_t i = 0; i < count; i++) {
        fr_property setting;
        TRY(read_setting(env, take(env, reader), reader->memory, &setting, err));
        TRY(fr_run_options_set(*options, setting.key, setting.value, err));
    }
    return FR_OK;
}

static fr_status prepare_run(napi_env env, job *base, const napi_value *arguments, fr_error *err) {
    request_reader reader = {arguments[0], &arguments[2], 0, &base->memory};
    TRY(read_session(env, take(env, &reader), &base->session, err));
    TRY_NAPI(napi_get_value_int64(env, take(env, &reader), &base->run_id));
    TRY(take_settings(env, &reader, &base->run_options, err));
    TRY(take_feeds(env, &reader, (running *)base, err));
    return take_fetches(env, &reader, (running *)base, err);
}

static fr_status execute_run(job *base, fr_error *err) {
    const running *self = (running *)base;
    return fr_session_run_with(base->session, base->run_options, self->feeds, self->feed_count,
                               self->fetches, self->fetch_count, self->outputs, err);
}

static fr_status make_strings(napi_env env, const fr_value *tensor, napi_value *array,
                              fr_error *err) {
    const fr_string *strings = fr_value_data(tensor);
    TRY_NAPI(napi_create_array(env, array));
    for (uint32_t i = 0; i < fr_value_count(tensor); i++) {
        napi_value item;
        const char *bytes = strings[i].size ? strings[i].data : "";
        TRY_NAPI(napi_create_string_utf8(env, bytes, strings[i].size, &item));
        TRY_NAPI(napi_set_element(env, *array, i, item));
    }
    return FR_OK;
}

static void destroy_tensor(napi_env env, void *elements, void *tensor) {
    (void)env, (void)elements;
    fr_value_destroy(tensor);
}

/* Leaves NULL in `*tensor` if the buffer takes it over. */
static fr_status make_buffer(napi_env env, fr_value **tensor, napi_value *buffer, fr_error *err) {
    void *elements = fr_value_data(*tensor), *copy;
    const size_t size = fr_value_count(*tensor) * fr_dtype_size(fr_value_dtype(*tensor));
    if (size > MOST_COPIED_BYTES) {
        const napi_status status =
            napi_create_external_arraybuffer(env, elements, size, destroy_tensor, *tensor, buffer);
        if (status == napi_ok) {
            *tensor = NULL;
            return FR_OK;
        }
        /* Node.js has then called the finalizer already. */
        if (status == napi_generic_failure) {
            *tensor = NULL;
            fail_from_napi(env, err);
            return fail(err, "an output has %zu bytes, more than an ArrayBuffer can hold", size);
        }
        /* Electron, for one, allows no foreign memory. */
    }
    TRY_NAPI(napi_create_arraybuffer(env, size, &copy, buffer));
    if (size)
        memcpy(copy, elements, size);
    return FR_OK;
}

/* Calls `assemble(dtype, data, ...dims)`, which is far quicker than setting fields from here. */
static fr_status make_output(napi_env env, napi_value assemble, scratch *memory, fr_value **tensor,
                             napi_value *result, fr_error *err) {
    const fr_dtype dtype = fr_value_dtype(*tensor);
    const size_t rank = fr_value_rank(*tensor);
    napi_value *arguments = scratch_array(memory, 2 + rank, sizeof(napi_value));
    if (!arguments)
        return out_of_memory(err);
    for (size_t axis = 0; axis < rank; axis++)
        TRY_NAPI(napi_create_int64(env, fr_value_dims(*tensor)[axis], &arguments[2 + axis]));
    TRY_NAPI(napi_create_uint32(env, dtype, &arguments[0]));
    TRY(dtype == FR_STRING ? make_strings(env, *tensor, &arguments[1], err)
                           : make_buffer(env, tensor, &arguments[1], err));
    TRY_NAPI(napi_call_function(env, assemble, assemble, 2 + rank, arguments, result));
    return FR_OK;
}

static fr_status conclude_run(napi_env env, job *base, napi_value *result, fr_error *err) {
    const running *self = (running *)base;
    napi_value assemble;
    TRY_NAPI(napi_get_reference_value(env, base->kept[1], &assemble));
    TRY_NAPI(napi_create_array_with_length(env, self->fetch_count, result));
    for (uint32_t i = 0; i < self->fetch_count; i++) {
        const fr_kind kind = fr_value_kind(self->outputs[i]);
        napi_value output = NULL;
        if (kind == FR_NONE)
            TRY_NAPI(napi_get_null(env, &output));
        else if (kind == FR_TENSOR)
            TRY(make_output(env, assemble, &base->memory, &self->outputs[i], &output, err));
        else
            return fail(err, "output '%.200s' is not a tensor", self->fetches[i]);
        TRY_NAPI(napi_set_element(env, *result, i, output));
    }
    return FR_OK;
}

static void deinit_run(job *base) {
    const running *self = (running *)base;
    for (uint32_t i = 0; self->feeds && i < self->feed_count; i++)
        fr_value_destroy((fr_value *)self->feeds[i].value);
    for (uint32_t i = 0; self->outputs && i < self->fetch_count; i++)
        fr_value_destroy(self->outputs[i]);
    fr_run_options_destroy(base->run_options);
}

const job_kind run_job = {sizeof(running), prepare_run, execute_run, conclude_run, deinit_run};
