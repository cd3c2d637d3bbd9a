#include "ops/conv/conv.h"
#include "optimizer/passes.h"
#include "providers/cpu/linear.h"
#include "providers/cpu/passes.h"

/* Whether it pays depends on the sizes, so each run decides. */
static fr_status allow_winograd(fr_node *node, fr_error *err) {
    (void)err;
    if (node->op == &fr_op_fused_conv)
        ((fr_conv_attrs *)node->attrs)->allows_winograd = true;
    return FR_OK;
}

static fr_status allow_coarse_products(fr_node *node, fr_error *err) {
    (void)err;
    if (node->op == &fr_op_fused_conv)
        ((fr_conv_attrs *)node->attrs)->coarse.is_allowed = true;
    else if (node->op == &fr_op_linear)
        ((fr_linear_attrs *)node->attrs)->coarse.is_allowed = true;
    return FR_OK;
}

static const fr_pass fast_precision = {"FastPrecision", FR_LEVEL_EXTENDED,
                                       .rewrite = allow_coarse_products};

static const fr_pass passes[] = {
    {"AttentionFusion", FR_LEVEL_EXTENDED, .run = fr_cpu_fuse_attention},
    {"RotationFusion", FR_LEVEL_EXTENDED, .rewrite = fr_cpu_fuse_rotation},
    {"QuantizedFusion", FR_LEVEL_EXTENDED, .rewrite = fr_cpu_lower_quantized},
    {"QuantizedFusion", FR_LEVEL_EXTENDED, .rewrite = fr_cpu_absorb_quantizer},
    {"NarrowWeights", FR_LEVEL_EXTENDED, .rewrite = fr_cpu_keep_weights_quantized},
    {"LinearLowering", FR_LEVEL_EXTENDED, .rewrite = fr_cpu_make_linear},
    {"ChannelsLast", FR_LEVEL_LAYOUT, .rewrite = fr_cpu_move_channels_last},
    {"NarrowWeights", FR_LEVEL_EXTENDED, .rewrite = fr_cpu_take_narrow_weights},
    {"ConstantFolding", FR_LEVEL_EXTENDED, .rewrite = fr_fold_widening},
    /* These three tidy the transposes that the layout adds. */
    {"ConstantFolding", FR_LEVEL_LAYOUT, .rewrite = fr_fold_rearrangement},
    {"TransposeOptimizer", FR_LEVEL_LAYOUT, .rewrite = fr_merge_transposes},
    {"CommonSubexpressionElimination", FR_LEVEL_LAYOUT, .run = fr_merge_duplicates},
    {"QuantizedFusion", FR_LEVEL_EXTENDED, .rewrite = fr_cpu_absorb_quantized_sum},
    {"EpilogueFusion", FR_LEVEL_EXTENDED, .rewrite = fr_cpu_fuse_epilogue},
    {"ElementwiseFusion", FR_LEVEL_EXTENDED, .rewrite = fr_cpu_fuse_chain},
    {"Winograd", FR_LEVEL_LAYOUT, .rewrite = allow_winograd},
};

/* These merge nodes whose settings are final. */
static const fr_pass last_passes[] = {
    {"ConvBlockFusion", FR_LEVEL_LAYOUT, .run = fr_cpu_fuse_conv_blocks},
};

static bool cpu_takes(const fr_provider *self, const fr_node *node) {
    (void)self, (void)node;
    return true;
}

static fr_status cpu_compile(const fr_provider *self, fr_model *model,
                             const fr_optimization *settings, fr_error *err) {
    (void)self;
    FR_TRY(fr_run_passes(model, passes, FR_COUNT_OF(passes), settings, err));
    if (settings->is_fast)
        FR_TRY(fr_run_passes(model, &fast_precision, 1, settings, err));
    return fr_run_passes(model, last_passes, FR_COUNT_OF(last_passes), settings, err);
}

const fr_provider fr_cpu_provider = {
    .name = "cpu", .long_name = "CPUExecutionProvider", .takes = cpu_takes, .compile = cpu_compile};
