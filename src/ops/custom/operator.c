#include "ops/custom/operator.h"

#include <string.h>

#include "ops/custom/view.h"
#include "ops/registry.h"

typedef struct fr_custom_op {
    fr_op op;
    fr_custom_operator definition;
    fr_custom_ops *owner;
} fr_custom_op;

typedef struct fr_custom_instance {
    fr_custom_view view;
    fr_value *constants; /* by input: references that keep their elements for the session */
    bool *is_used;       /* by output */
    void *state;
    void (*destroy)(void *state); /* NULL until there is a state to destroy */
    struct fr_custom_instance *next;
} fr_custom_instance;

typedef struct custom_attrs {
    const fr_custom_instance *instance;
} custom_attrs;

typedef struct running_call {
    fr_custom_call call; /* first, so that the public pointer converts back */
    fr_call *inside;
} running_call;

fr_call *fr_custom_call_inside(fr_custom_call *call) {
    return ((running_call *)call)->inside;
}

/* A callback starts with an empty message, and may leave it so. */
static fr_status outcome(fr_status status, fr_error *err) {
    if (status == FR_OK)
        return FR_OK;
    err->message[sizeof err->message - 1] = '\0';
    if (!err->message[0])
        fr_error_set(err, status, "the custom operator failed, and gave no reason");
    return err->status = status;
}

#define CALL_BACK(err, call) ((err)->message[0] = '\0', outcome(call, err))

/* ---- Loading ---- */

/* To the engine every custom operator is variadic, so that a node keeps its own counts. */
static fr_status check_counts(const fr_node *node, const fr_custom_operator *definition,
                              fr_error *err) {
    int inputs = node->input_count, outputs = node->output_count;
    while (inputs > 0 && !fr_node_input(node, inputs - 1))
        inputs--;
    while (outputs > 0 && !node->outputs[outputs - 1]->name[0])
        outputs--;
    if ((size_t)inputs > definition->max_inputs)
        return fr_fail(err, FR_INVALID_GRAPH, "has %d inputs, but takes at most %zu", inputs,
                       definition->max_inputs);
    if ((size_t)outputs > definition->max_outputs)
        return fr_fail(err, FR_INVALID_GRAPH, "has %d outputs, but gives at most %zu", outputs,
                       definition->max_outputs);
    return FR_OK;
}

static fr_status custom_parse(fr_parser *parser, void *attrs) {
    (void)attrs;
    const fr_custom_op *custom = parser->op->variant;
    for (size_t i = 0; i < parser->node->attributes.count; i++) {
        fr_attribute *attribute = &parser->node->attributes.items[i];
        if (attribute->type == FR_ATTRIBUTE_GRAPH || attribute->type == FR_ATTRIBUTE_TYPE)
            return fr_fail(parser->err, FR_NOT_IMPLEMENTED,
                           "attribute '%s' is a %s, which a custom operator cannot take",
                           attribute->name,
                           attribute->type == FR_ATTRIBUTE_GRAPH ? "graph" : "type");
        attribute->was_read = true;
    }
    return check_counts(parser->node, &custom->definition, parser->err);
}

static fr_status ask_definition(fr_inference *inference, fr_arena *arena) {
    const fr_custom_op *custom = inference->op->variant;
    fr_error *err = inference->err;
    fr_custom_view view;
    FR_TRY(
        fr_custom_view_init(&view, inference->node, inference, custom->owner->logger, arena, err));
    const fr_custom_operator *definition = &custom->definition;
    const fr_status status =
        CALL_BACK(err, definition->infer(definition->user_data, &view.node, err));
    /* To the optimizer, FR_FAIL is a lack of memory and not a verdict on the node. */
    return status == FR_FAIL ? (err->status = FR_RUNTIME_EXCEPTION) : status;
}

