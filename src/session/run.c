/* Running a session: feeds are checked against the model's declarations, then lent to a context. */
#include "session/run.h"

#include <string.h>

#include "base/clock.h"
#include "session/api.h"
#include "session/devices.h"
#include "session/limits.h"
#include "session/session.h"

typedef struct request {
    fr_run_control control;
    const fr_feed *feeds;
    size_t feed_count;
    const char *const *output_names;
    const char *const *output_devices;
    size_t output_count;
    fr_value **outputs;
    fr_value *const *targets; /* may be NULL */
} request;

struct fr_run {
    request request;
    fr_session *session;
    fr_context *context; /* NULL once the run has ended */
    int64_t start_ns, execution_start_ns;
    size_t earlier_refusals; /* of the session's memory cap */
    bool has_outputs;        /* which are complete when the device is done */
};

static bool has_memory_limit(const fr_session *session) {
    return session->execution.allocator != session->allocator;
}

static fr_context *take_context(fr_session *session) {
    for (size_t i = 0; i < FR_KEPT_CONTEXTS; i++) {
        fr_context *context = atomic_exchange(&session->idle_contexts[i], NULL);
        if (context)
            return context;
    }
    return fr_context_create(session->program);
}

static void return_context(fr_session *session, fr_context *context) {
    for (size_t i = 0; i < FR_KEPT_CONTEXTS; i++) {
        fr_context *vacant = NULL;
        if (atomic_compare_exchange_strong(&session->idle_contexts[i], &vacant, context))
            return;
    }
    fr_context_destroy(context);
}

static fr_status find_port(const fr_session *session, fr_port_role role, const char *name,
                           const fr_port **port, fr_error *err) {
    const bool is_input = role == FR_PORT_INPUT;
    if (!name)
        return fr_fail(err, FR_INVALID_ARGUMENT, "the name of an input or output is NULL");
    *port = fr_table_get(is_input ? &session->inputs : &session->outputs, name, strlen(name));
    if (*port)
        return FR_OK;
    const char *what = is_input ? "input" : "output";
    fr_error_set(err, FR_INVALID_ARGUMENT, "the model has no %s named '%.200s'; its %ss are:", what,
                 name, what);
    for (size_t i = 0; i < session->description->ports[role].count; i++)
        fr_error_append(err, "%s '%s'", i ? "," : "",
                        session->description->ports[role].items[i].name);
    return FR_INVALID_ARGUMENT;
}

/* Its place among the program's inputs, where the overridable ones follow the others. */
static size_t input_index(const fr_description *description, const fr_port *port) {
    const size_t required_count = description->ports[FR_PORT_INPUT].count;
    const size_t index =
        ((uintptr_t)port - (uintptr_t)description->ports[FR_PORT_INPUT].items) / sizeof *port;
    return index < required_count
               ? index
               : required_count + (size_t)(port - description->ports[FR_PORT_OVERRIDABLE].items);
}

static fr_status check_type(const fr_port *port, const fr_value *value, fr_error *err) {
    const fr_value *map =
        value->kind == FR_SEQUENCE && value->count ? fr_value_items(value) : value;
    const fr_dtype key_dtype = map->kind == FR_MAP ? fr_value_items(map)->dtype : FR_UNDEFINED;
    const bool items_fit = map->kind == FR_SEQUENCE ? !map->count : key_dtype == port->key_dtype;
    if (port->kind == FR_NONE || (value->kind == FR_NONE && port->is_optional) ||
        (value->kind == port->kind && value->dtype == port->dtype && items_fit))
        return FR_OK;
    if (value->kind == FR_NONE)
        return fr_fail(err, FR_INVALID_ARGUMENT, "input '%s' must be %s, but has no value",
                       port->name, port->type);
    return fr_fail(err, FR_INVALID_ARGUMENT, "input '%s' must be %s, but is %s(%s%s%s)", port->name,
                   port->type, fr_kind_name(value->kind), key_dtype ? fr_dtype_name(key_dtype) : "",
                   key_dtype ? "," : "", fr_dtype_name(value->dtype));
}

static fr_status check_shape(const fr_port *port, const fr_value *value, fr_error *err) {
    if (value->kind != FR_TENSOR || port->rank < 0)
        return FR_OK;
    bool fits = value->rank == port->rank;
    for (int axis = 0; fits && axis < port->rank; axis++)
        fits = port->dims[axis] < 0 || port->dims[axis] == value->dims[axis];
    if (fits)
        return FR_OK;
    return fr_fail(err, FR_INVALID_ARGUMENT, "input '%s' must have shape %s, but has %s",
                   port->name, fr_dims_text(port->dims, port->rank).text,
                   fr_value_shape_text(value).text);
}

