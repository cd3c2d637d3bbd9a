/* A run context's way to its provider's device. Steps only record their work, which the device does
 * in order once it is submitted. So device memory may be reused as soon as its last reader is
 * recorded, and host memory that a step reads is free again when the step returns. */
#ifndef FR_RUNTIME_QUEUE_H
#define FR_RUNTIME_QUEUE_H

#include "tensor/device.h"

typedef struct fr_queue fr_queue;

typedef struct fr_queue_methods {
    /* Gives a described tensor elements that return to the queue when they are released. */
    fr_status (*allocate)(fr_queue *queue, fr_value *tensor, fr_error *err);

    /* Lets such elements outlive the queue. */
    void (*detach)(fr_queue *queue, fr_buffer *buffer);

    /* Records a copy from the device. The target has its elements after the next wait. */
    fr_status (*download)(fr_queue *queue, void *target, const fr_value *source, fr_error *err);

    /* Starts what has been recorded. */
    fr_status (*submit)(fr_queue *queue, fr_error *err);

    /* Completes what was submitted, blocking until the device has done it. A host that must not
     * block calls this once its device has said so. */
    fr_status (*wait)(fr_queue *queue, fr_error *err);

    /* Ends a run: drops what a failure left recorded, and memory that runs no longer use. */
    void (*finish)(fr_queue *queue, bool keeps_memory);

    void (*destroy)(fr_queue *queue);
} fr_queue_methods;

struct fr_queue {
    const fr_queue_methods *methods;
    bool has_downloads; /* that have not arrived */
};

static inline fr_status fr_queue_drain(fr_queue *queue, fr_error *err) {
    FR_TRY(queue->methods->submit(queue, err));
    return queue->methods->wait(queue, err);
}

#endif
