/* Quantised models run on integer kernels, in whichever of three forms they come:
 *
 *     DequantizeLinear of both operands -> Conv, MatMul or Gemm -> QuantizeLinear
 *     ConvInteger or MatMulInteger -> Cast -> Mul by the scales
 *     QLinearConv, MatMulIntegerToFloat
 *
 * Each becomes one of the products of ops/quantize/fused.h. That gives float32 at first, and then
 * absorbs the QuantizeLinear after it, and the quantised sum after that. */
#include "providers/cpu/quantized.h"

#include <math.h>

#include "ops/linalg/gemm.h"
#include "ops/registry.h"
#include "optimizer/passes.h"
#include "providers/cpu/passes.h"

/* ---- Reading ---- */

static bool read_scaling(const fr_edge *scale, const fr_edge *zero_point, fr_dtype dtype,
                         fr_byte_scaling *scaling) {
    const fr_value *factor = scale->info.value,
                   *offset = zero_point ? zero_point->info.value : NULL;
    if (!fr_dtype_in(dtype, FR_BYTES) || !factor || factor->dtype != FR_FLOAT32 ||
        factor->count != 1 || (zero_point && (!offset || offset->count != 1)))
        return false;
    *scaling = (fr_byte_scaling){dtype, *(const float *)factor->data,
                                 offset ? (float)fr_value_int(offset, 0) : 0};
    return isnormal(scaling->scale) && scaling->scale > 0;
}

static bool is_dequantizer(const fr_node *node) {
    return fr_dequantizes(node) && node->provider == &fr_cpu_provider &&
           node->outputs[0]->info.dtype == FR_FLOAT32 &&
           fr_dtype_in(fr_node_input(node, 0)->info.dtype, FR_BYTES) &&
           fr_node_input(node, 1)->info.dtype == FR_FLOAT32;
}

bool fr_read_dequantizer(const fr_node *node, fr_byte_scaling *scaling) {
    return is_dequantizer(node) && read_scaling(fr_node_input(node, 1), fr_node_input(node, 2),
                                                fr_node_input(node, 0)->info.dtype, scaling);
}

bool fr_read_quantizer(const fr_node *node, fr_byte_scaling *scaling) {
    return node && (node->op == &fr_op_quantize_linear || node->op == &fr_op_ms_quantize_linear) &&
           node->outputs[0]->use_count && node->provider == &fr_cpu_provider &&
           !fr_node_attribute(node, "precision") &&
           fr_node_input(node, 0)->info.dtype == FR_FLOAT32 &&
           read_scaling(fr_node_input(node, 1), fr_node_input(node, 2),
                        node->outputs[0]->info.dtype, scaling);
}

fr_integer_epilogue *fr_integer_epilogue_of(const fr_node *node) {
    if (node && node->op == &fr_op_integer_conv)
        return &((fr_integer_conv_attrs *)node->attrs)->epilogue;
    if (node && node->op == &fr_op_integer_matmul)
        return &((fr_integer_matmul_attrs *)node->attrs)->epilogue;
    return NULL;
}

static bool is_single(const fr_edge *parameter) {
    return !parameter || fr_info_count(&parameter->info) == 1;
}

/* ---- Lowering ---- */

typedef struct lowering {
    fr_edge *inputs[FR_INTEGER_INPUT_COUNT];
    const fr_conv_attrs *conv; /* NULL for a matrix product */
    bool transposes_weights;
    fr_byte_scaling output;
} lowering;

static fr_status replace(fr_node *node, const lowering *l, fr_error *err) {
    fr_integer_conv_attrs conv = {.epilogue.output = l->output};
    const fr_integer_matmul_attrs matmul = {.transposes_b = l->transposes_weights, .alpha = 1};
    if (l->conv)
        conv.conv = *l->conv;
    fr_builder b = fr_builder_at(node, err);
    fr_edge *y =
        fr_build(&b, &(fr_recipe){.op = l->conv ? &fr_op_integer_conv : &fr_op_integer_matmul,
                                  .attrs = l->conv ? (const void *)&conv : &matmul,
                                  .many_inputs = l->inputs,
                                  .many_input_count = FR_INTEGER_INPUT_COUNT});
    FR_TRY(b.status);
    y->info = node->outputs[0]->info; /* so that later nodes' symbols still relate to it */
    fr_node_bypass(node, y);
    return FR_OK;
}

