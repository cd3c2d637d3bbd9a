#include "models.h"

#include <stdlib.h>
#include <time.h>

#include "tensor/convert.h"

/* A declared shape may ask for more, and is then fed a smaller tensor, which is refused. */
#define MOST_INVENTED_ELEMENTS ((size_t)1 << 18)

static void *allocate_zeros(size_t count, size_t item_bytes) {
    void *memory = calloc(count + 1, item_bytes);
    if (!memory)
        report_finding("the harness is out of memory");
    return memory;
}

static void require(fr_status status, const fr_error *err) {
    if (status != FR_OK)
        report_finding("the harness failed: %s", err->message);
}

void set_option(fr_options *options, const char *name, const char *value) {
    fr_error err;
    require(fr_options_set(options, name, value, &err), &err);
}

fr_options *create_options(const fr_allocator *allocator) {
    static const char data[4096];
    fr_options *options;
    fr_error err;
    require(fr_options_create(&options, &err), &err);
    require(fr_options_add_external_file(options, DATA_FILE_NAME, data, sizeof data, &err), &err);
    options->allocator = allocator;
    set_option(options, "intra_op_num_threads", "1");
    fr_options_set_log_callback(options, discard_log, NULL);
    return options;
}

static void inspect_graph(const fr_graph *graph) {
    FR_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->attributes.count; i++) {
            const fr_attribute *attribute = &node->attributes.items[i];
            if (attribute->type == FR_ATTRIBUTE_TENSOR)
                inspect_value(attribute->tensor);
            if (attribute->type == FR_ATTRIBUTE_GRAPH)
                inspect_graph(attribute->graph);
        }
    }
}

static void inspect_model(const fr_model *model) {
    inspect_graph(model->graph);
    for (size_t i = 0; i < model->edges.count; i++) {
        const fr_edge *edge = model->edges.items[i];
        if (edge->constant && edge->use_count)
            inspect_value(edge->constant);
        if (edge->default_value)
            inspect_value(edge->default_value);
    }
}

void read_model(fr_string bytes) {
    fr_options *options = create_options(begin_case(SMALL_MEMORY_BYTES));
    const fr_read_settings settings = {.allocator = options->allocator,
                                       .logger = &(fr_logger){.callback = discard_log},
                                       .description_only = bytes.size % 8 == 0,
                                       .external_files = options->external_files};
    fr_model *model;
    fr_error err = {0};
    if (succeeded(fr_model_read_bytes(bytes.data, bytes.size, &settings, &model, &err), &err)) {
        inspect_description(&model->description->info);
        if (!settings.description_only)
            inspect_model(model);
        fr_model_destroy(model);
    }
    fr_options_destroy(options);
    end_case();
}

fr_session *create_session(fr_string bytes, const fr_options *options, fr_error *err) {
    fr_session *session;
    *err = (fr_error){0};
    if (succeeded(fr_session_create_from_bytes(bytes.data, bytes.size, options, &session, err),
                  err))
        inspect_description(fr_session_info(session));
    return session;
}

/* Its elements are small, so that they also serve as indices and sizes. */
static fr_value *invent_tensor(fr_dtype dtype, int rank, const int64_t *declared,
                               int64_t free_size) {
    static const char *const words[] = {"a b", "", "1", "\xc3\x89"};
    int64_t dims[FR_MAX_RANK];
    size_t count = 1;
    rank = rank < 0 ? 2 : FR_MIN(rank, FR_MAX_RANK);
    for (int axis = 0; axis < rank; axis++) {
        dims[axis] = declared && declared[axis] >= 0 ? declared[axis] : free_size;
        count = fr_size_mul(count, (size_t)dims[axis]);
    }
    fr_value *tensor;
    if (fr_tensor_create(dtype, dims, count > MOST_INVENTED_ELEMENTS ? 0 : (size_t)rank, &tensor,
                         NULL) != FR_OK)
        return NULL;
    for (size_t i = 0; i < tensor->count; i++) {
        void *element = (char *)tensor->data + i * fr_dtype_size(dtype);
        if (dtype == FR_STRING)
            *(fr_string *)element = fr_text_of(words[i % FR_COUNT_OF(words)]);
        else if (fr_dtype_in(dtype, FR_CONVERTIBLE))
            fr_convert(element, dtype, &(int32_t){(int32_t)((i + 1) % 3)}, FR_INT32, 1);
    }
    return tensor;
}