static fr_status custom_infer(fr_inference *inference) {
    const fr_custom_op *custom = inference->op->variant;
    for (int i = 0; i < inference->output_count; i++)
        fr_info_set_tensor(&inference->outputs[i], FR_UNDEFINED, FR_UNKNOWN_RANK);
    if (!inference->node || !custom->definition.infer)
        return FR_OK;
    fr_arena arena = fr_arena_make(inference->node->graph->model->arena.allocator);
    const fr_status status = ask_definition(inference, &arena);
    fr_arena_deinit(&arena);
    return status;
}

/* Moves the elements into a buffer of their own if need be, which the program then shares. */
static fr_status keep_constant(fr_preparer *preparer, int input, fr_custom_instance *instance) {
    const fr_value *aligned;
    FR_TRY(fr_prepare_aligned(preparer, input, &aligned));
    if (!aligned)
        return FR_OK;
    fr_value *constant = fr_node_input(preparer->node, input)->constant;
    fr_value *kept = &instance->constants[input];
    fr_model *model = preparer->node->graph->model;
    instance->view.inputs[input].constant = kept;
    if (constant->dtype == FR_STRING) /* a buffer need not hold the bytes of its strings */
        return fr_value_clone(kept, constant, &model->heap, preparer->err);
    if (!constant->buffer) {
        const fr_value view = *constant;
        FR_TRY(fr_value_clone(constant, &view, &model->heap, preparer->err));
        fr_model_evict(model, &view);
    }
    fr_value_assign(kept, constant);
    return FR_OK;
}

static fr_status add_instance(fr_preparer *preparer, fr_custom_ops *ops,
                              fr_custom_instance **added) {
    const fr_node *node = preparer->node;
    fr_custom_instance *instance = FR_NEW(&ops->arena, fr_custom_instance, 1);
    fr_value *constants = FR_NEW(&ops->arena, fr_value, (size_t)node->input_count);
    bool *is_used = FR_NEW(&ops->arena, bool, (size_t)node->output_count);
    if (!instance || !constants || !is_used)
        return fr_out_of_memory(preparer->err);
    *instance = (fr_custom_instance){.constants = constants, .is_used = is_used};
    FR_TRY(
        fr_custom_view_init(&instance->view, node, NULL, ops->logger, &ops->arena, preparer->err));
    instance->next = ops->instances;
    *added = ops->instances = instance;
    for (int i = 0; i < node->output_count; i++)
        is_used[i] = node->outputs[i]->use_count > 0;
    for (int i = 0; i < node->input_count; i++)
        FR_TRY(keep_constant(preparer, i, instance));
    return FR_OK;
}

static fr_status custom_prepare(fr_preparer *preparer, void *attrs) {
    const fr_custom_op *custom = preparer->node->op->variant;
    const fr_custom_operator *definition = &custom->definition;
    fr_custom_instance *instance;
    FR_TRY(add_instance(preparer, custom->owner, &instance));
    ((custom_attrs *)attrs)->instance = instance;
    instance->state = definition->user_data;
    if (!definition->create)
        return FR_OK;
    FR_TRY(CALL_BACK(preparer->err, definition->create(definition->user_data, &instance->view.node,
                                                       &instance->state, preparer->err)));
    instance->destroy = definition->destroy;
    return FR_OK;
}

/* ---- Running ---- */

/* The optimizer has relied on what `infer` said. */
static fr_status check_output(const fr_call *call, const fr_custom_view *view, int index) {
    const fr_custom_operand *promised = view->node.outputs[index];
    const fr_value *made = call->outputs[index];
    if (made->kind != FR_TENSOR)
        return fr_fail(call->err, FR_RUNTIME_EXCEPTION, "it did not make output %d", index);
    if (promised->dtype != FR_UNDEFINED && promised->dtype != made->dtype)
        return fr_fail(call->err, FR_RUNTIME_EXCEPTION,
                       "it made output %d of type %s, but had inferred %s", index,
                       fr_dtype_name(made->dtype), fr_dtype_name(promised->dtype));
    int64_t dims[FR_MAX_RANK];
    bool fits = promised->rank == FR_UNKNOWN_RANK || promised->rank == made->rank;
    for (int axis = 0; axis < promised->rank; axis++) {
        const fr_free_size *size = fr_custom_free_size(view, promised->dims[axis]);
        dims[axis] = size ? call->inputs[size->input]->dims[size->axis] : promised->dims[axis];
        fits = fits && (dims[axis] < 0 || dims[axis] == made->dims[axis]);
    }
    if (fits)
        return FR_OK;
    return fr_fail(call->err, FR_RUNTIME_EXCEPTION,
                   "it made output %d with shape %s, but had inferred %s", index,
                   fr_value_shape_text(made).text, fr_dims_text(dims, promised->rank).text);
}

