/* The update rules of ai.onnx.preview.training, built from element-wise operators.
 *
 *     inputs:   rate, step, n weights, n gradients, then n of each kind of state
 *     outputs:  n new weights, then n of each kind of new state */
#include "ops/builder.h"
#include "ops/registry.h"

#define MOST_STATES 2

typedef struct update_attrs {
    float alpha, beta, epsilon, decay, penalty, final_penalty;
    bool is_nesterov;
} update_attrs;

/* One tensor's update. A rule replaces the weight and the states. */
typedef struct update {
    const update_attrs *attrs;
    fr_edge *rate, *step; /* as float64 */
    fr_edge *weight, *gradient, *states[MOST_STATES];
} update;

typedef struct update_variant {
    int state_count;
    void (*rule)(fr_builder *b, update *u);
} update_variant;

static fr_status update_parse(fr_parser *parser, void *attrs) {
    update_attrs *a = attrs;
    a->penalty = fr_attr_float(parser, "norm_coefficient", 0);
    if (parser->op == &fr_op_momentum) {
        static const char *const required[] = {"alpha", "beta", "mode", "norm_coefficient"};
        for (size_t i = 0; i < FR_COUNT_OF(required); i++)
            fr_attr_require(parser, required[i]);
        a->is_nesterov = fr_attr_choice(parser, "mode", "standard|nesterov", 0);
    } else {
        a->epsilon = fr_attr_float(parser, "epsilon", 1e-6F);
    }
    if (parser->op == &fr_op_adagrad) {
        a->decay = fr_attr_float(parser, "decay_factor", 0);
    } else {
        a->alpha = fr_attr_float(parser, "alpha", 0.9F);
        a->beta = fr_attr_float(parser, "beta", 0.999F);
    }
    if (parser->op == &fr_op_adam)
        a->final_penalty = fr_attr_float(parser, "norm_coefficient_post", 0);

    const int kinds = ((const update_variant *)parser->op->variant)->state_count + 2;
    const int given = parser->node->input_count - 2;
    if (given % kinds || parser->node->output_count != given / kinds * (kinds - 1))
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "needs 2 + %dn inputs and %dn outputs, but has %d and %d", kinds, kinds - 1,
                       parser->node->input_count, parser->node->output_count);
    return FR_OK;
}

static fr_edge *binary(fr_builder *b, const char *op_type, fr_edge *x, fr_edge *y) {
    return FR_BUILD(b, op_type, {x, y});
}

/* number (op) x */
static fr_edge *with_number(fr_builder *b, const char *op_type, double number, fr_edge *x) {
    return binary(b, op_type, fr_build_scalar_like(b, number, x), x);
}

/* a x + c y */
static fr_edge *blend(fr_builder *b, double a, fr_edge *x, double c, fr_edge *y) {
    return binary(b, "Add", with_number(b, "Mul", a, x), with_number(b, "Mul", c, y));
}

/* `value`, except that it is 1 at the first step. */
static fr_edge *after_first_step(fr_builder *b, const update *u, fr_edge *value) {
    fr_edge *is_later = with_number(b, "Less", 0, u->step);
    return FR_BUILD(b, "Where", {is_later, value, fr_build_scalar_like(b, 1, u->step)});
}

static fr_edge *scaled(fr_builder *b, fr_edge *wide_factor, fr_edge *x) {
    return binary(b, "Mul", binary(b, "CastLike", wide_factor, x), x);
}

static void descend(fr_builder *b, update *u, fr_edge *rate, fr_edge *direction) {
    u->weight = binary(b, "Sub", u->weight, scaled(b, rate, direction));
}

static fr_edge *over_root(fr_builder *b, const update *u, fr_edge *x, fr_edge *squares) {
    return binary(b, "Div", x,
                  with_number(b, "Add", u->attrs->epsilon, FR_BUILD(b, "Sqrt", {squares})));
}

