/* Convolutions and matrix products absorb the bias, residual and activation that follow them. */
#include "ops/conv/conv.h"
#include "providers/cpu/linear.h"
#include "providers/cpu/passes.h"
#include "providers/cpu/quantized.h"

/* What a node can still absorb. An input number is 0 where it takes none. */
typedef struct epilogue {
    fr_activation *activation; /* NULL if it absorbs nothing */
    int bias, residual;
} epilogue;

static epilogue epilogue_of(const fr_node *node) {
    const fr_value *w =
        node->input_count > 1 && fr_node_input(node, 1) ? fr_node_input(node, 1)->constant : NULL;
    if (node->op == &fr_op_linear)
        return (epilogue){&((fr_linear_attrs *)node->attrs)->activation, FR_LINEAR_BIAS,
                          FR_LINEAR_RESIDUAL};
    if (node->op == &fr_op_fused_conv)
        return (epilogue){&((fr_conv_attrs *)node->attrs)->activation, 0,
                          w && !fr_conv_is_depthwise(node->attrs, w) ? FR_CONV_RESIDUAL : 0};
    fr_integer_epilogue *integer = fr_integer_epilogue_of(node);
    if (!integer || integer->output.dtype)
        return (epilogue){0};
    /* Additions go along a product's columns, and so need the channels last. */
    const bool adds = node->op == &fr_op_integer_conv
                          ? ((const fr_conv_attrs *)node->attrs)->writes_channels_last
                          : fr_node_input(node, FR_INTEGER_W)->info.rank > 1;
    return (epilogue){&integer->activation, adds ? FR_INTEGER_BIAS : 0,
                      adds ? FR_INTEGER_RESIDUAL : 0};
}

/* That of the node that alone feeds `user` through `edge`, if it has no activation yet. */
static epilogue open_epilogue(const fr_node *user, const fr_edge *edge) {
    const fr_node *producer = fr_private_producer(user, edge);
    const epilogue e = producer ? epilogue_of(producer) : (epilogue){0};
    return e.activation && e.activation->kind == FR_ACTIVATION_NONE ? e : (epilogue){0};
}

static bool absorb_addend(fr_node *sum, int input) {
    fr_edge *y = fr_node_input(sum, input), *addend = fr_node_input(sum, !input);
    const epilogue e = open_epilogue(sum, y);
    if (!e.residual || fr_node_input(y->producer, e.residual))
        return false;
    const bool is_bias =
        e.bias && !fr_node_input(y->producer, e.bias) && fr_cpu_is_bias_for(addend, &y->info);
    if (!is_bias &&
        (addend->info.dtype != FR_FLOAT32 || !fr_info_same_shape(&addend->info, &y->info)))
        return false;
    fr_node_set_input(y->producer, is_bias ? e.bias : e.residual, addend);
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
    fr_activation activation, *open = open_epilogue(node, fr_node_input(node, 0)).activation;
    if (open && node->op->as_activation && node->op->as_activation(node, &activation)) {
        *open = activation;
        fr_node_bypass(node, fr_node_input(node, 0));
    }
    return FR_OK;
}
