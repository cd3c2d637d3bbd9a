/* Says what a pass did, from a census of the graph before and after it. `ferrule optimize` reads
 * the message, which has one of these forms:
 *
 *     pass ConvFolding: 5 -> 5 nodes
 *     pass ReshapeFusion: 5 -> 5 nodes: rewritten
 *     pass GeluFusion: 5 -> 1 nodes: Div -1, Erf -1, Add -1, Mul -2, Gelu +1 */
#ifndef FR_OPTIMIZER_CENSUS_H
#define FR_OPTIMIZER_CENSUS_H

#include "base/log.h"
#include "ops/op.h"

typedef struct fr_census {
    ptrdiff_t node_count;
    uint64_t fingerprint; /* of the nodes' inputs and attributes */
    size_t kind_count;
    struct fr_census_kind {
        const fr_op *op;
        ptrdiff_t count;
    } kinds[256]; /* any more are left out */
} fr_census;

/* Both do nothing unless the logger hears info. */
void fr_take_census(const fr_logger *logger, const fr_model *model, fr_census *census);
void fr_log_pass(const fr_logger *logger, const char *name, const fr_census *before,
                 const fr_model *model);

#endif