/* Takes the three inputs of a DequantizeLinear whose scale is single, or varies along `axis`. */
static bool read_operand(const fr_edge *edge, int axis, fr_edge **inputs) {
    const fr_node *node = edge->producer;
    if (!is_dequantizer(node) || edge->info.rank == FR_UNKNOWN_RANK)
        return false;
    for (int i = 0; i < 3; i++)
        inputs[i] = fr_node_input(node, i);
    if (is_single(inputs[1]))
        return true;
    const fr_attribute *given = fr_node_attribute(node, "axis");
    const fr_attribute *block_size = fr_node_attribute(node, "block_size");
    return axis >= 0 && inputs[1]->info.rank == 1 && !(block_size && block_size->i) &&
           fr_axis(given ? given->i : 1, edge->info.rank) == axis;
}

static bool is_plain_gemm(const fr_node *node) {
    const fr_gemm_attrs *gemm = node->attrs;
    const fr_edge *bias = fr_node_input(node, 2);
    return !gemm->transposes_a && gemm->alpha == 1 &&
           (!bias || (gemm->beta == 1 && bias->info.rank == 1 &&
                      fr_dim_same(bias->info.dims[0], node->outputs[0]->info.dims[1])));
}

static fr_status lower_dequantized(fr_node *node, fr_error *err) {
    const fr_edge *x = fr_node_input(node, 0), *w = fr_node_input(node, 1);
    const bool is_gemm = fr_node_is(node, "Gemm");
    lowering l = {.conv = fr_node_is(node, "Conv") ? node->attrs : NULL,
                  .transposes_weights =
                      is_gemm && ((const fr_gemm_attrs *)node->attrs)->transposes_b};
    const int axis = l.conv || l.transposes_weights ? 0 : w->info.rank == 2 ? 1 : -1;
    if (node->outputs[0]->info.rank == FR_UNKNOWN_RANK || (is_gemm && !is_plain_gemm(node)) ||
        !read_operand(x, -1, &l.inputs[FR_INTEGER_X]) ||
        !read_operand(w, axis, &l.inputs[FR_INTEGER_W]))
        return FR_OK;
    l.inputs[FR_INTEGER_BIAS] = fr_node_input(node, 2);
    return replace(node, &l, err);
}

/* The scales of both operands come as one factor: single, or a vector along a product's columns. */
static fr_status lower_scaled(fr_node *mul, int side, fr_error *err) {
    const fr_node *cast = fr_private_producer(mul, fr_node_input(mul, side));
    const fr_node *product =
        cast && fr_node_is(cast, "Cast") ? fr_private_producer(cast, fr_node_input(cast, 0)) : NULL;
    const bool is_conv = fr_node_is(product, "ConvInteger");
    if (!product || (!is_conv && !fr_node_is(product, "MatMulInteger")))
        return FR_OK;
    fr_edge *scale = fr_node_input(mul, !side), *w = fr_node_input(product, 1);
    const bool is_per_column = !is_conv && w->info.rank == 2 && scale->info.rank == 1 &&
                               fr_dim_same(scale->info.dims[0], w->info.dims[1]);
    if (mul->outputs[0]->info.dtype != FR_FLOAT32 || !(is_single(scale) || is_per_column) ||
        !fr_info_same_shape(&mul->outputs[0]->info, &product->outputs[0]->info))
        return FR_OK;
    return replace(mul,
                   &(lowering){{fr_node_input(product, 0), NULL, fr_node_input(product, 2), w,
                                scale, fr_node_input(product, 3)},
                               .conv = is_conv ? product->attrs : NULL},
                   err);
}

