/* What may be built in a model that is to be saved, whose nodes must all belong to its own opset.
 */
#ifndef FR_OPS_PORTABLE_H
#define FR_OPS_PORTABLE_H

#include "ops/op.h"

/* Rewrites a node that was built at `anchor` for the model's saved_opset, if that has a form of it.
 */
fr_status fr_node_make_portable(fr_node *node, const fr_node *anchor, bool *is_portable,
                                fr_error *err);

#endif
