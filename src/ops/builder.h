/* Building nodes in place of another, for expansions and rewrites:
 *
 *     fr_edge *square = FR_BUILD(b, "Mul", {x, x});
 *     fr_edge *sum = FR_BUILD(b, "ReduceSum", {square, axes}, {fr_int_attribute("keepdims", 0)});
 *     return fr_build_output(b, 0, sum);
 *
 * New nodes go before the anchor, bear its name, use the newest opset, and have their outputs' info
 * at once. After a failure every call returns NULL, and fr_build_output reports it.
 *
 * In a model that is to be saved, a node that its opset lacks makes the builder dry: from then on
 * nodes are built only for their info, and the anchor stays. */
#ifndef FR_OPS_BUILDER_H
#define FR_OPS_BUILDER_H

#include "ops/op.h"

typedef struct fr_builder {
    fr_node *anchor;
    fr_status status;
    fr_error *err;
    bool is_dry;
} fr_builder;

typedef struct fr_recipe {
    const char *op_type;
    fr_edge *inputs[8];          /* NULL for an omitted one */
    fr_attribute attributes[12]; /* those with no name are skipped */
    const char *domain;
    int output_count;            /* 1 if left 0; the others are at result->producer->outputs */
    fr_edge *const *many_inputs; /* in place of `inputs` */
    int many_input_count;
    const fr_op *op;   /* in place of op_type and domain; need not be in the registry */
    const void *attrs; /* with `op`: copied, in place of `attributes` */
} fr_recipe;

static inline fr_builder fr_builder_at(fr_node *anchor, fr_error *err) {
    return (fr_builder){.anchor = anchor, .err = err};
}

/* Returns output 0. */
fr_edge *fr_build(fr_builder *builder, const fr_recipe *recipe);
#define FR_BUILD(builder, ...) fr_build(builder, &(fr_recipe){.op_type = __VA_ARGS__})

/* A constant; copies `data`, or leaves the elements for the caller to fill if that is NULL. */
fr_edge *fr_build_constant(fr_builder *builder, fr_dtype dtype, const int64_t *dims, int rank,
                           const void *data);

/* An int64 vector, an int64 scalar, and a scalar of the same type as `like`. */
fr_edge *fr_build_ints(fr_builder *builder, const int64_t *ints, size_t count);
fr_edge *fr_build_int(fr_builder *builder, int64_t value);
fr_edge *fr_build_scalar_like(fr_builder *builder, double value, fr_edge *like);
#define FR_BUILD_INTS(builder, ...)                                                                \
    fr_build_ints(builder, (const int64_t[]){__VA_ARGS__},                                         \
                  sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

/* Sends the users of one of the anchor's outputs, if it has that one, to `edge`. */
fr_status fr_build_output(fr_builder *builder, int output, fr_edge *edge);

#endif
