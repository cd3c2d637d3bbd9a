/* Finds activations of the form x * (a * gate(p(x)) + b), with p a polynomial. Exporters order and
 * group the multiplications in many ways, so the pattern works out the coefficients and compares
 * those. */
#include <math.h>

#include "optimizer/passes.h"

#define TERM_COUNT 4
#define MOST_DEPTH 8

typedef struct polynomial {
    double terms[TERM_COUNT]; /* by power */
} polynomial;

/* a * input + b */
typedef struct affine {
    double a, b;
} affine;

/* If the node is affine in one input, applies that to `f` and returns the input. */
static fr_edge *apply_affine(const fr_node *node, affine *f) {
    const bool multiplies = fr_node_is(node, "Mul"), adds = fr_node_is(node, "Add");
    double scalar;
    fr_edge *input = multiplies || adds || fr_node_is(node, "Div")
                         ? fr_split_scalar(node, multiplies || adds, &scalar)
                         : NULL;
    if (!input)
        return NULL;
    const double factor = adds ? 1 : multiplies ? scalar : 1 / scalar;
    *f = (affine){f->a * factor, f->b * factor + (adds ? scalar : 0)};
    return input;
}

static bool multiply(polynomial *product, polynomial p, polynomial q) {
    *product = (polynomial){{0}};
    for (int i = 0; i < TERM_COUNT; i++) {
        for (int j = 0; j < TERM_COUNT; j++) {
            if (i + j < TERM_COUNT)
                product->terms[i + j] += p.terms[i] * q.terms[j];
            else if (p.terms[i] * q.terms[j] != 0)
                return false;
        }
    }
    return true;
}

static bool polynomial_in(const fr_edge *x, const fr_edge *edge, int depth, polynomial *p) {
    *p = (polynomial){{0, 1}};
    const fr_node *node = edge->producer;
    if (edge == x || !node || depth == MOST_DEPTH)
        return edge == x;
    polynomial left, right;
    affine f = {1, 0};
    const fr_edge *input = apply_affine(node, &f);
    if (input)
        return polynomial_in(x, input, depth + 1, &left) &&
               multiply(p, left, (polynomial){{f.a}}) && isfinite(p->terms[0] += f.b);
    double exponent;
    input = fr_node_is(node, "Pow") ? fr_split_scalar(node, false, &exponent) : NULL;
    if (input)
        return (exponent == 2 || exponent == 3) && polynomial_in(x, input, depth + 1, &left) &&
               multiply(p, left, left) && (exponent == 2 || multiply(p, *p, left));

    if ((!fr_node_is(node, "Mul") && !fr_node_is(node, "Add")) ||
        !polynomial_in(x, fr_node_input(node, 0), depth + 1, &left) ||
        !polynomial_in(x, fr_node_input(node, 1), depth + 1, &right))
        return false;
    for (int i = 0; i < TERM_COUNT; i++)
        p->terms[i] = left.terms[i] + right.terms[i];
    return fr_node_is(node, "Add") || multiply(p, left, right);
}

/* A known activation, with the a and b that it needs around its gate. */
typedef struct formula {
    const char *op_type, *domain;
    fr_attribute attribute;
    affine around;
} formula;

static bool has_terms(const polynomial *p, double constant, double linear, double cubic) {
    return fr_is_about(p->terms[0], constant) && fr_is_about(p->terms[1], linear) &&
           p->terms[2] == 0 && fr_is_about(p->terms[3], cubic);
}

static formula recognise(const fr_activation *gate, const polynomial *p) {
    const double root_half = 0.7071067811865476, root_two_over_pi = 0.7978845608028654;
    const formula hard_swish = {"HardSwish", .around = {1, 0}};
    if (gate->kind == FR_ACTIVATION_ERF && has_terms(p, 0, root_half, 0))
        return (formula){"Gelu", .around = {0.5, 0.5}};
    if (gate->kind == FR_ACTIVATION_TANH &&
        has_terms(p, 0, root_two_over_pi, 0.044715 * root_two_over_pi))
        return (formula){"Gelu", NULL, fr_string_attribute("approximate", "tanh"), {0.5, 0.5}};
    if (gate->kind == FR_ACTIVATION_SIGMOID && has_terms(p, 0, p->terms[1], 0))
        return (formula){"QuickGelu",
                         FR_DOMAIN_MICROSOFT,
                         fr_float_attribute("alpha", (float)p->terms[1]),
                         {1, 0}};
    if (gate->kind == FR_ACTIVATION_HARD_SIGMOID && has_terms(p, 0, 1, 0) &&
        fr_is_about(gate->alpha, 1.0 / 6) && gate->beta == 0.5F)
        return hard_swish;
    if (gate->kind == FR_ACTIVATION_CLAMP && has_terms(p, 3, 1, 0) && gate->alpha == 0 &&
        gate->beta == 6)
        return (formula){hard_swish.op_type, .around = {1.0 / 6, 0}};
    return (formula){0};
}

/* `last` computes x * (f.a * gate + f.b), and scalings after it may still complete the formula. */
static fr_status replace_if_complete(fr_node *last, affine f, fr_edge *x, const formula *wanted,
                                     fr_error *err) {
    while (!fr_is_about(f.a, wanted->around.a) || !fr_is_about(f.b, wanted->around.b)) {
        last = fr_private_user(last);
        if (fr_node_is(last, "Add") || !apply_affine(last, &f))
            return FR_OK;
    }
    fr_builder b = fr_builder_at(last, err);
    return fr_build_output(
        &b, 0, FR_BUILD(&b, wanted->op_type, {x}, {wanted->attribute}, .domain = wanted->domain));
}

fr_status fr_fuse_gated_activation(fr_node *node, fr_error *err) {
    fr_activation gate;
    if (!node->op->as_activation || node->outputs[0]->info.dtype != FR_FLOAT32 ||
        !node->op->as_activation(node, &gate))
        return FR_OK;
    affine f = {1, 0};
    const fr_node *inner = node;
    fr_node *product = fr_private_user(node);
    for (; apply_affine(product, &f); product = fr_private_user(product))
        inner = product;
    if (!fr_node_is(product, "Mul"))
        return FR_OK;

    /* The other factor is x, or a multiple of it. */
    fr_edge *x = fr_other_input(product, inner->outputs[0]);
    for (int depth = 0; x && depth < MOST_DEPTH; depth++) {
        polynomial p;
        const formula wanted =
            polynomial_in(x, fr_node_input(node, 0), 0, &p) ? recognise(&gate, &p) : (formula){0};
        if (wanted.op_type)
            return replace_if_complete(product, f, x, &wanted, err);
        x = fr_node_is(x->producer, "Add") ? NULL : apply_affine(x->producer, &f);
    }
    return FR_OK;
}