static fr_status lend_feed(const fr_session *session, fr_context *context, const fr_feed *feed,
                           bool *is_fed, fr_error *err) {
    const fr_port *port;
    FR_TRY(find_port(session, FR_PORT_INPUT, feed->name, &port, err));
    const size_t index = input_index(session->description, port);
    if (is_fed[index])
        return fr_fail(err, FR_INVALID_ARGUMENT, "input '%s' is fed twice", port->name);
    is_fed[index] = true;
    fr_value *value =
        fr_context_set_input(context, index, feed->value ? feed->value : &(fr_value){0});
    /* Clients feed a scalar as a vector of one, and ONNX Runtime lets them. */
    if (port->rank == 0 && value->kind == FR_TENSOR && value->count == 1)
        value->rank = 0;
    FR_TRY(check_type(port, value, err));
    FR_TRY(check_shape(port, value, err));
    return value->device ? fr_context_settle_input(context, index, err) : FR_OK;
}

static fr_status lend_feeds(const fr_session *session, fr_context *context, const request *r,
                            fr_error *err) {
    const size_t input_count = (size_t)session->program->main.inputs.count;
    bool *is_fed = FR_NEW(&context->workspace.scratch, bool, input_count);
    if (!is_fed)
        return fr_out_of_memory(err);
    for (size_t i = 0; i < r->feed_count; i++)
        FR_TRY(lend_feed(session, context, &r->feeds[i], is_fed, err));

    fr_status status = FR_OK;
    for (size_t i = 0; i < input_count; i++) {
        if (is_fed[i])
            continue;
        fr_context_set_input(context, i, NULL);
        const fr_port *port = fr_model_port(&session->description->info, FR_PORT_INPUT, i);
        if (port && !port->is_optional && status == FR_OK)
            status =
                fr_fail(err, FR_INVALID_ARGUMENT, "required inputs are missing: '%s'", port->name);
        else if (port && !port->is_optional)
            fr_error_append(err, ", '%s'", port->name);
    }
    return status;
}

static fr_status find_output(const fr_session *session, const request *r, size_t position,
                             size_t *index, fr_error *err) {
    const size_t count = session->description->ports[FR_PORT_OUTPUT].count;
    *index = position;
    if (!r->output_names && r->output_count > count)
        return fr_fail(err, FR_INVALID_ARGUMENT,
                       "%zu outputs were asked for, but the model has %zu", r->output_count, count);
    if (r->output_names) {
        const fr_port *port;
        FR_TRY(find_port(session, FR_PORT_OUTPUT, r->output_names[position], &port, err));
        *index = (size_t)(port - session->description->ports[FR_PORT_OUTPUT].items);
    }
    return FR_OK;
}

static fr_status find_output_device(const request *r, size_t position, fr_device **device,
                                    fr_error *err) {
    *device = NULL;
    return r->output_devices ? fr_find_device(r->output_devices[position], device, err) : FR_OK;
}

static fr_status move_outputs(const request *r, fr_error *err) {
    for (size_t i = 0; i < r->output_count; i++) {
        fr_device *device;
        FR_TRY(find_output_device(r, i, &device, err));
        if (r->outputs[i] && r->outputs[i]->kind == FR_TENSOR && r->outputs[i]->dtype != FR_STRING)
            FR_TRY(fr_value_move(r->outputs[i], device, err));
    }
    return FR_OK;
}

static fr_value *target_of(const request *r, size_t position) {
    return r->targets ? r->targets[position] : NULL;
}

static fr_status set_targets(const fr_run *run, fr_error *err) {
    const request *r = &run->request;
    for (size_t i = 0, index; i < r->output_count; i++) {
        const fr_value *target = target_of(r, i);
        FR_TRY(find_output(run->session, r, i, &index, err));
        if (target && (target->kind != FR_TENSOR || target->dtype == FR_STRING))
            return fr_fail(err, FR_INVALID_ARGUMENT, "target %zu must be a tensor of numbers", i);
        if (target)
            fr_context_set_target(run->context, index, target);
    }
    return FR_OK;
}

