/* onnxruntime's fusions around a convolution or a matrix product. They expand into standard
 * operators, which each provider then fuses in its own way. */
#include <string.h>

#include "ops/contrib/nchwc.h"
#include "ops/contrib/standard.h"
#include "ops/registry.h"

/* ---- FusedConv ---- */

typedef enum conv_activation {
    IDENTITY,
    RELU,
    TANH,
    SIGMOID,
    SILU,
    HARD_SWISH,
    LEAKY_RELU,
    HARD_SIGMOID,
    CLIP
} conv_activation;

typedef struct fused_conv_attrs {
    conv_activation activation;
    fr_floats parameters;
} fused_conv_attrs;

static fr_status fused_conv_parse(fr_parser *parser, void *attrs) {
    fused_conv_attrs *conv = attrs;
    conv->activation = (conv_activation)fr_attr_choice(
        parser, "activation",
        "Identity|Relu|Tanh|Sigmoid|Silu|HardSwish|LeakyRelu|HardSigmoid|Clip", IDENTITY);
    conv->parameters = fr_attr_floats(parser, "activation_params");
    FR_TRY(parser->status);
    const size_t needed = conv->activation == LEAKY_RELU ? 1 : 2;
    if (conv->activation >= LEAKY_RELU && conv->parameters.count != needed)
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "attribute 'activation_params' has %zu numbers, but %s takes %zu",
                       conv->parameters.count, fr_attr_string(parser, "activation", ""), needed);
    return fr_standard_parse(parser, NULL);
}

static fr_edge *activate(fr_builder *b, const fused_conv_attrs *conv, fr_edge *x) {
    const float *p = conv->parameters.items;
    switch (conv->activation) {
    case IDENTITY: break;
    case RELU: return FR_BUILD(b, "Relu", .inputs = {x});
    case TANH: return FR_BUILD(b, "Tanh", .inputs = {x});
    case SIGMOID: return FR_BUILD(b, "Sigmoid", .inputs = {x});
    case SILU: return FR_BUILD(b, "Swish", .inputs = {x});
    case HARD_SWISH: return FR_BUILD(b, "HardSwish", .inputs = {x});
    case LEAKY_RELU:
        return FR_BUILD(b, "LeakyRelu", {x}, .attributes = {fr_float_attribute("alpha", p[0])});
    case HARD_SIGMOID:
        return FR_BUILD(
            b, "HardSigmoid", {x},
            .attributes = {fr_float_attribute("alpha", p[0]), fr_float_attribute("beta", p[1])});
    case CLIP:
        return FR_BUILD(
            b, "Clip",
            .inputs = {x, fr_build_scalar_like(b, p[0], x), fr_build_scalar_like(b, p[1], x)});
    }
    return x;
}

static fr_status fused_conv_expand(fr_builder *builder, const fr_node *node) {
    fr_edge *y = fr_build_standard(builder, "Conv", 3), *residual = fr_node_input(node, 3);
    if (residual)
        y = FR_BUILD(builder, "Add", .inputs = {y, residual});
    return fr_build_output(builder, 0, activate(builder, node->attrs, y));
}

#define FUSED_OP(op_domain, op_name, most_inputs, attrs_type, parser, expansion)                   \
    {.name = (op_name),                                                                            \
     .domain = (op_domain),                                                                        \
     .since_opset = 1,                                                                             \
     .inputs = {2, (most_inputs)},                                                                 \
     .outputs = {1, 1},                                                                            \
     .attrs_size = sizeof(attrs_type),                                                             \
     .parse = (parser),                                                                            \
     .expand = (expansion)}

const fr_op fr_op_ms_fused_conv = FUSED_OP(FR_DOMAIN_MICROSOFT, "FusedConv", 4, fused_conv_attrs,
                                           fused_conv_parse, fused_conv_expand);
/* The same, once its weights are in the plain order. */
const fr_op fr_op_nchwc_conv =
    FUSED_OP(FR_DOMAIN_NCHWC, "Conv", 4, fused_conv_attrs, fused_conv_parse, fused_conv_expand);

/* ---- NhwcConv, whose images and weights have their channels last ---- */

static fr_edge *move_channels(fr_builder *builder, fr_edge *x, int rank, bool to_last) {
    int64_t perm[FR_MAX_RANK] = {0};
    for (int axis = 1; axis < rank; axis++)
        perm[axis] = to_last ? axis + 1 : axis - 1;
    perm[to_last ? rank - 1 : 1] = to_last ? 1 : rank - 1;
    return FR_BUILD(builder, "Transpose", {x},
                    .attributes = {fr_ints_attribute("perm", perm, (size_t)rank)});
}

static fr_status nhwc_conv_expand(fr_builder *builder, const fr_node *node) {
    const int rank = fr_node_input(node, 1)->info.rank;
    if (rank < 3)
        return fr_fail(builder->err, FR_INVALID_GRAPH,
                       "the weights must have a known rank of at least 3, but their shape is %s",
                       fr_info_shape_text(&fr_node_input(node, 1)->info).text);
    fr_recipe conv = {.op_type = "Conv", .inputs = {[2] = fr_node_input(node, 2)}};
    for (int i = 0; i < 2; i++)
        conv.inputs[i] = move_channels(builder, fr_node_input(node, i), rank, false);
    fr_edge *y = fr_build_handing_on(builder, conv);
    return fr_build_output(builder, 0, move_channels(builder, y, rank, true));
}