static void adagrad(fr_builder *b, update *u) {
    fr_edge *slowing = with_number(b, "Add", 1, with_number(b, "Mul", u->attrs->decay, u->step));
    u->states[0] = binary(b, "Add", u->states[0], binary(b, "Mul", u->gradient, u->gradient));
    descend(b, u, binary(b, "Div", u->rate, slowing), over_root(b, u, u->gradient, u->states[0]));
}

static void adam(fr_builder *b, update *u) {
    const double alpha = u->attrs->alpha, beta = u->attrs->beta;
    u->states[0] = blend(b, alpha, u->states[0], 1 - alpha, u->gradient);
    u->states[1] =
        blend(b, beta, u->states[1], 1 - beta, binary(b, "Mul", u->gradient, u->gradient));
    fr_edge *first_bias = with_number(b, "Sub", 1, with_number(b, "Pow", alpha, u->step));
    fr_edge *second_bias = with_number(b, "Sub", 1, with_number(b, "Pow", beta, u->step));
    fr_edge *correction = binary(b, "Div", FR_BUILD(b, "Sqrt", {second_bias}), first_bias);
    descend(b, u, binary(b, "Mul", u->rate, after_first_step(b, u, correction)),
            over_root(b, u, u->states[0], u->states[1]));
    u->weight = with_number(b, "Mul", 1.0 - u->attrs->final_penalty, u->weight);
}

static void momentum(fr_builder *b, update *u) {
    const update_attrs *a = u->attrs;
    fr_edge *beta = after_first_step(b, u, fr_build_scalar_like(b, a->beta, u->step));
    u->states[0] = binary(b, "Add", with_number(b, "Mul", a->alpha, u->states[0]),
                          scaled(b, beta, u->gradient));
    descend(b, u, u->rate,
            a->is_nesterov ? blend(b, 1, u->gradient, a->alpha, u->states[0]) : u->states[0]);
}

static fr_status update_expand(fr_builder *b, const fr_node *node) {
    const update_variant *variant = node->op->variant;
    const fr_attribute to_float64 = fr_int_attribute("to", FR_FLOAT64);
    const int count = node->output_count / (variant->state_count + 1);
    update u = {.attrs = node->attrs};
    u.rate = FR_BUILD(b, "Cast", {fr_node_input(node, 0)}, {to_float64});
    u.step = FR_BUILD(b, "Cast", {fr_node_input(node, 1)}, {to_float64});
    for (int i = 0; i < count; i++) {
        u.weight = fr_node_input(node, 2 + i);
        u.gradient = binary(b, "Add", with_number(b, "Mul", u.attrs->penalty, u.weight),
                            fr_node_input(node, 2 + count + i));
        for (int state = 0; state < variant->state_count; state++)
            u.states[state] = fr_node_input(node, 2 + (2 + state) * count + i);
        variant->rule(b, &u);
        FR_TRY(fr_build_output(b, i, u.weight));
        for (int state = 0; state < variant->state_count; state++)
            FR_TRY(fr_build_output(b, (1 + state) * count + i, u.states[state]));
    }
    return FR_OK;
}

#define UPDATE_OP(op_name, state_count, rule)                                                      \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .domain = "ai.onnx.preview.training",                                                      \
        .since_opset = 1,                                                                          \
        .inputs = {4 + (state_count), FR_VARIADIC},                                                \
        .outputs = {1 + (state_count), FR_VARIADIC},                                               \
        .attrs_size = sizeof(update_attrs),                                                        \
        .variant = &(const update_variant){state_count, rule},                                     \
        .parse = update_parse,                                                                     \
        .expand = update_expand,                                                                   \
    }

const fr_op fr_op_adagrad = UPDATE_OP("Adagrad", 1, adagrad);
const fr_op fr_op_adam = UPDATE_OP("Adam", 2, adam);
const fr_op fr_op_momentum = UPDATE_OP("Momentum", 1, momentum);
