/* The optimizer's passes. Each is linear in the size of the graph, checks all that it relies on
 * and otherwise declines, keeps the edges' info true, and may leave dead nodes behind. */
#ifndef FR_OPTIMIZER_PASSES_H
#define FR_OPTIMIZER_PASSES_H

#include "optimizer/optimizer.h"

/* Gives every node its operator; names all the missing ones at once. */
fr_status fr_resolve_operators(fr_model *model, const fr_logger *logger, fr_error *err);

/* Between the description's ports and the info of the main graph's edges. */
void fr_describe_inputs(fr_model *model);
fr_status fr_refine_outputs(fr_model *model, fr_error *err);

/* One walk that expands and infers and, if it `folds`, also turns what is known into constants,
 * drops what does nothing and inlines each decided If: each of these feeds the others. */
fr_status fr_simplify(fr_graph *graph, fr_workspace *workspace, bool folds, fr_error *err);

/* Gives output 0 symbolic contents, if the node's inputs allow. */
fr_status fr_propagate_contents(fr_node *node, fr_workspace *workspace, fr_error *err);

/* Also drops the optional outputs that nothing reads. */
void fr_remove_dead_nodes(fr_graph *graph);

/* Removes a node, and frees the constants that only it used. */
void fr_node_discard(fr_node *node);

#endif
