/* Odd but well-formed graphs, which are optimised and run. The input is an ONNX file, and the
 * mutator keeps it one. */
#include "models.h"
#include "mutation.h"
#include "ops/registry.h"

/* An entry is repeated to make it likelier. */
static void (*const mutations[])(const mutation *m) = {
    resize_tensor,  resize_tensor,    resize_everywhere, resize_everywhere, resize_everywhere,
    change_rank,    change_type,      change_elements,   change_elements,   change_elements,
    feed_or_freeze, change_attribute, change_attribute,  change_attribute,  change_attribute,
    add_attribute,  change_opset,     change_operator,   change_inputs,     change_outputs,
    insert_node,    nest_node,        hollow_out,        hollow_out};

/* Settings that take other paths through the optimizer and the executor. */
static const char *const settings[][2] = {{"graph_optimization_level", "all"},
                                          {"graph_optimization_level", "extended"},
                                          {"precision", "fast"},
                                          {"enable_mem_pattern", "false"},
                                          {"extra_output", "*"},
                                          {"disabled_passes", "ConstantFolding"}};

/* Grafts the donor if there is one. Returns 0 if the result does not fit. */
static size_t mutate(fr_string original, fr_string donor, uint8_t *out, size_t capacity,
                     uint64_t random) {
    fr_arena arena = fr_arena_make(&fr_system_allocator);
    mutation m = {.model = parse_message(&arena, MODEL, original), .random = &random};
    m.graph =
        pick(&m, GRAPH) ? gather(m.model, GRAPH).items[0] : add_child(m.model, MODEL_GRAPH, GRAPH);
    if (donor.size)
        graft(&m, parse_message(&arena, MODEL, donor));
    fr_string result = serialise(m.model);
    const fr_string before = result;
    for (int tries = 0; !donor.size && tries < 8 && fr_text_equal(result, before); tries++) {
        DRAW_FROM(&random, mutations)(&m);
        result = serialise(m.model);
    }
    const size_t size = result.size <= capacity ? result.size : 0;
    memcpy(out, result.data, size);
    fr_arena_deinit(&arena);
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    const size_t new_size =
        mutate((fr_string){(const char *)data, size}, (fr_string){0}, data, capacity, seed);
    return new_size ? new_size : size;
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *host, size_t host_size, const uint8_t *donor,
                                 size_t donor_size, uint8_t *out, size_t capacity, unsigned seed) {
    /* libFuzzer asks half the time, but a joined model fails if either part does. */
    if (seed % 16)
        return 0;
    return mutate((fr_string){(const char *)host, host_size},
                  (fr_string){(const char *)donor, donor_size}, out, capacity, seed);
}

/* Rounding may change with optimisation, and with it whatever depends on data. */
static bool shapes_depend_on_data(const fr_model_info *info) {
    for (size_t i = 0; i < info->operator_count; i++) {
        const fr_op *op =
            fr_op_find(info->operators[i].domain, info->operators[i].name, FR_NEWEST_OPSET);
        if (!op || op->advance || fr_op_has(op, FR_OP_DYNAMIC | FR_OP_RANDOM))
            return true;
    }
    return false;
}

typedef struct trial {
    results outputs;
    bool has_settled_shapes;
} trial;

/* Unless `free_size` is negative, a second run has other shapes. */
static trial try_model(fr_string bytes, const fr_options *options, uint8_t filling,
                       int64_t free_size) {
    trial t = {0};
    fill_new_memory(filling);
    fr_session *session = create_session(bytes, options, &t.outputs.err);
    if (!session)
        return t;
    t = (trial){run_session(session, -1, 0), !shapes_depend_on_data(fr_session_info(session))};
    if (free_size >= 0)
        destroy_results(run_session(session, free_size, 0));
    fr_session_destroy(session);
    return t;
}

/* FR_FAIL is the status for running out of memory or time. */
static void check_optimised(const trial *plain, const results *optimised) {
    if (!plain->outputs.values)
        return;
    if (!optimised->values && optimised->err.status != FR_FAIL)
        report_finding("it fails only when optimised: %s", optimised->err.message);
    if (!optimised->values || !plain->has_settled_shapes)
        return;
    for (size_t i = 0; i < optimised->count; i++) {
        const fr_value *a = plain->outputs.values[i], *b = optimised->values[i];
        if (!fr_value_same_form(a, b))
            report_finding("output %zu is %s%s, but %s%s when optimised", i,
                           fr_dtype_name(a->dtype), fr_value_shape_text(a).text,
                           fr_dtype_name(b->dtype), fr_value_shape_text(b).text);
    }
}

static bool are_identical(const fr_value *a, const fr_value *b) {
    bool same = fr_value_same_form(a, b) && a->count == b->count;
    if (same && a->kind == FR_TENSOR && a->dtype != FR_STRING)
        return !a->count || memcmp(a->data, b->data, fr_value_bytes(a)) == 0;
    for (size_t i = 0; same && i < a->count; i++)
        same = a->kind == FR_TENSOR
                   ? fr_text_equal(((const fr_string *)a->data)[i], ((const fr_string *)b->data)[i])
                   : are_identical(&fr_value_items(a)[i], &fr_value_items(b)[i]);
    return same;
}

/* The sanitizers do not see reads of memory that was never written. */
static void check_repeatable(fr_string bytes, const fr_options *options, const results *first) {
    if (!first->values)
        return;
    const results second = try_model(bytes, options, 0x3c, -1).outputs;
    for (size_t i = 0; second.values && i < second.count; i++)
        if (!are_identical(first->values[i], second.values[i]))
            report_finding("output %zu depends on uninitialised memory", i);
    destroy_results(second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const fr_string bytes = {(const char *)data, size};
    uint64_t random = hash_bytes(data, size);
    fr_options *options = create_options(begin_case(SMALL_MEMORY_BYTES));
    set_option(options, "random_seed", "1");
    set_option(options, "run_timeout_ms", "200");
    set_option(options, "graph_optimization_level", "disabled");
    const trial plain = try_model(bytes, options, 0xff, -1);
    if (one_in(&random, 4))
        check_repeatable(bytes, options, &plain.outputs);

    const char *const *setting = DRAW_FROM(&random, settings);
    set_option(options, "graph_optimization_level", "all");
    set_option(options, setting[0], setting[1]);
    const trial optimised = try_model(bytes, options, 0xff, (int64_t)draw_below(&random, 4));
    if (!options->extra_outputs.count) /* they can be refused */
        check_optimised(&plain, &optimised.outputs);
    if (one_in(&random, 4))
        check_repeatable(bytes, options, &optimised.outputs);

    destroy_results(plain.outputs);
    destroy_results(optimised.outputs);
    fr_options_destroy(options);
    end_case();
    return 0;
}
