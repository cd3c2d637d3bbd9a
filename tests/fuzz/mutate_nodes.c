/* Mutations of nodes and of how they are joined. */
#include "mutation.h"
#include "ops/registry.h"

static fr_string new_name(const mutation *m) {
    return fr_text_of(
        checked(fr_arena_format(m->model->arena, "v%zx", draw_below(m->random, 1 << 24))));
}

/* The name of a node's input or output, or "". */
static fr_string pick_value(const mutation *m) {
    const message *node = pick(m, NODE);
    const field *name =
        node ? pick_field(m, node, one_in(m->random, 3) ? NODE_OUTPUT : NODE_INPUT) : NULL;
    return name ? name->bytes : fr_text_of("");
}

/* One that exists, or a new constant that could be an axis, a size or a factor. */
static fr_string pick_operand(const mutation *m) {
    if (one_in(m->random, 2))
        return pick_value(m);
    fr_dtype dtype = FR_INT64;
    const message *like = pick(m, TENSOR);
    if (like && one_in(m->random, 2))
        dtype = (fr_dtype)(int_of(like, TENSOR_DATA_TYPE) & 0xff);
    return text_of(
        add_tensor(m, new_name(m), dtype, (int)draw_below(m->random, 2), odd_integer(m->random, 1)),
        TENSOR_NAME);
}

static void add_port(message *graph, uint32_t role, fr_string name) {
    add_text(add_child(graph, role, VALUE_INFO), VALUE_INFO_NAME, name);
}

static void import_domain(const mutation *m, fr_string domain, int64_t version) {
    EACH_FIELD (opset, m->model, MODEL_OPSET_IMPORT)
        if (opset->child && fr_text_equal(text_of(opset->child, OPSET_DOMAIN), domain))
            return;
    message *opset = add_child(m->model, MODEL_OPSET_IMPORT, OPSET);
    add_text(opset, OPSET_DOMAIN, domain);
    add_int(opset, OPSET_VERSION, version);
}

void change_opset(const mutation *m) {
    message *opset = pick(m, OPSET);
    if (opset)
        set_int(opset, OPSET_VERSION, 1 + (int64_t)draw_below(m->random, FR_NEWEST_OPSET));
}

static const fr_op *pick_operator(const mutation *m) {
    static size_t count;
    while (fr_op_at(count))
        count++;
    return fr_op_at(draw_below(m->random, count));
}

/* Gives the node as many inputs as the operator needs. */
static void set_operator(const mutation *m, message *node, const fr_op *op) {
    const fr_string domain = fr_text_of(fr_op_domain(op));
    set_text(node, NODE_OP_TYPE, fr_text_of(op->name));
    set_text(node, NODE_DOMAIN, domain);
    import_domain(m, domain, op->since_opset);
    while (count_fields(node, NODE_INPUT) < (size_t)op->inputs.min)
        add_text(node, NODE_INPUT, pick_operand(m));
    while (count_fields(node, NODE_INPUT) > (size_t)op->inputs.max)
        remove_field(node, nth_field(node, NODE_INPUT, (size_t)op->inputs.max));
}

void change_operator(const mutation *m) {
    message *node = pick(m, NODE);
    if (!node)
        return;
    if (!one_in(m->random, 4))
        remove_all(node, NODE_ATTRIBUTE);
    set_operator(m, node, pick_operator(m));
}

void change_inputs(const mutation *m) {
    message *node = pick(m, NODE);
    if (!node)
        return;
    const fr_string name = one_in(m->random, 3) ? fr_text_of("") : pick_operand(m);
    field *input = pick_field(m, node, NODE_INPUT);
    if (input && !one_in(m->random, 3))
        input->bytes = name;
    else
        add_text(node, NODE_INPUT, name);
}

void change_outputs(const mutation *m) {
    message *graph = pick(m, GRAPH), *node = pick(m, NODE);
    if (!graph || !node)
        return;
    const fr_string name = new_name(m);
    switch (draw_below(m->random, 4)) {
    case 0: add_port(graph, GRAPH_OUTPUT, pick_value(m)); break;
    case 1:
        add_text(node, NODE_OUTPUT, name);
        add_port(graph, GRAPH_OUTPUT, name);
        break;
    default:
        if (count_fields(graph, GRAPH_OUTPUT) > 1)
            remove_field(graph, pick_field(m, graph, GRAPH_OUTPUT));
    }
}

