#include "tensor/device.h"

#include <string.h>

fr_status fr_value_allocate_on(fr_value *tensor, fr_device *device, fr_heap *heap, fr_error *err) {
    if (!device)
        return fr_value_allocate(tensor, heap, err);
    if (tensor->kind != FR_TENSOR || tensor->dtype == FR_STRING)
        return fr_fail(err, FR_INVALID_ARGUMENT, "only a tensor of numbers can lie on %s",
                       device->name);
    return device->allocate(device, tensor, err);
}

static fr_status transfer_through_host(const fr_value *target, const fr_value *source,
                                       fr_error *err) {
    fr_value between = *source;
    between.buffer = NULL;
    fr_status status = fr_value_move(&between, NULL, err);
    if (status == FR_OK)
        status = fr_value_transfer(target, &between, err);
    fr_value_release(&between);
    return status;
}

fr_status fr_value_transfer(const fr_value *target, const fr_value *source, fr_error *err) {
    if (!source->count || (target->device == source->device && target->data == source->data))
        return FR_OK;
    if (target->device && source->device && target->device != source->device)
        return transfer_through_host(target, source, err);
    fr_device *device = target->device ? target->device : source->device;
    if (!device) {
        memmove(target->data, source->data, fr_value_bytes(source));
        return FR_OK;
    }
    const fr_direction direction = !source->device   ? FR_TO_DEVICE
                                   : !target->device ? FR_TO_HOST
                                                     : FR_WITHIN_DEVICE;
    return device->copy(
        device, &(fr_transfer){target->data, source->data, fr_value_bytes(source), direction}, err);
}

fr_status fr_value_move(fr_value *tensor, fr_device *device, fr_error *err) {
    if (tensor->device == device)
        return FR_OK;
    fr_heap heap = fr_heap_make(&fr_system_allocator, false);
    fr_value copy = *tensor;
    copy.buffer = NULL;
    fr_status status = fr_value_allocate_on(&copy, device, &heap, err);
    if (status == FR_OK)
        status = fr_value_transfer(&copy, tensor, err);
    if (status == FR_OK)
        fr_value_assign(tensor, &copy);
    fr_value_release(&copy);
    return status;
}