/* Nothing is copied unless everything fits. */
static fr_status fill_targets(const fr_run *run, fr_error *err) {
    const request *r = &run->request;
    for (size_t i = 0, index; i < r->output_count; i++) {
        const fr_value *target = r->targets[i], *output = r->outputs[i];
        FR_TRY(find_output(run->session, r, i, &index, err));
        if (target && output && !fr_value_same_form(target, output))
            return fr_fail(err, FR_INVALID_ARGUMENT, "output '%s' is bound to %s %s, but is %s %s",
                           run->session->description->ports[FR_PORT_OUTPUT].items[index].name,
                           fr_dtype_name(target->dtype), fr_value_shape_text(target).text,
                           output->kind == FR_TENSOR ? fr_dtype_name(output->dtype)
                                                     : fr_kind_name(output->kind),
                           fr_value_shape_text(output).text);
    }
    for (size_t i = 0; i < r->output_count; i++) {
        if (!r->targets[i] || !r->outputs[i])
            continue;
        FR_TRY(fr_tensor_copy(r->targets[i], r->outputs[i], err));
        fr_value_destroy(r->outputs[i]);
        r->outputs[i] = NULL;
    }
    return FR_OK;
}

static fr_status take_outputs(const fr_run *run, fr_error *err) {
    const request *r = &run->request;
    for (size_t i = 0; i < r->output_count; i++) {
        size_t index;
        FR_TRY(find_output(run->session, r, i, &index, err));
        if (target_of(r, i) && fr_context_has_filled(run->context, index, r->targets[i]))
            continue;
        r->outputs[i] = fr_value_handle_create(run->session->allocator);
        if (!r->outputs[i])
            return fr_out_of_memory(err);
        fr_device *device;
        FR_TRY(find_output_device(r, i, &device, err));
        FR_TRY(fr_context_take_output(run->context, index, device, r->outputs[i], err));
    }
    return FR_OK;
}

/* ---- The stages of a run. One that leaves it its context has given the device work. ---- */

static fr_status end(fr_run *run, fr_status status) {
    const request *r = &run->request;
    fr_context_finish(run->context, status == FR_OK);
    return_context(run->session, run->context);
    run->context = NULL;
    fr_profile_phase(r->control.profiler, "model_run", run->start_ns);
    for (size_t i = 0; status != FR_OK && i < r->output_count; i++) {
        fr_value_destroy(r->outputs[i]);
        r->outputs[i] = NULL;
    }
    for (size_t i = 0; has_memory_limit(run->session) && i < r->output_count; i++)
        fr_buffer_uncount(r->outputs[i] ? r->outputs[i]->buffer : NULL);
    return status;
}

static fr_status end_on_failure(fr_run *run, fr_status status, fr_error *err) {
    fr_session *session = run->session;
    if (status != FR_OK && run->context)
        end(run, status);
    if (status == FR_OK || atomic_load(&session->cap.refusal_count) == run->earlier_refusals)
        return status;
    /* What idle contexts keep must not count against the next run too. */
    for (size_t i = 0; i < FR_KEPT_CONTEXTS; i++)
        fr_context_destroy(atomic_exchange(&session->idle_contexts[i], NULL));
    return fr_blame_cap(&session->cap, run->earlier_refusals, true, status, err);
}

static fr_status deliver(fr_run *run, fr_error *err) {
    const request *r = &run->request;
    const fr_status status = r->output_devices ? move_outputs(r, err) : FR_OK;
    return end(run, status == FR_OK && r->targets ? fill_targets(run, err) : status);
}

static fr_status follow_execution(fr_run *run, fr_error *err) {
    if (!fr_context_is_paused(run->context)) {
        fr_profile_phase(run->request.control.profiler, "SequentialExecutor::Execute",
                         run->execution_start_ns);
        FR_TRY(take_outputs(run, err));
        run->has_outputs = true;
    }
    fr_queue *queue = run->context->workspace.queue;
    return queue ? queue->methods->submit(queue, err) : deliver(run, err);
}

static fr_status begin(fr_run *run, fr_error *err) {
    const request *r = &run->request;
    run->start_ns = r->control.profiler ? fr_clock_ns() : 0;
    run->earlier_refusals = atomic_load(&run->session->cap.refusal_count);
    run->context = take_context(run->session);
    if (!run->context)
        return fr_out_of_memory(err);
    size_t index;
    for (size_t i = 0; i < r->output_count; i++)
        FR_TRY(find_output(run->session, r, i, &index, err));
    FR_TRY(lend_feeds(run->session, run->context, r, err));
    if (r->targets)
        FR_TRY(set_targets(run, err));
    run->execution_start_ns = r->control.profiler ? fr_clock_ns() : 0;
    FR_TRY(fr_context_run(run->context, &r->control, err));
    return follow_execution(run, err);
}