/* Before one of a node's inputs or after one of its outputs. Half are of those that passes seek. */
void insert_node(const mutation *m) {
    static const char *const sought[] = {
        "Add",   "Mul",    "Div",       "Sub",     "Relu",    "Sigmoid", "Transpose", "Identity",
        "Shape", "Gather", "Unsqueeze", "Reshape", "Softmax", "MatMul",  "Pad",       "Expand"};
    message *graph = pick(m, GRAPH);
    const field *chosen = graph ? pick_field(m, graph, GRAPH_NODE) : NULL;
    const bool is_after = one_in(m->random, 2);
    field *joint = chosen && chosen->child
                       ? pick_field(m, chosen->child, is_after ? NODE_OUTPUT : NODE_INPUT)
                       : NULL;
    if (!joint)
        return;
    const fr_string old = joint->bytes, name = new_name(m);
    joint->bytes = name;
    message *node = add_child(graph, GRAPH_NODE, NODE);
    add_text(node, NODE_INPUT, is_after ? name : old);
    add_text(node, NODE_OUTPUT, is_after ? old : name);
    set_operator(m, node,
                 one_in(m->random, 2)
                     ? pick_operator(m)
                     : fr_op_find("", DRAW_FROM(m->random, sought), FR_NEWEST_OPSET));
}

/* Of a copy of `node` whose results it gives. */
static void fill_body(const mutation *m, message *body, const message *node) {
    message *copy = parse_message(node->arena, NODE, serialise(node));
    add_field(body, (field){GRAPH_NODE, FR_WIRE_BYTES, .child = copy});
    EACH_FIELD (output, copy, NODE_OUTPUT)
        if (output->bytes.size)
            add_port(body, GRAPH_OUTPUT, output->bytes = new_name(m));
}

static message *add_subgraph(message *node, const char *name) {
    enum { TYPE_OF_GRAPHS = 5 };
    message *attribute = add_child(node, NODE_ATTRIBUTE, ATTRIBUTE);
    add_text(attribute, ATTRIBUTE_NAME, fr_text_of(name));
    add_int(attribute, ATTRIBUTE_TYPE, TYPE_OF_GRAPHS);
    return add_child(attribute, ATTRIBUTE_GRAPH, GRAPH);
}

/* Moves a node into both branches of an If, or into a Loop, which stacks its results. */
void nest_node(const mutation *m) {
    message *node = pick(m, NODE);
    if (!node)
        return;
    const message inner = *node;
    const bool is_loop = one_in(m->random, 2);
    const fr_string control = new_name(m);
    add_tensor(m, control, is_loop ? FR_INT64 : FR_BOOL, 0, (int64_t)draw_below(m->random, 3));
    *node = (message){.arena = inner.arena, .kind = NODE};
    add_text(node, NODE_OP_TYPE, fr_text_of(is_loop ? "Loop" : "If"));
    add_text(node, NODE_INPUT, control);
    EACH_FIELD (output, &inner, NODE_OUTPUT)
        if (output->bytes.size)
            add_text(node, NODE_OUTPUT, output->bytes);
    if (!is_loop) {
        fill_body(m, add_subgraph(node, "then_branch"), &inner);
        fill_body(m, add_subgraph(node, "else_branch"), &inner);
        return;
    }
    add_text(node, NODE_INPUT, fr_text_of(""));
    message *body = add_subgraph(node, "body");
    const fr_string condition = new_name(m);
    add_port(body, GRAPH_INPUT, new_name(m));
    add_port(body, GRAPH_INPUT, condition);
    add_port(body, GRAPH_OUTPUT, condition);
    fill_body(m, body, &inner);
}

static void add_suffix(message *graph, message_kind kind, uint32_t number, fr_string suffix) {
    const message_list list = gather(graph, kind);
    for (size_t i = 0; i < list.count; i++)
        EACH_FIELD (name, list.items[i], number)
            if (name->bytes.size)
                name->bytes = fr_text_of(checked(fr_arena_format(
                    graph->arena, "%.*s%.*s", FR_TEXT_ARGS(name->bytes), FR_TEXT_ARGS(suffix))));
}

void graft(const mutation *m, message *donor) {
    const field *found = nth_field(donor, MODEL_GRAPH, 0);
    if (!found || !found->child)
        return;
    message *graph = found->child;
    const fr_string suffix = new_name(m);
    add_suffix(graph, NODE, NODE_INPUT, suffix);
    add_suffix(graph, NODE, NODE_OUTPUT, suffix);
    add_suffix(graph, TENSOR, TENSOR_NAME, suffix);
    add_suffix(graph, VALUE_INFO, VALUE_INFO_NAME, suffix);

    const field *first = nth_field(graph, GRAPH_NODE, 0);
    field *input = first && first->child ? nth_field(first->child, NODE_INPUT, 0) : NULL;
    if (input)
        input->bytes = pick_value(m);
    for (size_t i = 0; i < graph->fields.count; i++)
        if (graph->fields.items[i].child)
            add_field(m->graph, graph->fields.items[i]);
    EACH_FIELD (opset, donor, MODEL_OPSET_IMPORT)
        if (opset->child)
            import_domain(m, text_of(opset->child, OPSET_DOMAIN),
                          int_of(opset->child, OPSET_VERSION));
}
