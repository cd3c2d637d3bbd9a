/* The public functions on devices. */
#include "session/devices.h"

#include <stdlib.h>
#include <string.h>

#include "providers/catalogue.h"
#include "session/api.h"

fr_status fr_find_device(const char *name, fr_device **device, fr_error *err) {
    enum { MOST_DIGITS = 6 };
    *device = NULL;
    if (!name || strcmp(name, "cpu") == 0)
        return FR_OK;
    const size_t kind_size = strcspn(name, ":");
    const char *number = name[kind_size] ? name + kind_size + 1 : "0";
    const size_t digit_count = strspn(number, "0123456789");
    const fr_provider_entry *entry = fr_provider_entry_named(name, kind_size);
    if (!entry || !entry->find_device || !digit_count || digit_count > MOST_DIGITS ||
        number[digit_count])
        return fr_fail(err, FR_INVALID_ARGUMENT,
                       "'%.64s' names no device of this build: names are like cpu, cuda and cuda:1",
                       name);
    const fr_status status = entry->find_device((int)strtol(number, NULL, 10), device, err);
    if (status != FR_OK)
        fr_error_prefix(err, "the device %s is not available", name);
    return status;
}

fr_status fr_require_host(const fr_value *value, const char *what, fr_error *err) {
    if (!value->device)
        return FR_OK;
    return fr_fail(err, FR_INVALID_ARGUMENT, "%s must lie on the host, not on %s; copy it first",
                   what, value->device->name);
}

const char *fr_value_device(const fr_value *value) {
    return value->device ? value->device->name : "cpu";
}

static bool holds_numbers(const fr_value *value) {
    return value->kind == FR_TENSOR && value->dtype != FR_STRING;
}

fr_status fr_tensor_copy(fr_value *target, const fr_value *source, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(target, err);
    FR_REQUIRE_ARGUMENT(source, err);
    if (!holds_numbers(target) || !holds_numbers(source))
        return fr_fail(err, FR_INVALID_ARGUMENT, "only tensors of numbers can be copied");
    if (target->dtype != source->dtype || target->count != source->count)
        return fr_fail(err, FR_INVALID_ARGUMENT, "expected %zu elements of %s, found %zu of %s",
                       target->count, fr_dtype_name(target->dtype), source->count,
                       fr_dtype_name(source->dtype));
    return fr_value_transfer(target, source, err);
}

fr_status fr_device_synchronize(const char *device, fr_error *err) {
    FR_ENSURE_ERROR(err);
    fr_device *found;
    FR_TRY(fr_find_device(device, &found, err));
    return found ? found->synchronize(found, err) : FR_OK;
}
