/* The operators of onnxruntime's blocked layout, in which an image [N, C, H, W] is stored as
 * [N, C / block, H, W, block], with C padded to whole blocks.
 *
 * Here such an image keeps its padding channels but is stored in the plain order, so each operator
 * expands into its standard namesake. That holds once fr_undo_blocking has seen the whole graph. */
#ifndef FR_OPS_CONTRIB_NCHWC_H
#define FR_OPS_CONTRIB_NCHWC_H

#include "ops/op.h"

#define FR_DOMAIN_NCHWC "com.microsoft.nchwc"

/* Of ReorderInput and ReorderOutput. */
typedef struct fr_reorder_attrs {
    bool is_channels_last; /* the image outside */
    int64_t channels;      /* of that image; ReorderOutput only */
    int64_t block;         /* set by fr_undo_blocking; ReorderInput only */
} fr_reorder_attrs;

#endif