/* NULL, which is an empty optional, if that fails. */
static fr_value *invent_value(const fr_port *port, int64_t free_size) {
    const bool is_map = port->kind == FR_MAP;
    if (port->is_optional && free_size == 0)
        return NULL;
    fr_value *tensor = invent_tensor(port->dtype, is_map ? 1 : port->rank, port->dims, free_size);
    if (!tensor || (!is_map && port->kind != FR_SEQUENCE))
        return tensor;
    fr_value *keys = is_map ? invent_tensor(port->key_dtype, 1, NULL, free_size) : NULL;
    const fr_value *const items[] = {tensor, tensor, tensor};
    fr_value *container = NULL;
    fr_error err = {0};
    succeeded(is_map ? fr_map_create(keys, tensor, &container, &err)
                     : fr_sequence_create(port->dtype, items,
                                          FR_MIN((size_t)free_size, FR_COUNT_OF(items)), &container,
                                          &err),
              &err);
    fr_value_destroy(keys);
    fr_value_destroy(tensor);
    return container;
}

static bool is_past(void *deadline) {
    return clock() > *(const clock_t *)deadline;
}

static results run_with_feeds(fr_session *session, const fr_feed *feeds, size_t feed_count,
                              double cpu_seconds) {
    const size_t count = fr_model_port_count(fr_session_info(session), FR_PORT_OUTPUT);
    results outputs = {.values = (fr_value **)allocate_zeros(count, sizeof(fr_value *)),
                       .count = count};
    clock_t deadline = clock() + (clock_t)(cpu_seconds * CLOCKS_PER_SEC);
    fr_run_options *options;
    fr_error err = {0};
    require(fr_run_options_create(&options, &err), &err);
    fr_run_options_set_poll(options, is_past, &deadline);
    const fr_status status =
        fr_session_run_with(session, options, feeds, feed_count, NULL, count, outputs.values, &err);
    fr_run_options_destroy(options);
    if (!succeeded(status, &err)) {
        destroy_results(outputs);
        return (results){.err = err};
    }
    for (size_t i = 0; i < count; i++)
        inspect_value(outputs.values[i]);
    return outputs;
}

results run_session(fr_session *session, int64_t free_size, double cpu_seconds) {
    const fr_model_info *info = fr_session_info(session);
    const size_t required_count = fr_model_port_count(info, FR_PORT_INPUT);
    const size_t count =
        required_count + (free_size < 0 ? 0 : fr_model_port_count(info, FR_PORT_OVERRIDABLE));
    fr_feed *feeds = allocate_zeros(count, sizeof *feeds);
    for (size_t i = 0; i < count; i++) {
        const fr_port *port = i < required_count
                                  ? fr_model_port(info, FR_PORT_INPUT, i)
                                  : fr_model_port(info, FR_PORT_OVERRIDABLE, i - required_count);
        feeds[i] = (fr_feed){port->name, invent_value(port, free_size < 0 ? 1 : free_size)};
    }
    const results outputs = run_with_feeds(session, feeds, count, cpu_seconds);
    for (size_t i = 0; i < count; i++)
        fr_value_destroy((fr_value *)feeds[i].value);
    free(feeds);
    return outputs;
}

void destroy_results(results outputs) {
    for (size_t i = 0; i < outputs.count; i++)
        fr_value_destroy(outputs.values[i]);
    free((void *)outputs.values);
}
