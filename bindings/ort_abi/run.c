/* Running a session. */
#include <stdlib.h>
#include <string.h>

#include "session.h"
#include "value.h"

/* The arrays that ferrule.h takes, and the new values until all of them are made. */
typedef struct arrays {
    fr_feed *feeds; /* the inputs, then the adapters' tensors */
    size_t feed_count;
    fr_value **targets, **results;
    OrtValue **made;
} arrays;

static bool have_one_form(const fr_value *a, const fr_value *b) {
    if (fr_value_kind(a) != fr_value_kind(b) || fr_value_dtype(a) != fr_value_dtype(b))
        return false;
    const size_t rank = fr_value_rank(a);
    return fr_value_kind(a) != FR_TENSOR ||
           (rank == fr_value_rank(b) &&
            (!rank || memcmp(fr_value_dims(a), fr_value_dims(b), rank * sizeof(int64_t)) == 0));
}

/* The library has filled the given tensors of numbers. Any other given value takes its result. */
static OrtStatus *deliver(const ort_request *request, const arrays *a) {
    OrtValue **outputs = request->outputs;
    for (size_t i = 0; i < request->output_count; i++) {
        if (a->targets[i])
            ort_value_store(outputs[i]);
        else if (outputs[i] && !have_one_form(outputs[i]->contents, a->results[i]))
            return ort_fail(ORT_INVALID_ARGUMENT,
                            "output '%s' is bound to a value of another type or shape",
                            request->output_names[i]);
        if (outputs[i])
            continue;
        fr_value *result = a->results[i];
        a->results[i] = NULL;
        TRY(ort_value_adopt(result, &a->made[i]));
    }
    for (size_t i = 0; i < request->output_count; i++) {
        if (!a->results[i])
            continue;
        /* A sequence may share the tensor, so its elements stay where they are. */
        if (fr_value_kind(a->results[i]) == FR_TENSOR) {
            TRY(ort_tensor_fill(outputs[i], a->results[i]));
        } else {
            ort_value_replace(outputs[i], a->results[i]);
            a->results[i] = NULL;
        }
    }
    for (size_t i = 0; i < request->output_count; i++)
        if (a->made[i])
            outputs[i] = ort_value_retain(a->made[i]);
    return NULL;
}

static OrtStatus *run(OrtSession *session, const ort_request *request, const arrays *a) {
    for (size_t i = 0; i < request->input_count; i++)
        a->feeds[i] = (fr_feed){request->input_names[i], ort_value_load(request->inputs[i])};
    for (size_t i = request->input_count; i < a->feed_count; i++)
        a->feeds[i] = request->options->adapter_feeds[i - request->input_count];
    bool has_targets = false;
    for (size_t i = 0; i < request->output_count; i++) {
        if (request->outputs[i] && ort_holds_numbers(request->outputs[i]->contents)) {
            a->targets[i] = request->outputs[i]->contents;
            has_targets = true;
        }
    }
    fr_error err;
    TRY(ort_check(fr_session_run_into(
                      session->session, request->options ? request->options->options : NULL,
                      a->feeds, a->feed_count, request->output_names, request->output_devices,
                      has_targets ? a->targets : NULL, request->output_count, a->results, &err),
                  &err));
    return deliver(request, a);
}

OrtStatus *ort_session_run(OrtSession *session, const ort_request *request) {
    const size_t feed_count =
        request->input_count + (request->options ? request->options->adapter_feed_count : 0);
    const size_t count = request->output_count;
    if (!count)
        return ort_fail(ORT_INVALID_ARGUMENT, "at least one output must be asked for");
    arrays a = {.feeds = calloc(1, feed_count * sizeof(fr_feed) + 3 * count * sizeof(void *)),
                .feed_count = feed_count};
    if (!a.feeds)
        return ort_out_of_memory();
    a.targets = (fr_value **)(a.feeds + feed_count);
    a.results = a.targets + count;
    a.made = (OrtValue **)(a.results + count);
    OrtStatus *status = run(session, request, &a);
    for (size_t i = 0; i < count; i++) {
        fr_value_destroy(a.results[i]);
        ort_ReleaseValue(a.made[i]);
    }
    free(a.feeds);
    return status;
}

OrtStatus *ort_Run(OrtSession *session, const OrtRunOptions *options,
                   const char *const *input_names, const OrtValue *const *inputs,
                   size_t input_count, const char *const *output_names, size_t output_count,
                   OrtValue **outputs) {
    REQUIRE(session, outputs);
    REQUIRE_EACH(input_names, input_count);
    REQUIRE_EACH(inputs, input_count);
    REQUIRE_EACH(output_names, output_count);
    return ort_session_run(session, &(ort_request){options, input_names, inputs, input_count,
                                                   output_names, NULL, outputs, output_count});
}
