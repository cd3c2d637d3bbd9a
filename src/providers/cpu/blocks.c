/* Finds the blocks of mobile networks: expand, depthwise and project, or any two of them. */
#include "ops/conv/block.h"
#include "providers/cpu/passes.h"

/* A band reads all the weights, so those of both pointwise stages must stay in L2 beside it. */
#define MOST_POINTWISE_WEIGHTS ((size_t)40 << 10)

/* The weights of a convolution of channels-last images, if they are constant. */
static const fr_value *weights_of(const fr_node *node) {
    if (!node || node->op != &fr_op_fused_conv)
        return NULL;
    const fr_conv_attrs *conv = node->attrs;
    const fr_value *w = fr_node_input(node, 1)->constant;
    const bool suits = conv->reads_channels_last && !conv->window.is_transposed && w &&
                       w->rank == 4 && w->count && w->dims[0] % conv->groups == 0;
    return suits ? w : NULL;
}

static bool are_all(fr_ints list, int64_t value) {
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i] != value)
            return false;
    return true;
}

static bool is_pointwise(const fr_node *node) {
    const fr_value *w = weights_of(node);
    const fr_conv_attrs *conv = w ? node->attrs : NULL;
    return w && conv->groups == 1 && w->dims[2] == 1 && w->dims[3] == 1 &&
           are_all(conv->window.strides, 1) && are_all(conv->window.pads, 0) &&
           w->count <= MOST_POINTWISE_WEIGHTS;
}

static bool is_depthwise(const fr_node *node) {
    const fr_value *w = weights_of(node);
    return w && fr_conv_is_depthwise(node->attrs, w) &&
           w->dims[0] == ((const fr_conv_attrs *)node->attrs)->groups;
}

static bool widens(const fr_node *node) {
    return weights_of(node)->dims[0] > weights_of(node)->dims[1];
}

static fr_node *next_stage(const fr_node *node) {
    fr_node *user = fr_private_user(node);
    return user && fr_node_input(user, 0) == node->outputs[0] ? user : NULL;
}

/* Returns the last stage, or NULL if no block starts at this node. */
static fr_node *match_block(fr_node *first, fr_node *stages[FR_STAGE_COUNT]) {
    fr_node *node = first, *last = first;
    if (is_pointwise(node) && !fr_node_input(node, FR_CONV_RESIDUAL)) {
        stages[FR_STAGE_EXPAND] = node;
        node = next_stage(node);
    }
    if (is_depthwise(node)) {
        last = stages[FR_STAGE_DEPTHWISE] = node;
        node = next_stage(node);
    } else if (!stages[FR_STAGE_EXPAND] || !widens(first)) {
        return NULL;
    }
    if (is_pointwise(node))
        last = stages[FR_STAGE_PROJECT] = node;
    return last == first ? NULL : last;
}

static fr_status replace(fr_node *const *stages, const fr_node *first, fr_node *last,
                         fr_error *err) {
    fr_conv_block_attrs attrs = {0};
    fr_recipe recipe = {.op = &fr_op_conv_block, .attrs = &attrs};
    recipe.inputs[0] = fr_node_input(first, 0);
    recipe.inputs[FR_BLOCK_RESIDUAL] = fr_node_input(last, FR_CONV_RESIDUAL);
    for (int stage = 0; stage < FR_STAGE_COUNT; stage++) {
        if (!stages[stage])
            continue;
        attrs.stages[stage] = *(const fr_conv_attrs *)stages[stage]->attrs;
        recipe.inputs[FR_BLOCK_WEIGHTS(stage)] = fr_node_input(stages[stage], 1);
        recipe.inputs[FR_BLOCK_BIAS(stage)] = fr_node_input(stages[stage], 2);
    }
    fr_builder builder = fr_builder_at(last, err);
    fr_edge *output = fr_build(&builder, &recipe);
    FR_TRY(builder.status);
    output->info = last->outputs[0]->info; /* so that later nodes' symbols still relate to it */
    fr_edge_replace_uses(last->outputs[0], output);
    for (int stage = FR_STAGE_COUNT; stage-- > 0;)
        if (stages[stage])
            fr_node_discard(stages[stage]);
    return FR_OK;
}

fr_status fr_cpu_fuse_conv_blocks(fr_graph *graph, fr_error *err) {
    for (fr_node *node = graph->first; node;) {
        fr_node *stages[FR_STAGE_COUNT] = {0}, *previous = node;
        fr_node *last = match_block(node, stages);
        if (last) {
            previous = node->previous;
            FR_TRY(replace(stages, node, last, err));
        }
        node = previous ? previous->next : graph->first;
    }
    return FR_OK;
}
