/* What constant folding may spend, so that a small model cannot become huge or slow to load. What
 * is declined is computed in each run instead. No decision depends on a clock. */
#ifndef FR_OPTIMIZER_ALLOWANCE_H
#define FR_OPTIMIZER_ALLOWANCE_H

#include "ops/op.h"

/* Whether the model may have a new constant of this size, which is then counted. */
bool fr_afford_constant(fr_model *model, size_t size_bytes);

/* Whether the node's inputs are constants, and its outputs can be afforded. */
bool fr_is_worth_folding(const fr_node *node);

/* As fr_node_evaluate, but fails early where the arithmetic `is_too_costly`. */
fr_status fr_evaluate_within_allowance(const fr_node *node, const fr_value *const *inputs,
                                       fr_value *outputs, fr_workspace *workspace,
                                       bool *is_too_costly, fr_error *err);

#endif