static fr_status lower_qlinear_conv(fr_node *node, fr_error *err) {
    enum { Y_SCALE = 6, Y_ZERO_POINT, BIAS };
    lowering l = {.inputs[FR_INTEGER_BIAS] = fr_node_input(node, BIAS), .conv = node->attrs};
    for (int i = 0; i < Y_SCALE; i++)
        l.inputs[i] = fr_node_input(node, i);
    return read_scaling(fr_node_input(node, Y_SCALE), fr_node_input(node, Y_ZERO_POINT),
                        node->outputs[0]->info.dtype, &l.output)
               ? replace(node, &l, err)
               : FR_OK;
}

static fr_status lower_to_float(fr_node *node, fr_error *err) {
    static const int places[] = {FR_INTEGER_X,
                                 FR_INTEGER_W,
                                 FR_INTEGER_X_SCALE,
                                 FR_INTEGER_W_SCALE,
                                 FR_INTEGER_X_ZERO_POINT,
                                 FR_INTEGER_W_ZERO_POINT,
                                 FR_INTEGER_BIAS};
    lowering l = {0};
    for (size_t i = 0; i < FR_COUNT_OF(places); i++)
        l.inputs[places[i]] = fr_node_input(node, (int)i);
    const fr_edge *bias = l.inputs[FR_INTEGER_BIAS];
    const bool suits = node->outputs[0]->info.dtype == FR_FLOAT32 &&
                       is_single(l.inputs[FR_INTEGER_X_SCALE]) &&
                       (!bias || (bias->info.dtype == FR_FLOAT32 && bias->info.rank == 1));
    return suits ? replace(node, &l, err) : FR_OK;
}

fr_status fr_cpu_lower_quantized(fr_node *node, fr_error *err) {
    if (!fr_cpu_owns(node->graph, node))
        return FR_OK;
    if (fr_node_is(node, "Conv") || fr_node_is(node, "MatMul") || fr_node_is(node, "Gemm"))
        return lower_dequantized(node, err);
    if (node->op == &fr_op_qlinear_conv || node->op == &fr_op_ms_qlinear_conv)
        return lower_qlinear_conv(node, err);
    if (node->op == &fr_op_matmul_integer_to_float)
        return lower_to_float(node, err);
    if (fr_node_is(node, "Mul"))
        return lower_scaled(node, !fr_produced_by(fr_node_input(node, 0), "Cast"), err);
    return FR_OK;
}

/* ---- Absorbing a QuantizeLinear ---- */

/* The node that alone feeds a quantiser, perhaps through a clamp. */
static fr_node *source_of(const fr_node *quantizer, fr_activation *clamp) {
    fr_node *source = fr_private_producer(quantizer, fr_node_input(quantizer, 0));
    if (source && source->op->as_activation && source->op->as_activation(source, clamp) &&
        clamp->kind == FR_ACTIVATION_CLAMP && clamp->alpha <= clamp->beta)
        return fr_private_producer(source, fr_node_input(source, 0));
    *clamp = (fr_activation){0};
    return source;
}

/* The bytes behind an edge, if quantising it gives them back. */
static fr_edge *original_bytes(const fr_edge *edge, fr_byte_scaling scaling) {
    fr_byte_scaling earlier;
    return fr_read_dequantizer(edge->producer, &earlier) && fr_same_scaling(earlier, scaling) &&
                   isfinite(scaling.scale * UINT8_MAX)
               ? fr_node_input(edge->producer, 0)
               : NULL;
}

static bool only_selects(const fr_node *node) {
    const bool is_pool = fr_node_is(node, "MaxPool") && !node->outputs[1];
    const bool moves =
        fr_op_has(node->op, FR_OP_VIEW | FR_OP_MOVES_FIRST) && node->output_count == 1;
    return fr_cpu_owns(node->graph, node) && (is_pool || moves);
}

