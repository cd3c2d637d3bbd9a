/* Execution providers, and the sharing out of a graph among them.
 *
 * A provider says which nodes it takes, then rewrites those as it likes: into other layouts, into
 * fused operators of its own, or into one node for a whole region. To the executor, such a private
 * fr_op is a step like any other. */
#ifndef FR_RUNTIME_PROVIDER_H
#define FR_RUNTIME_PROVIDER_H

#include "optimizer/optimizer.h"
#include "runtime/queue.h"

typedef struct fr_provider fr_provider;
struct fr_provider {
    const char *name;      /* "cpu" */
    const char *long_name; /* ONNX Runtime's, for profiles */
    bool (*takes)(const fr_provider *self, const fr_node *node);

    /* Touches only nodes whose provider is `self`. */
    fr_status (*compile)(const fr_provider *self, fr_model *model, const fr_optimization *settings,
                         fr_error *err);

    /* The rest is for a provider with memory of its own. A session has at most one such. */
    fr_device *device;
    fr_queue *(*create_queue)(const fr_provider *self); /* NULL when out of memory */
    void (*stop)(const fr_provider *self);              /* after its program is destroyed */
};

/* Gives each node to the first provider that takes it, then has each provider compile its share. */
fr_status fr_partition(fr_model *model, const fr_provider *const *providers, size_t provider_count,
                       const fr_optimization *settings, fr_error *err);

#endif
