/* The public functions for custom operators. */
#include <string.h>

#include "formats/loader.h"
#include "ops/contrib/nchwc.h"
#include "ops/custom/operator.h"
#include "ops/custom/view.h"
#include "session/api.h"
#include "session/options.h"

/* The size of fr_custom_operator in the first release. */
#define LEAST_DEFINITION_BYTES (offsetof(fr_custom_operator, destroy) + sizeof(void (*)(void *)))

/* ---- Adding an operator ---- */

/* Fields that an older program lacks are zero. Those of a newer one must be. */
static fr_status read_definition(const fr_custom_operator *given, fr_custom_operator *definition,
                                 fr_error *err) {
    if (given->size < LEAST_DEFINITION_BYTES)
        return fr_fail(err, FR_INVALID_ARGUMENT,
                       "a custom operator's size must be sizeof(fr_custom_operator), not %zu",
                       given->size);
    for (size_t i = sizeof *definition; i < given->size; i++)
        if (((const char *)given)[i])
            return fr_fail(err, FR_NOT_IMPLEMENTED,
                           "a custom operator sets fields that are newer than Ferrule " FR_VERSION);
    *definition = (fr_custom_operator){0};
    memcpy(definition, given, FR_MIN(given->size, sizeof *definition));
    if (!definition->name || !definition->name[0])
        return fr_fail(err, FR_INVALID_ARGUMENT, "a custom operator needs a name");
    const char *domain = definition->domain ? definition->domain : "";
    definition->domain = fr_canonical_domain(fr_text_of(domain)).data;
    return FR_OK;
}

/* NULL if there is none. */
static const char *objection(const fr_options *options, const fr_custom_operator *d) {
    if (!d->run)
        return "has no run function";
    if (strcmp(d->domain, FR_DOMAIN_PRIVATE) == 0 || strcmp(d->domain, FR_DOMAIN_NCHWC) == 0)
        return "is in a reserved domain";
    if (d->min_inputs > FR_MIN(d->max_inputs, INT_MAX))
        return "has a min_inputs that is above its max_inputs, or too large";
    if (d->min_outputs > FR_MIN(d->max_outputs, INT_MAX))
        return "has a min_outputs that is above its max_outputs, or too large";
    if (!d->max_outputs)
        return "has no outputs";
    for (size_t i = 0; i < options->operators.count; i++) {
        const fr_custom_operator *other = &options->operators.items[i];
        if (other->since_opset == d->since_opset && strcmp(other->name, d->name) == 0 &&
            strcmp(other->domain, d->domain) == 0)
            return "has already been added for that opset";
    }
    return NULL;
}

fr_status fr_options_add_operator(fr_options *options, const fr_custom_operator *definition,
                                  fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(options, err);
    FR_REQUIRE_ARGUMENT(definition, err);
    fr_custom_operator copy;
    FR_TRY(read_definition(definition, &copy, err));
    const char *reason = objection(options, &copy);
    if (reason)
        return fr_fail(err, FR_INVALID_ARGUMENT, "the custom operator %.256s%s%.256s %s",
                       copy.domain, copy.domain[0] ? "." : "", copy.name, reason);
    copy.domain = fr_arena_string(&options->arena, copy.domain);
    copy.name = fr_arena_string(&options->arena, copy.name);
    return copy.domain && copy.name && FR_PUSH(&options->arena, &options->operators, copy)
               ? FR_OK
               : fr_out_of_memory(err);
}

/* ---- For its callbacks ---- */

const fr_value *fr_custom_find_attribute(const fr_custom_node *node, const char *name) {
    for (size_t i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, name) == 0)
            return node->attributes[i].value;
    return NULL;
}

void fr_custom_log(const fr_custom_node *node, fr_severity severity, const char *message) {
    fr_log(((const fr_custom_view *)node)->logger, FR_MIN(severity, FR_LOG_FATAL),
           "node '%s' (%s): %s", node->name, node->operator_name, message);
}

static fr_status check_output(const fr_custom_node *node, size_t index, const int64_t *dims,
                              size_t rank, fr_error *err) {
    if (index >= node->output_count)
        return fr_fail(err, FR_INVALID_ARGUMENT, "there is no output %zu: the node has %zu", index,
                       node->output_count);
    if (rank > FR_MAX_RANK)
        return fr_fail(err, FR_INVALID_ARGUMENT, "rank %zu is above the limit of %d", rank,
                       FR_MAX_RANK);
    if (rank && !dims)
        return fr_fail(err, FR_INVALID_ARGUMENT, "the rank is %zu, but dims is NULL", rank);
    return FR_OK;
}

fr_status fr_custom_describe_output(fr_custom_node *node, size_t index, fr_dtype dtype,
                                    const int64_t *dims, int rank, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(node, err);
    const fr_custom_view *view = (const fr_custom_view *)node;
    if (!view->inference)
        return fr_fail(err, FR_INVALID_ARGUMENT, "only `infer` may describe an output");
    FR_TRY(check_output(node, index, dims, (size_t)FR_MAX(rank, 0), err));
    if (dtype != FR_UNDEFINED && !fr_dtype_size(dtype))
        return fr_fail(err, FR_INVALID_ARGUMENT, "unknown element type %d", (int)dtype);
    fr_info *info = &view->inference->outputs[index];
    fr_info_set_tensor(info, dtype, FR_MAX(rank, FR_UNKNOWN_RANK));
    for (int axis = 0; axis < rank; axis++) {
        const fr_free_size *size = fr_custom_free_size(view, dims[axis]);
        if (size || dims[axis] >= 0)
            info->dims[axis] = size ? size->dim : fr_dim_of(dims[axis]);
    }
    return FR_OK;
}

fr_status fr_custom_make_output(fr_custom_call *call, size_t index, fr_dtype dtype,
                                const int64_t *dims, size_t rank, fr_value **tensor,
                                fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(tensor, err);
    *tensor = NULL;
    FR_REQUIRE_ARGUMENT(call, err);
    FR_TRY(check_output(call->node, index, dims, rank, err));
    const fr_call *inside = fr_custom_call_inside(call);
    if (inside->outputs[index]->kind != FR_NONE)
        return fr_fail(err, FR_INVALID_ARGUMENT, "output %zu has already been made", index);
    fr_value made = {0};
    FR_TRY(fr_value_describe(&made, dtype, dims, (int)rank, err));
    FR_TRY(fr_value_allocate(&made, inside->heap, err));
    for (size_t i = 0; dtype == FR_STRING && i < made.count; i++)
        ((fr_string *)made.data)[i] = (fr_string){"", 0};
    *tensor = inside->outputs[index];
    **tensor = made;
    return FR_OK;
}

char *fr_custom_allocate_text(fr_custom_call *call, size_t size) {
    return FR_NEW(fr_custom_call_inside(call)->text, char, size);
}

typedef struct shared_task {
    void (*task)(void *user_data, size_t begin, size_t end);
    void *user_data;
} shared_task;

static void run_range(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const shared_task *shared = context;
    shared->task(shared->user_data, begin, end);
}

void fr_custom_parallel(fr_custom_call *call, size_t count,
                        void (*task)(void *user_data, size_t begin, size_t end), void *user_data) {
    /* The caller has no way to learn that a deadline left items undone. */
    fr_parallel(fr_pool_untimed(fr_custom_call_inside(call)->pool), count, SIZE_MAX, run_range,
                &(shared_task){task, user_data});
}
