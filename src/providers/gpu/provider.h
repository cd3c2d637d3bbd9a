/* A GPU provider: one session's use of a device. */
#ifndef FR_PROVIDERS_GPU_PROVIDER_H
#define FR_PROVIDERS_GPU_PROVIDER_H

#include "providers/gpu/memory.h"

typedef struct fr_gpu_provider {
    fr_provider base; /* first, so that a node's provider converts back */
    fr_gpu *gpu;
    fr_gpu_budget budget;
    const fr_logger *logger; /* the session's */
    bool keeps_channels_first;
    const char *cpu_node_names; /* after the settings */
    size_t size_bytes;
    max_align_t settings[];
} fr_gpu_provider;

static inline const fr_gpu_backend *fr_gpu_backend_of(const fr_provider *provider) {
    return ((const fr_gpu_provider *)provider)->gpu->backend;
}

/* False for NULL. A session has one provider with a device at most. */
static inline bool fr_gpu_owns(const fr_node *node) {
    return node && node->provider && node->provider->device;
}

/* ---- The passes, in their order. Each covers subgraphs too. ---- */

/* NULL if the provider can run the node; else why not. */
const char *fr_gpu_objection(const fr_provider *provider, const fr_node *node);

/* Gives the CPU those groups of nodes that are not worth their copies, and logs all that it has. */
fr_status fr_gpu_drop_islands(const fr_provider *provider, fr_model *model, const fr_logger *logger,
                              fr_error *err);

/* Gives the CPU the arithmetic on shapes. */
fr_status fr_gpu_keep_shapes_on_host(fr_model *model, fr_error *err);

/* Turns the provider's nodes into steps; if it `fuses`, several into one. */
fr_status fr_gpu_make_steps(fr_graph *graph, bool fuses, fr_error *err);

/* Uploads the weights, and adds a copy wherever a value crosses between host and device. */
fr_status fr_gpu_add_copies(fr_gpu_provider *provider, fr_model *model, fr_error *err);

#endif
