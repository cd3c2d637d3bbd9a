/* Lists that ai.onnx.ml spells as several attributes, one for each element type, read as vectors.
 */
#ifndef FR_OPS_ML_ATTRIBUTES_H
#define FR_OPS_ML_ATTRIBUTES_H

#include "ops/op.h"

/* The names under which a list may come; any may be NULL. */
typedef struct fr_list_names {
    const char *ints, *strings, *floats, *tensor;
} fr_list_names;

/* At most one of the attributes may have elements. If all are absent, the type is FR_UNDEFINED. */
fr_status fr_attr_list(fr_parser *parser, fr_list_names names, fr_value *list);

/* The same, but one of the attributes must be present. */
fr_status fr_attr_required_list(fr_parser *parser, fr_list_names names, fr_value *list);

typedef struct fr_doubles {
    double *items;
    size_t count;
} fr_doubles;

/* A list of floats or a tensor of numbers, widened. */
fr_status fr_attr_doubles(fr_parser *parser, const char *floats_name, const char *tensor_name,
                          fr_doubles *doubles);

/* These two first report any mistake that the parser has remembered. */
fr_status fr_attr_expect_count(fr_parser *parser, const char *name, size_t found, size_t expected);
fr_status fr_attr_expect_below(fr_parser *parser, const char *name, int64_t found, size_t limit);

#endif
