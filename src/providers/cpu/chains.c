/* Chains of float32 element-wise operators become one, which takes a strip of elements through all
 * its links in L1. It may dequantise its inputs and quantise its result. It calls the operators'
 * own kernels, so the results keep their bits. */
#include <stdalign.h>

#include "ops/elementwise/map.h"
#include "providers/cpu/passes.h"
#include "providers/cpu/quantized.h"

#define MOST_LINKS 8
#define MOST_INPUTS 3
#define STRIP_COUNT ((size_t)1024)

enum { NO_OPERAND = -2, SCALAR_OPERAND = -1 };

/* Applies a formula, or else an activation, to the value so far. That starts as input 0. */
typedef struct chain_link {
    fr_formula formula;
    fr_activation activation;
    int operand; /* of a formula: an input, or one of the two above */
    float scalar;
    bool operand_is_first;
} chain_link;

typedef struct chain {
    int link_count;
    chain_link links[MOST_LINKS];
    fr_byte_scaling inputs[MOST_INPUTS], output;
} chain;

static void apply_link(const fr_kernels *kernels, const chain_link *link, float *y, const float *x,
                       const float *operand, size_t count) {
    if (!link->formula) {
        kernels->activation->apply(&link->activation, y, x, count);
        return;
    }
    const int place = !link->operand_is_first;
    fr_strip strip = {.y = y, .count = count, .scalar = operand == &link->scalar ? place : -1};
    strip.x[place] = operand;
    strip.x[!place] = x;
    kernels->elementwise->loops[link->formula][FR_LANE_F32](&strip);
}

static fr_scaling scaling_of(const fr_byte_scaling *s) {
    return (fr_scaling){&s->scale, &s->zero_point, false};
}

/* The output may lie on an input, so only the last step writes it. */
static void chain_part(const fr_call *call, const fr_strip *strip, size_t start, size_t count) {
    const fr_quantize_kernels *bytes = call->kernels->quantize;
    const chain *c = call->attrs;
    alignas(FR_ALIGNMENT) float so_far[STRIP_COUNT], restored[MOST_INPUTS][STRIP_COUNT];
    const float *x[MOST_INPUTS] = {0};
    for (int i = 0; i < call->input_count; i++) {
        x[i] = c->inputs[i].dtype ? restored[i] : (const float *)strip->x[i] + start;
        if (c->inputs[i].dtype)
            bytes->from_bytes(restored[i], (const uint8_t *)strip->x[i] + start,
                              c->inputs[i].dtype == FR_INT8, count, scaling_of(&c->inputs[i]));
    }
    for (int i = 0; i < c->link_count; i++) {
        const chain_link *link = &c->links[i];
        const bool writes = i + 1 == c->link_count && !c->output.dtype;
        apply_link(call->kernels, link, writes ? (float *)strip->y + start : so_far,
                   i == 0 ? x[0] : so_far,
                   link->operand >= 0                ? x[link->operand]
                   : link->operand == SCALAR_OPERAND ? &link->scalar
                                                     : NULL,
                   count);
    }
    if (c->output.dtype)
        bytes->to_bytes((uint8_t *)strip->y + start, c->output.dtype == FR_INT8, so_far, count,
                        scaling_of(&c->output));
}

static void chain_loop(const fr_strip *strip) {
    for (size_t start = 0; start < strip->count; start += STRIP_COUNT)
        chain_part(strip->parameters, strip, start, FR_MIN(STRIP_COUNT, strip->count - start));
}

static fr_status chain_run(fr_call *call) {
    fr_map map = {.loop = chain_loop,
                  .parameters = call,
                  .output = call->outputs[0],
                  .cost = (size_t)((const chain *)call->attrs)->link_count / 2};
    for (int i = 0; i < call->input_count; i++)
        map.inputs[i] = call->inputs[i];
    fr_map_run(call, &map);
    return FR_OK;
}

static fr_status chain_infer(fr_inference *inference) {
    const fr_dtype bytes = ((const chain *)inference->attrs)->output.dtype;
    return fr_infer_broadcast(inference, bytes ? bytes : FR_FLOAT32);
}

static const fr_op chain_op = {FR_ELEMENTWISE_OP("Chain", 1, 1, FR_VARIADIC),
                               .domain = FR_DOMAIN_PRIVATE, .attrs_size = sizeof(chain),
                               .infer = chain_infer, .run = chain_run};