static fr_status custom_run(fr_call *call) {
    const fr_custom_op *custom = call->op->variant;
    const fr_custom_instance *instance = ((const custom_attrs *)call->attrs)->instance;
    running_call running = {{&instance->view.node, call->inputs}, call};
    FR_TRY(CALL_BACK(call->err, custom->definition.run(instance->state, &running.call, call->err)));
    for (int i = 0; i < call->output_count; i++)
        if (instance->is_used[i])
            FR_TRY(check_output(call, &instance->view, i));
    return FR_OK;
}

/* ---- A session's operators ---- */

fr_status fr_custom_ops_init(fr_custom_ops *ops, const fr_custom_operator *definitions,
                             size_t count, const fr_allocator *allocator, const fr_logger *logger,
                             fr_error *err) {
    *ops = (fr_custom_ops){.arena = fr_arena_make(allocator), .count = count, .logger = logger};
    fr_arena *arena = &ops->arena;
    if (count && !(ops->items = FR_NEW(arena, fr_custom_op, count)))
        return fr_out_of_memory(err);
    for (size_t i = 0; i < count; i++) {
        const fr_custom_operator *definition = &definitions[i];
        fr_custom_op *custom = &ops->items[i];
        custom->definition = *definition;
        custom->owner = ops;
        /* The domain is never NULL, so no pass takes the operator for a standard one. */
        custom->op = (fr_op){.name = fr_arena_string(arena, definition->name),
                             .domain = fr_arena_string(arena, definition->domain),
                             .since_opset = definition->since_opset,
                             .inputs = {(int)definition->min_inputs, FR_VARIADIC},
                             .outputs = {(int)definition->min_outputs, FR_VARIADIC},
                             .traits = FR_OP_DYNAMIC | FR_OP_RANDOM | FR_OP_PARTIAL_INPUTS |
                                       FR_OP_OMITTED_INPUTS,
                             .attrs_size = sizeof(custom_attrs),
                             .variant = custom,
                             .parse = custom_parse,
                             .infer = custom_infer,
                             .prepare = custom_prepare,
                             .run = custom_run};
        if (!custom->op.name || !custom->op.domain)
            return fr_out_of_memory(err);
    }
    return FR_OK;
}

void fr_custom_ops_deinit(fr_custom_ops *ops) {
    for (; ops->instances; ops->instances = ops->instances->next) {
        const fr_custom_instance *instance = ops->instances;
        if (instance->destroy)
            instance->destroy(instance->state);
        for (size_t i = 0; i < instance->view.node.input_count; i++)
            fr_value_release(&instance->constants[i]);
    }
    fr_arena_deinit(&ops->arena);
}

bool fr_op_is_custom(const fr_op *op) {
    return op->run == custom_run;
}

const fr_op *fr_op_for_node(const fr_custom_ops *ops, const fr_node *node, int opset) {
    const fr_op *best = NULL;
    for (size_t i = 0; ops && i < ops->count; i++) {
        const fr_op *op = &ops->items[i].op;
        if (strcmp(op->name, node->op_type) == 0 && strcmp(op->domain, node->domain) == 0 &&
            op->since_opset <= opset && (!best || op->since_opset > best->since_opset))
            best = op;
    }
    return best ? best : fr_op_find(node->domain, node->op_type, opset);
}
