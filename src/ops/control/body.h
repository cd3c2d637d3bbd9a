/* What Loop, Scan and SequenceMap share: one subgraph, run again and again. */
#ifndef FR_OPS_CONTROL_BODY_H
#define FR_OPS_CONTROL_BODY_H

#include "ops/op.h"

/* First in the attributes of each such operator. */
typedef struct fr_body_attrs {
    int index; /* for fr_turn.next */
    /* What each result would look like, for when the body never runs: a type and a shape, in which
     * a size that is not known is 0. Set by fr_body_prepare. */
    const fr_value *samples;
} fr_body_attrs;

fr_graph *fr_body_of(const fr_node *node);

fr_status fr_body_parse(fr_parser *parser, fr_body_attrs *body, int input_count, int output_count);
fr_status fr_body_prepare(fr_preparer *preparer, void *attrs);

/* Describes the results of all runs, stacked along a new axis of `length`. */
fr_status fr_infer_stack(fr_inference *inference, const fr_info *result, int64_t axis,
                         fr_dim length, fr_info *stack);

/* Describes a stack of `length` values like `item` along a new axis; leaves its data. */
fr_status fr_describe_stack(fr_call *call, fr_value *stack, const fr_value *item, int64_t axis,
                            int64_t length);

/* Checks that a result is a tensor of the type and shape of `like`. */
fr_status fr_body_expect_like(fr_call *call, int result, const fr_value *value,
                              const fr_value *like);

#endif