static void discard_if_dead(fr_node *node) {
    if (!node || !node->graph || node->output_count != 1 || node->outputs[0]->use_count)
        return;
    fr_node *first = fr_node_input(node, 0)->producer;
    fr_node *second = fr_node_is(node, "Add") ? fr_node_input(node, 1)->producer : NULL;
    fr_node_discard(node);
    discard_if_dead(first);
    discard_if_dead(second);
}

/* `node` now gives bytes, and takes the place of the quantiser and of the nodes between them, which
 * could no longer run. */
static void give_bytes(fr_node *node, fr_node *quantizer) {
    fr_node *source = fr_node_input(quantizer, 0)->producer;
    node->outputs[0]->info = quantizer->outputs[0]->info;
    fr_node_bypass(quantizer, node->outputs[0]);
    discard_if_dead(source);
}

fr_status fr_cpu_absorb_quantizer(fr_node *node, fr_error *err) {
    (void)err;
    fr_byte_scaling scaling;
    if (!fr_read_quantizer(node, &scaling))
        return FR_OK;
    fr_edge *bytes = original_bytes(fr_node_input(node, 0), scaling);
    if (bytes) {
        fr_node_bypass(node, bytes);
        return FR_OK;
    }
    fr_activation clamp;
    fr_node *source = source_of(node, &clamp);
    fr_integer_epilogue *epilogue = fr_integer_epilogue_of(source);
    if (epilogue && !epilogue->output.dtype) {
        *epilogue = (fr_integer_epilogue){.activation = clamp, .output = scaling};
        give_bytes(source, node);
    } else if (source && !clamp.kind && only_selects(source) &&
               (bytes = original_bytes(fr_node_input(source, 0), scaling))) {
        fr_node_set_input(source, 0, bytes);
        give_bytes(source, node);
    }
    return FR_OK;
}

/* ---- Absorbing a sum of bytes ---- */

static bool absorb_sum(fr_node *quantizer, const fr_node *sum, int side,
                       fr_integer_epilogue wanted) {
    const fr_node *own = fr_private_producer(sum, fr_node_input(sum, side));
    const fr_node *other = fr_node_input(sum, !side)->producer;
    if (!fr_read_dequantizer(own, &wanted.output) || !fr_read_dequantizer(other, &wanted.residual))
        return false;
    fr_node *product = fr_private_producer(own, fr_node_input(own, 0));
    fr_integer_epilogue *epilogue = fr_integer_epilogue_of(product);
    fr_edge *residual = fr_node_input(other, 0);
    const bool is_laid_out = product && (product->op != &fr_op_integer_conv ||
                                         ((fr_conv_attrs *)product->attrs)->writes_channels_last);
    if (!epilogue || !is_laid_out || fr_node_input(product, FR_INTEGER_RESIDUAL) ||
        !fr_same_scaling(epilogue->output, wanted.output) ||
        wanted.sum.dtype != wanted.output.dtype || wanted.residual.dtype != wanted.output.dtype ||
        !fr_info_same_shape(&residual->info, &product->outputs[0]->info))
        return false;
    wanted.activation = epilogue->activation;
    *epilogue = wanted;
    fr_node_set_input(product, FR_INTEGER_RESIDUAL, residual);
    fr_node_move(product, quantizer->graph, quantizer); /* the residual may have come later */
    give_bytes(product, quantizer);
    return true;
}

fr_status fr_cpu_absorb_quantized_sum(fr_node *node, fr_error *err) {
    (void)err;
    fr_integer_epilogue wanted = {0};
    const fr_node *sum =
        fr_read_quantizer(node, &wanted.sum) ? source_of(node, &wanted.sum_activation) : NULL;
    if (sum && fr_node_is(sum, "Add") && !absorb_sum(node, sum, 0, wanted))
        absorb_sum(node, sum, 1, wanted);
    return FR_OK;
}
