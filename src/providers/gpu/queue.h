/* The queue of a GPU provider: a list of commands, and the memory that they use. */
#ifndef FR_PROVIDERS_GPU_QUEUE_H
#define FR_PROVIDERS_GPU_QUEUE_H

#include "providers/gpu/provider.h"

/* Each piece is twice the size of those before it together, so this many never run out. */
#define FR_GPU_MOST_STAGING_PIECES 48

typedef struct fr_gpu_staging {
    char *pieces[FR_GPU_MOST_STAGING_PIECES];
    size_t piece_count;
    size_t capacity_bytes, used_bytes; /* of the last piece */
    size_t wanted_bytes;               /* since the last wait */
    size_t most_wanted_bytes;          /* at once, in this run */
} fr_gpu_staging;

typedef struct fr_gpu_reporter {
    const char *node_name, *operator_name;
} fr_gpu_reporter;

typedef struct fr_gpu_queue {
    fr_queue base;
    const fr_gpu_provider *provider;
    const fr_gpu_backend *backend;
    fr_gpu_stream *stream; /* opened on first need */
    fr_gpu_pool pool;
    fr_gpu_staging staging;
    bool is_busy; /* with commands that were submitted */

    /* These last from one wait to the next. */
    fr_arena arena;
    FR_VECTOR(uint64_t) commands;
    FR_VECTOR(fr_transfer) deliveries; /* from staging memory to the targets of downloads */
    FR_VECTOR(fr_gpu_reporter) reporters;
    fr_value report;  /* on the device: 0, or a fault of one of the reporters */
    int32_t reported; /* the same, once it is downloaded */

    fr_gpu_kernel kernel; /* the one that is being described */
} fr_gpu_queue;

/* NULL when out of memory. */
fr_queue *fr_gpu_queue_create(fr_gpu_provider *provider);

/* Records a copy of the host's `source`, which is read at once, into a tensor on the device. */
fr_status fr_gpu_upload(fr_gpu_queue *queue, fr_pool *threads, const fr_value *target,
                        const void *source, fr_error *err);

/* Records the queue's kernel, compiling its code if the device has not met it. */
fr_status fr_gpu_launch_kernel(fr_gpu_queue *queue, size_t item_count, fr_gpu_reporter reporter,
                               fr_error *err);

/* Records what a library has compiled, with no items or uniforms. The queue then has a stream. */
fr_status fr_gpu_launch_compiled(fr_gpu_queue *queue, void *compiled, const fr_gpu_buffer *buffers,
                                 uint32_t buffer_count, fr_error *err);

/* These two take details that were zeroed, padding and all, before they were filled. */
fr_status fr_gpu_launch_product(fr_gpu_queue *queue, fr_gpu_product *product, bool *is_accepted,
                                fr_error *err);
fr_status fr_gpu_launch_attention(fr_gpu_queue *queue, fr_gpu_attention *attention, fr_error *err);

#endif
