/* A node as a custom operator sees it: a copy that does not depend on the graph. */
#ifndef FR_OPS_CUSTOM_VIEW_H
#define FR_OPS_CUSTOM_VIEW_H

#include "base/log.h"
#include "ops/op.h"

/* The first place among the inputs where a symbolic size occurs. */
typedef struct fr_free_size {
    fr_dim dim;
    int input, axis;
} fr_free_size;

typedef struct fr_custom_view {
    fr_custom_node node; /* first, so that the public pointer converts back */
    fr_custom_operand *inputs;
    FR_VECTOR(fr_free_size) free_sizes; /* labelled -2, -3 and so on */
    const fr_logger *logger;
    fr_inference *inference; /* NULL outside `infer` */
} fr_custom_view;

/* Leaves out the constants. While inferring, it also leaves out what is known of the outputs. */
fr_status fr_custom_view_init(fr_custom_view *view, const fr_node *node, fr_inference *inference,
                              const fr_logger *logger, fr_arena *arena, fr_error *err);

/* NULL unless `size` is one of the view's labels. */
static inline const fr_free_size *fr_custom_free_size(const fr_custom_view *view, int64_t size) {
    const bool is_label = size <= -2 && (uint64_t)(-2 - size) < view->free_sizes.count;
    return is_label ? &view->free_sizes.items[-2 - size] : NULL;
}

#endif
