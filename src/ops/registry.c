#include "ops/registry.h"

#include <string.h>

static const fr_op *const registry[] = {
#define FR_OP(id) &fr_op_##id,
#include "ops/families.inc"
#undef FR_OP
};

const fr_op *fr_op_find(const char *domain, const char *name, int opset) {
    const fr_op *best = NULL;
    for (size_t i = 0; i < FR_COUNT_OF(registry); i++) {
        const fr_op *op = registry[i];
        if (op->name[0] == name[0] && strcmp(op->name, name) == 0 &&
            strcmp(fr_op_domain(op), domain) == 0 && op->since_opset <= opset &&
            (!best || op->since_opset > best->since_opset))
            best = op;
    }
    return best;
}

const fr_op *fr_op_at(size_t index) {
    return index < FR_COUNT_OF(registry) ? registry[index] : NULL;
}