const fr_op fr_op_nhwc_conv =
    FUSED_OP(FR_DOMAIN_MICROSOFT, "NhwcConv", 3, char, fr_standard_parse, nhwc_conv_expand);

/* ---- FusedGemm ---- */

/* The activation is an operator, and "activation_alpha" is its attribute "alpha". */
typedef struct fused_gemm_attrs {
    fr_recipe activation;
} fused_gemm_attrs;

static fr_status fused_gemm_parse(fr_parser *parser, void *attrs) {
    static const char *const names[] = {"activation_alpha", "activation_beta", "activation_gamma"};
    fr_recipe *activation = &((fused_gemm_attrs *)attrs)->activation;
    fr_attr_choice(parser, "activation",
                   "Elu|HardSigmoid|LeakyRelu|ParametricSoftplus|Relu|ScaledTanh|Selu|Sigmoid|"
                   "Softplus|Softsign|Tanh|ThresholdedRelu",
                   0);
    activation->op_type = fr_attr_string(parser, "activation", "Identity");
    for (size_t i = 0; i < FR_COUNT_OF(names); i++)
        if (fr_attr_has(parser, names[i]))
            activation->attributes[i] = fr_float_attribute(names[i] + strlen("activation_"),
                                                           fr_attr_float(parser, names[i], 0));
    return fr_standard_parse(parser, NULL);
}

static fr_status fused_gemm_expand(fr_builder *builder, const fr_node *node) {
    fr_recipe activation = ((const fused_gemm_attrs *)node->attrs)->activation;
    activation.inputs[0] = fr_build_standard(builder, "Gemm", 3);
    return fr_build_output(builder, 0, fr_build(builder, &activation));
}

const fr_op fr_op_fused_gemm = FUSED_OP(FR_DOMAIN_MICROSOFT, "FusedGemm", 3, fused_gemm_attrs,
                                        fused_gemm_parse, fused_gemm_expand);

/* ---- FusedMatMul ---- */

typedef struct operand_order {
    bool rotates_batch; /* the first axis moves to the last but one */
    bool transposes;    /* then the last two swap */
} operand_order;

typedef struct fused_matmul_attrs {
    operand_order orders[2];
    float alpha;
} fused_matmul_attrs;

static fr_status fused_matmul_parse(fr_parser *parser, void *attrs) {
    *(fused_matmul_attrs *)attrs = (fused_matmul_attrs){
        {{fr_attr_bool(parser, "transBatchA", false), fr_attr_bool(parser, "transA", false)},
         {fr_attr_bool(parser, "transBatchB", false), fr_attr_bool(parser, "transB", false)}},
        fr_attr_float(parser, "alpha", 1)};
    return FR_OK;
}

static fr_edge *reorder(fr_builder *builder, fr_edge *x, operand_order order) {
    const int rank = x->info.rank;
    if ((!order.rotates_batch && !order.transposes) || rank == 0 || rank == 1)
        return x;
    if (rank == FR_UNKNOWN_RANK) {
        const char *equation = !order.rotates_batch ? "...ij->...ji"
                               : order.transposes   ? "i...j->...ji"
                                                    : "i...j->...ij";
        return FR_BUILD(builder, "Einsum", {x},
                        .attributes = {fr_string_attribute("equation", equation)});
    }
    int64_t perm[FR_MAX_RANK];
    for (int axis = 0; axis < rank - 2; axis++)
        perm[axis] = axis + order.rotates_batch;
    perm[rank - 2 + order.transposes] = order.rotates_batch ? 0 : rank - 2;
    perm[rank - 1 - order.transposes] = rank - 1;
    return FR_BUILD(builder, "Transpose", {x},
                    .attributes = {fr_ints_attribute("perm", perm, (size_t)rank)});
}

static fr_status fused_matmul_expand(fr_builder *builder, const fr_node *node) {
    const fused_matmul_attrs *matmul = node->attrs;
    fr_edge *a = reorder(builder, fr_node_input(node, 0), matmul->orders[0]);
    fr_edge *b = reorder(builder, fr_node_input(node, 1), matmul->orders[1]);
    fr_edge *y = FR_BUILD(builder, "MatMul", .inputs = {a, b});
    if (matmul->alpha != 1)
        y = FR_BUILD(builder, "Mul",
                     .inputs = {y, fr_build_scalar_like(builder, matmul->alpha, y)});
    return fr_build_output(builder, 0, y);
}

const fr_op fr_op_fused_matmul = FUSED_OP(FR_DOMAIN_MICROSOFT, "FusedMatMul", 2, fused_matmul_attrs,
                                          fused_matmul_parse, fused_matmul_expand);
const fr_op fr_op_transpose_matmul =
    FUSED_OP(FR_DOMAIN_MICROSOFT, "TransposeMatMul", 2, fused_matmul_attrs, fused_matmul_parse,
             fused_matmul_expand);

/* ---- GemmFastGelu ---- */

static fr_status gemm_fast_gelu_expand(fr_builder *builder, const fr_node *node) {
    fr_edge *product = fr_build_standard(builder, "MatMul", 2);
    return fr_build_output(builder, 0,
                           FR_BUILD(builder, "FastGelu", {product, fr_node_input(node, 2)},
                                    .domain = FR_DOMAIN_MICROSOFT));
}

const fr_op fr_op_gemm_fast_gelu =
    FUSED_OP(FR_DOMAIN_MICROSOFT, "GemmFastGelu", 3, char, NULL, gemm_fast_gelu_expand);
