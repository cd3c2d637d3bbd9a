/* Takes a graph from the reader to one that is ready for providers. */
#ifndef FR_OPTIMIZER_OPTIMIZER_H
#define FR_OPTIMIZER_OPTIMIZER_H

#include "base/log.h"
#include "ops/custom/operator.h"

/* Cumulative. The numbers are ONNX Runtime's. */
typedef enum fr_level {
    FR_LEVEL_DISABLED = 0,
    FR_LEVEL_BASIC = 1,
    FR_LEVEL_EXTENDED = 2,
    FR_LEVEL_LAYOUT = 3,
    FR_LEVEL_ALL = 99
} fr_level;

typedef struct fr_optimization {
    fr_level level;
    bool is_fast;    /* products may be as coarse as TF32 */
    bool is_for_cpu; /* no other provider will run the model */
    const char *const *disabled_passes;
    size_t disabled_pass_count;
    const fr_custom_ops *custom_ops; /* may be NULL */
    fr_pool *pool;
    const fr_logger *logger; /* at info level, hears what each pass did */
} fr_optimization;

/* At every level, nodes get their operators, those defined by expansion are expanded, and edges get
 * their info. The description's outputs learn what was inferred. */
fr_status fr_optimize(fr_model *model, const fr_optimization *settings, fr_error *err);

#endif