/* ---- The rewrite ---- */

typedef struct draft {
    chain chain;
    fr_edge *inputs[MOST_INPUTS];
    int input_count;
} draft;

static bool find_or_add_input(draft *d, fr_edge *edge, int *index) {
    fr_byte_scaling scaling;
    if (fr_read_dequantizer(edge->producer, &scaling))
        edge = fr_node_input(edge->producer, 0);
    else
        scaling = (fr_byte_scaling){0};
    for (*index = 0; *index < d->input_count; ++*index)
        if (d->inputs[*index] == edge && fr_same_scaling(d->chain.inputs[*index], scaling))
            return true;
    if (d->input_count == MOST_INPUTS)
        return false;
    d->chain.inputs[d->input_count] = scaling;
    d->inputs[d->input_count++] = edge;
    return true;
}

/* Adds a node as a link, with the value so far as its input `side`. */
static bool add_link(draft *d, const fr_node *node, int side) {
    if (d->chain.link_count == MOST_LINKS)
        return false;
    chain_link *link = &d->chain.links[d->chain.link_count++];
    *link = (chain_link){.formula = node->op->formula, .operand = NO_OPERAND};
    if (!link->formula)
        return side == 0 && node->op->as_activation &&
               node->op->as_activation(node, &link->activation);
    if (node->op->inputs.max == 1)
        return true;
    if (node->input_count != 2)
        return false;
    link->operand_is_first = side == 1;
    double scalar;
    if (fr_split_scalar(node, true, &scalar) != fr_node_input(node, side))
        return find_or_add_input(d, fr_node_input(node, !side), &link->operand);
    link->operand = SCALAR_OPERAND;
    link->scalar = (float)scalar;
    return true;
}

static bool start_draft(draft *d, const fr_node *node) {
    if (node->op == &chain_op) {
        *d = (draft){*(const chain *)node->attrs, .input_count = node->input_count};
        for (int i = 0; i < node->input_count; i++)
            d->inputs[i] = fr_node_input(node, i);
        return true;
    }
    const int side =
        node->op->formula && node->input_count == 2 && fr_node_input(node, 0)->constant;
    *d = (draft){0};
    return find_or_add_input(d, fr_node_input(node, side), &(int){0}) && add_link(d, node, side);
}

static bool maps_floats(const fr_graph *graph, const fr_node *node) {
    return fr_cpu_owns(graph, node) && fr_op_has(node->op, FR_OP_ELEMENTWISE) && node->outputs[0] &&
           node->outputs[0]->info.dtype == FR_FLOAT32 &&
           (node->op == &chain_op || fr_node_input(node, 0)->info.dtype == FR_FLOAT32);
}

/* The chain takes the place of `node` and of the producer of its input. */
static fr_status replace(fr_node *node, fr_node *producer, const draft *d, fr_error *err) {
    fr_builder builder = fr_builder_at(node, err);
    fr_edge *result = fr_build(&builder, &(fr_recipe){.op = &chain_op,
                                                      .attrs = &d->chain,
                                                      .many_inputs = d->inputs,
                                                      .many_input_count = d->input_count});
    FR_TRY(builder.status);
    result->info = node->outputs[0]->info; /* so that later nodes' symbols still relate to it */
    fr_node_bypass(node, result);
    fr_node_discard(producer);
    return FR_OK;
}

fr_status fr_cpu_fuse_chain(fr_node *node, fr_error *err) {
    fr_byte_scaling output;
    const bool quantizes = fr_read_quantizer(node, &output);
    if (!quantizes && !maps_floats(node->graph, node))
        return FR_OK;
    for (int side = 0; side < (quantizes ? 1 : FR_MIN(node->input_count, 2)); side++) {
        const fr_edge *edge = fr_node_input(node, side);
        fr_node *producer = edge ? fr_private_producer(node, edge) : NULL;
        draft d;
        /* Links before a broadcast would be computed again for every copy. */
        if (!maps_floats(node->graph, producer) ||
            !fr_info_same_shape(&edge->info, &node->outputs[0]->info) || !start_draft(&d, producer))
            continue;
        if (quantizes)
            d.chain.output = output;
        if (quantizes || add_link(&d, node, side))
            return replace(node, producer, &d, err);
    }
    return FR_OK;
}
