/* Convolutions and matrix products absorb the bias, residual and activation that follow them. */
#include "ops/conv/conv.h"
#include "providers/cpu/linear.h"
#include "providers/cpu/passes.h"

_Static_assert(FR_CONV_RESIDUAL == FR_LINEAR_RESIDUAL, "the two take a residual alike");

/* The empty activation of the node that alone feeds `user` through `edge`, if it has an epilogue.
 */
static fr_activation *open_epilogue(const fr_node *user, const fr_edge *edge) {
    const fr_node *producer = fr_private_producer(user, edge);
    fr_activation *activation = NULL;
    if (producer && producer->op == &fr_op_linear)
        activation = &((fr_linear_attrs *)producer->attrs)->activation;
    else if (producer && producer->op == &fr_op_fused_conv)
        activation = &((fr_conv_attrs *)producer->attrs)->activation;
    return activation && activation->kind == FR_ACTIVATION_NONE ? activation : NULL;
}

static bool can_take_bias(const fr_node *producer, const fr_edge *bias) {
    return producer->op == &fr_op_linear && !fr_node_input(producer, FR_LINEAR_BIAS) &&
           fr_cpu_is_bias_for(bias, &producer->outputs[0]->info,
                              fr_node_input(producer, 1)->constant,
                              ((const fr_linear_attrs *)producer->attrs)->transposes_weights);
}

static bool can_take_residual(const fr_node *producer, const fr_edge *residual) {
    if (residual->info.dtype != FR_FLOAT32 ||
        !fr_info_same_shape(&residual->info, &producer->outputs[0]->info))
        return false;
    if (producer->op == &fr_op_linear)
        return true;
    const fr_value *w = fr_node_input(producer, 1)->constant;
    return w && !fr_conv_is_depthwise(producer->attrs, w);
}

static bool absorb_addend(fr_node *sum, int input) {
    fr_edge *y = fr_node_input(sum, input), *addend = fr_node_input(sum, !input);
    if (!open_epilogue(sum, y) || fr_node_input(y->producer, FR_LINEAR_RESIDUAL))
        return false;
    const bool is_bias = can_take_bias(y->producer, addend);
    if (!is_bias && !can_take_residual(y->producer, addend))
        return false;
    fr_node_set_input(y->producer, is_bias ? FR_LINEAR_BIAS : FR_LINEAR_RESIDUAL, addend);
    fr_node_move(y->producer, sum->graph, sum); /* the addend may have come later */
    fr_node_bypass(sum, y);
    return true;
}

fr_status fr_cpu_fuse_epilogue(fr_node *node, fr_error *err) {
    (void)err;
    if (!fr_cpu_owns(node->graph, node))
        return FR_OK;
    if (fr_node_is(node, "Add")) {
        /* The operand that was computed last has its own input still in the cache. */
        const int latest = fr_node_input(node, 1)->producer == node->previous;
        if (!absorb_addend(node, latest))
            absorb_addend(node, !latest);
        return FR_OK;
    }
    fr_activation activation, *epilogue = open_epilogue(node, fr_node_input(node, 0));
    if (epilogue && node->op->as_activation && node->op->as_activation(node, &activation)) {
        *epilogue = activation;
        fr_node_bypass(node, fr_node_input(node, 0));
    }
    return FR_OK;
}
