/* Most of onnxruntime's own operators are a standard one with something before or after it. They
 * hand their attributes on to the standard operator, which checks them. */
#ifndef FR_OPS_CONTRIB_STANDARD_H
#define FR_OPS_CONTRIB_STANDARD_H

#include "ops/builder.h"

/* A `parse` that leaves for later all but the attributes whose names start with "activation". */
fr_status fr_standard_parse(fr_parser *parser, void *attrs);

/* Adds those attributes of the anchor to a recipe that has none, and builds it. */
fr_edge *fr_build_handing_on(fr_builder *builder, fr_recipe recipe);

/* Builds the standard operator from the anchor's first inputs and those attributes. */
fr_edge *fr_build_standard(fr_builder *builder, const char *op_type, int input_count);

/* An `expand` into the standard operator that `variant` names. */
fr_status fr_standard_expand(fr_builder *builder, const fr_node *node);

#define FR_STANDARD_OP(op_domain, op_name, standard_name, least_inputs, most_inputs)               \
    {.name = (op_name),                                                                            \
     .domain = (op_domain),                                                                        \
     .since_opset = 1,                                                                             \
     .inputs = {(least_inputs), (most_inputs)},                                                    \
     .outputs = {1, 1},                                                                            \
     .variant = (standard_name),                                                                   \
     .parse = fr_standard_parse,                                                                   \
     .expand = fr_standard_expand}

#endif
