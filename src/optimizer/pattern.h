/* The questions that rewrites ask about nodes, and the edits that they share. */
#ifndef FR_OPTIMIZER_PATTERN_H
#define FR_OPTIMIZER_PATTERN_H

#include "ops/builder.h"
#include "ops/node.h"

/* Removes a node, and frees the constants that only it used. */
void fr_node_discard(fr_node *node);

/* Sends the users of the node's output to `edge`, and discards the node. */
void fr_node_bypass(fr_node *node, fr_edge *edge);

/* The edge's producer if it is this operator of the default domain, else NULL. */
fr_node *fr_produced_by(const fr_edge *edge, const char *op_type);

/* The producer of an edge that `user` alone reads, in the same graph; else NULL. */
fr_node *fr_private_producer(const fr_node *user, const fr_edge *edge);

/* The node that alone reads the output of `node`, in the same graph; else NULL. */
fr_node *fr_private_user(const fr_node *node);

/* The input of a two-input node that is not `edge`. */
fr_edge *fr_other_input(const fr_node *node, const fr_edge *edge);

/* For a two-input node one of whose inputs is a float32 constant of one element, too low in rank to
 * change the shape: the other input, with the constant in `scalar`. Else NULL. The constant may be
 * the first input only if `commutes`. */
fr_edge *fr_split_scalar(const fr_node *node, bool commutes, double *scalar);

/* Whether a constant of a model is `exact`, as far as float32 and exporters' digits allow. */
bool fr_is_about(double constant, double exact);

/* Whether `edge` is a float32 constant that, broadcast against a tensor of this rank, leaves its
 * shape alone and varies only along `axis`, whose size is given. */
bool fr_is_constant_along(const fr_edge *edge, int rank, int axis, int64_t size);

/* The known items of a list of integers. */
typedef struct fr_known_list {
    int count;
    int64_t items[2 * FR_MAX_RANK];
} fr_known_list;

/* Reads a list that is an attribute in old opsets and an input in new ones. False if it is not
 * known; a count of -1 if it is absent. */
bool fr_read_list(const fr_node *node, const char *attribute, int input, fr_known_list *list);

/* Writes it back to where it came from; the node must then be resolved again. */
fr_status fr_write_list(fr_node *node, const char *attribute, int input, const fr_known_list *list,
                        fr_error *err);

/* Output axis i is input axis perm[i]. False if the node is not a Transpose of known rank. */
bool fr_known_transpose(const fr_node *node, int *perm);

/* Transposes an edge of known rank, merging with a Transpose that produces it. */
fr_edge *fr_build_transpose(fr_builder *builder, fr_edge *edge, const int *perm);

#endif
