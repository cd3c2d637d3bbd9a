/* What the functions of ferrule.h share. */
#ifndef FR_SESSION_API_H
#define FR_SESSION_API_H

#include "tensor/value.h"

/* Stands in for a NULL error, which the public functions accept. */
#define FR_ENSURE_ERROR(err)                                                                       \
    fr_error ignored_error;                                                                        \
    if (!(err))                                                                                    \
    (err) = &ignored_error

#define FR_REQUIRE_ARGUMENT(argument, err)                                                         \
    do {                                                                                           \
        if (!(argument))                                                                           \
            return fr_fail(err, FR_INVALID_ARGUMENT, "%s: %s is NULL", __func__, #argument);       \
    } while (0)

/* An empty value that fr_value_destroy can free, or NULL. */
fr_value *fr_value_handle_create(const fr_allocator *allocator);

#endif
