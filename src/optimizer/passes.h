/* The optimizer's passes. Each is linear in the size of the graph, checks all that it relies on
 * and otherwise declines, keeps the edges' info true, and may leave dead nodes behind. */
#ifndef FR_OPTIMIZER_PASSES_H
#define FR_OPTIMIZER_PASSES_H

#include "optimizer/optimizer.h"
#include "optimizer/pattern.h"

/* Has one of the two functions. A rewrite looks at each node in order, and perhaps changes it or
 * the pattern around it; it may remove that node but no later one. */
typedef struct fr_pass {
    const char *name; /* ONNX Runtime's, where it has a pass of the kind */
    fr_level level;
    fr_status (*run)(fr_graph *graph, fr_error *err);
    fr_status (*rewrite)(fr_node *node, fr_error *err);
} fr_pass;

/* Applies one pass to a graph and its subgraphs, whatever its level. */
fr_status fr_apply_pass(const fr_pass *pass, fr_graph *graph, fr_error *err);

/* Applies those of the passes that the settings enable to the whole model, in order, and removes
 * dead nodes after each. */
fr_status fr_run_passes(fr_model *model, const fr_pass *passes, size_t pass_count,
                        const fr_optimization *settings, fr_error *err);

/* Gives every node its operator; names all the missing ones at once. */
fr_status fr_resolve_operators(fr_model *model, const fr_optimization *settings, fr_error *err);

/* Between the description's ports and the info of the main graph's edges. */
void fr_describe_inputs(fr_model *model);
fr_status fr_refine_outputs(fr_model *model, fr_error *err);

/* Finds the block size of onnxruntime's blocked operators, if the model has any, and leaves them
 * ready to expand. */
fr_status fr_undo_blocking(fr_model *model, const fr_logger *logger, fr_error *err);

typedef enum fr_folding { FR_FOLD_NOTHING, FR_FOLD_BUT_WIDENING, FR_FOLD_ALL } fr_folding;

/* One walk that expands and infers and, if it folds, also turns what is known into constants, drops
 * what does nothing and inlines each decided If: each of these feeds the others. */
fr_status fr_simplify(fr_graph *graph, fr_workspace *workspace, fr_folding folding, fr_error *err);

/* Whether the node is a DequantizeLinear, of either domain. False for NULL. */
bool fr_dequantizes(const fr_node *node);

/* Whether quantised weights are a matrix that MatMulNBits could hold, and large enough to matter.
 */
bool fr_suits_blocks(const fr_value *weights);

/* Whether the node widens a constant that a product could read as it is. */
bool fr_widens_weights(const fr_node *node);

/* The large constant of 16-bit floats that a Cast turns into this float32 edge, or NULL. */
fr_edge *fr_narrow_source(const fr_edge *edge);

bool fr_has_halves(const fr_model *model);

/* Gives output 0 symbolic contents, if the node's inputs allow. */
fr_status fr_propagate_contents(fr_node *node, fr_workspace *workspace, fr_error *err);

/* Also drops the optional outputs that nothing reads. */
void fr_remove_dead_nodes(fr_graph *graph);

/* Lets one node or small constant serve for all that are sure to equal it. */
fr_status fr_merge_duplicates(fr_graph *graph, fr_error *err);

/* If the node is a BatchNormalization with constant statistics, gives its users a Mul and an Add
 * instead, and returns the `sum`; else that is NULL. */
fr_status fr_split_batch_norm(fr_node *node, fr_edge **sum, fr_error *err);

/* Before a model is saved as .ort: gives every edge a type, and spells out the common operators
 * that ONNX Runtime has no kernel for. */
fr_status fr_suit_ort_format(fr_model *model, fr_error *err);

/* ---- Rewrites ---- */

/* Folds a view or a Transpose of constants, such as a later pass adds. */
fr_status fr_fold_rearrangement(fr_node *node, fr_error *err);

/* Folds what FR_FOLD_BUT_WIDENING left, once products have taken their share. */
fr_status fr_fold_widening(fr_node *node, fr_error *err);

/* A node on float16 or bfloat16 gets float32 operands. Shapes must then be inferred again. */
fr_status fr_widen_halves(fr_node *node, fr_error *err);

/* Two transposes become one, or none. */
fr_status fr_merge_transposes(fr_node *node, fr_error *err);

/* A Reshape gets a constant shape where its contents allow, so that the arithmetic dies. */
fr_status fr_settle_reshape(fr_node *node, fr_error *err);

/* A convolution absorbs the BatchNormalization after it. */
fr_status fr_fold_batch_norm(fr_node *node, fr_error *err);

/* A convolution absorbs a per-channel Mul or Add after it, and a Pad of zeros before it. */
fr_status fr_fold_into_conv(fr_node *node, fr_error *err);

/* GELU, swish and hard swish, however they are spelled. */
fr_status fr_fuse_gated_activation(fr_node *node, fr_error *err);

/* Layer and RMS normalisation. */
fr_status fr_fuse_normalization(fr_node *node, fr_error *err);

#endif
