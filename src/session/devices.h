/* Devices by the names that ferrule.h gives them. */
#ifndef FR_SESSION_DEVICES_H
#define FR_SESSION_DEVICES_H

#include "tensor/device.h"

/* Gives NULL for the host, whose name is "cpu" or NULL. */
fr_status fr_find_device(const char *name, fr_device **device, fr_error *err);

/* For functions that read a value's elements. `what` starts the message. */
fr_status fr_require_host(const fr_value *value, const char *what, fr_error *err);

#endif
