/* Applying the operator contract to one node of a graph. Errors name the node. */
#ifndef FR_OPS_NODE_H
#define FR_OPS_NODE_H

#include "ops/op.h"

/* Gives a node its operator: checks its arity, pads its inputs and outputs, and parses its
 * attributes. To be repeated after they change. */
fr_status fr_node_resolve(fr_node *node, const fr_op *op, fr_error *err);

/* Whether the node is this operator of the default domain. False for NULL, and for a form that is
 * still to be expanded. */
bool fr_node_is(const fr_node *node, const char *op_type);

/* Runs a shape rule, with the checks and defaults that every rule relies on. */
fr_status fr_inference_run(fr_inference *inference);

/* Sets the info of the node's outputs. What is not known gets a new symbol; after a failure,
 * nothing is known. */
fr_status fr_node_infer(fr_node *node, fr_error *err);

/* Computes a node's outputs from aligned inputs. `outputs` start zeroed, and are to be released
 * even after a failure; they may share the inputs' data and the workspace's text. */
fr_status fr_node_evaluate(const fr_node *node, const fr_value *const *inputs, fr_value *outputs,
                           fr_workspace *workspace, fr_error *err);

#endif
