/* Memory that the host cannot read. A tensor that lies there has its `device` set, and its `data`
 * is an address that only the device understands. A device lasts as long as the process. */
#ifndef FR_TENSOR_DEVICE_H
#define FR_TENSOR_DEVICE_H

#include "tensor/value.h"

/* Of every tensor that Ferrule places on a device. */
#define FR_DEVICE_ALIGNMENT 256

typedef enum fr_direction { FR_TO_DEVICE, FR_TO_HOST, FR_WITHIN_DEVICE } fr_direction;

typedef struct fr_transfer {
    void *target;
    const void *source;
    size_t size_bytes;
    fr_direction direction;
} fr_transfer;

/* Any thread may call these, and each has finished its work when it returns. */
typedef struct fr_device fr_device;
struct fr_device {
    char name[24];    /* "cuda:0" */
    bool has_offsets; /* a tensor may start inside an allocation, so that tensors can share one */

    /* Gives a described tensor uninitialised elements. */
    fr_status (*allocate)(fr_device *self, fr_value *tensor, fr_error *err);

    /* Fails unless an address that the user gave is of this device. */
    fr_status (*check_address)(fr_device *self, const void *address, fr_error *err);

    fr_status (*copy)(fr_device *self, const fr_transfer *transfer, fr_error *err);

    /* Waits for all the work that the process has given the device, Ferrule's or not. */
    fr_status (*synchronize)(fr_device *self, fr_error *err);
};

/* Gives a described tensor elements on `device`, or in `heap` if that is NULL. */
fr_status fr_value_allocate_on(fr_value *tensor, fr_device *device, fr_heap *heap, fr_error *err);

/* Copies between tensors of numbers that are of one size, wherever each lies. */
fr_status fr_value_transfer(const fr_value *target, const fr_value *source, fr_error *err);

/* Replaces a tensor of numbers with a copy on `device`, or on the host, unless it lies there. */
fr_status fr_value_move(fr_value *tensor, fr_device *device, fr_error *err);

#endif