static fr_status resume(fr_run *run, fr_error *err) {
    fr_queue *queue = run->context->workspace.queue;
    FR_TRY(queue->methods->wait(queue, err));
    if (run->has_outputs)
        return deliver(run, err);
    FR_TRY(fr_context_resume(run->context, err));
    return follow_execution(run, err);
}

static fr_run_control control_of(const fr_session *session, const fr_run_options *options) {
    fr_run_control control = {session->logger, .profiler = fr_profiler_is_on(session->profiler)
                                                               ? session->profiler
                                                               : NULL};
    if (options) {
        fr_log_options_apply(&options->logging.log, &control.logger);
        control.terminate = &options->terminate;
        control.should_stop = options->should_stop;
        control.poll_data = options->poll_data;
        control.step_callback = options->step_callback;
        control.step_data = options->step_data;
    }
    return control;
}

fr_status fr_session_run(fr_session *session, const fr_feed *feeds, size_t feed_count,
                         const char *const *output_names, size_t output_count, fr_value **outputs,
                         fr_error *err) {
    return fr_session_run_on(session, NULL, feeds, feed_count, output_names, NULL, output_count,
                             outputs, err);
}

fr_status fr_session_run_with(fr_session *session, const fr_run_options *options,
                              const fr_feed *feeds, size_t feed_count,
                              const char *const *output_names, size_t output_count,
                              fr_value **outputs, fr_error *err) {
    return fr_session_run_on(session, options, feeds, feed_count, output_names, NULL, output_count,
                             outputs, err);
}

fr_status fr_session_run_on(fr_session *session, const fr_run_options *options,
                            const fr_feed *feeds, size_t feed_count,
                            const char *const *output_names, const char *const *output_devices,
                            size_t output_count, fr_value **outputs, fr_error *err) {
    return fr_session_run_into(session, options, feeds, feed_count, output_names, output_devices,
                               NULL, output_count, outputs, err);
}

fr_status fr_session_run_into(fr_session *session, const fr_run_options *options,
                              const fr_feed *feeds, size_t feed_count,
                              const char *const *output_names, const char *const *output_devices,
                              fr_value *const *targets, size_t output_count, fr_value **outputs,
                              fr_error *err) {
    FR_ENSURE_ERROR(err);
    if (output_count)
        FR_REQUIRE_ARGUMENT(outputs, err);
    for (size_t i = 0; i < output_count; i++)
        outputs[i] = NULL;
    FR_REQUIRE_ARGUMENT(session, err);
    if (feed_count)
        FR_REQUIRE_ARGUMENT(feeds, err);

    fr_run run = {{control_of(session, options), feeds, feed_count, output_names, output_devices,
                   output_count, outputs, targets},
                  .session = session};
    fr_status status = begin(&run, err);
    while (status == FR_OK && run.context)
        status = resume(&run, err);
    return end_on_failure(&run, status, err);
}

/* ---- Runs that leave the waiting to their caller ---- */

static fr_status keep_if_paused(fr_run **run, fr_status status, fr_error *err) {
    status = end_on_failure(*run, status, err);
    if (!(*run)->context) {
        fr_release((*run)->session->allocator, *run, sizeof **run);
        *run = NULL;
    }
    return status;
}

fr_status fr_run_begin(fr_session *session, const fr_run_options *options, const fr_feed *feeds,
                       size_t feed_count, const char *const *output_names,
                       const char *const *output_devices, size_t output_count, fr_value **outputs,
                       fr_run **run, fr_error *err) {
    for (size_t i = 0; i < output_count; i++)
        outputs[i] = NULL;
    *run = fr_allocate(session->allocator, sizeof **run);
    if (!*run)
        return fr_out_of_memory(err);
    **run = (fr_run){{control_of(session, options), feeds, feed_count, output_names, output_devices,
                      output_count, outputs, NULL},
                     .session = session};
    return keep_if_paused(run, begin(*run, err), err);
}

fr_status fr_run_resume(fr_run **run, fr_error *err) {
    return keep_if_paused(run, resume(*run, err), err);
}

void fr_run_abandon(fr_run **run) {
    if (*run)
        keep_if_paused(run, FR_FAIL, &(fr_error){0});
}
