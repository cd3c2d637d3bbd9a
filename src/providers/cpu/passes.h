/* The CPU provider's rewrites. Each sees one graph, and may leave dead nodes behind. */
#ifndef FR_PROVIDERS_CPU_PASSES_H
#define FR_PROVIDERS_CPU_PASSES_H

#include "optimizer/pattern.h"
#include "providers/cpu/cpu.h"

/* Whether a pass may rewrite the node, working on `graph`. False for NULL. */
static inline bool fr_cpu_owns(const fr_graph *graph, const fr_node *node) {
    return node && node->graph == graph && node->provider == &fr_cpu_provider;
}

/* Whether a pass that is at `anchor` may rewrite the node too. False for NULL. */
static inline bool fr_is_placed_with(const fr_node *anchor, const fr_node *node) {
    return node && node->graph == anchor->graph && node->provider == anchor->provider;
}

/* Replaces MatMul, Softmax and MatMul, with the scales, masks and transpositions around them. */
fr_status fr_cpu_fuse_attention(fr_graph *graph, fr_error *err);

fr_status fr_cpu_fuse_conv_blocks(fr_graph *graph, fr_error *err);

/* ---- Rewrites ---- */

fr_status fr_cpu_move_channels_last(fr_node *node, fr_error *err);

/* These two serve other providers as well, and touch only nodes that are placed with `node`. The
 * first takes heads of `dtype`, which must be known to be no deeper than `most_depth` unless that
 * is 0. The second takes convolutions and pools of `dtypes`. */
fr_status fr_fuse_attention_at(fr_node *node, fr_dtype dtype, int64_t most_depth, fr_error *err);
fr_status fr_move_channels_last(fr_node *node, fr_dtypes dtypes, fr_error *err);

/* Turns a MatMul or Gemm with constant weights into fr_op_linear. */
fr_status fr_cpu_make_linear(fr_node *node, fr_error *err);

fr_status fr_cpu_fuse_rotation(fr_node *node, fr_error *err);

fr_status fr_cpu_keep_weights_quantized(fr_node *node, fr_error *err);
fr_status fr_cpu_take_narrow_weights(fr_node *node, fr_error *err);

/* The three steps that quantized.c describes. The last needs the final layout. */
fr_status fr_cpu_lower_quantized(fr_node *node, fr_error *err);
fr_status fr_cpu_absorb_quantizer(fr_node *node, fr_error *err);
fr_status fr_cpu_absorb_quantized_sum(fr_node *node, fr_error *err);

fr_status fr_cpu_fuse_epilogue(fr_node *node, fr_error *err);

fr_status fr_cpu_fuse_chain(fr_node *node, fr_error *err);

#endif
