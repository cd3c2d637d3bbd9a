/* All the operators that a model may name. */
#ifndef FR_OPS_REGISTRY_H
#define FR_OPS_REGISTRY_H

#include "ops/op.h"

#define FR_OP(id) extern const fr_op fr_op_##id;
#include "ops/families.inc"
#undef FR_OP

/* The entry that serves this opset, or NULL. */
const fr_op *fr_op_find(const char *domain, const char *name, int opset);

/* NULL past the end. */
const fr_op *fr_op_at(size_t index);

static inline const char *fr_op_domain(const fr_op *op) {
    return op->domain ? op->domain : "";
}

#endif
