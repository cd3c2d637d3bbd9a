/* Reporting failures. Inside the library `err` is never NULL. */
#ifndef FR_BASE_STATUS_H
#define FR_BASE_STATUS_H

#include "base/common.h"
#include "ferrule.h"

#define FR_TRY(expression)                                                                         \
    do {                                                                                           \
        const fr_status tried_status = (expression);                                               \
        if (tried_status != FR_OK)                                                                 \
            return tried_status;                                                                   \
    } while (0)

/* Records a failure and yields its status. A macro, so that analysers see what it yields. */
#define fr_fail(err, status, ...) (fr_error_set(err, status, __VA_ARGS__), (status))
#define fr_out_of_memory(err) fr_fail(err, FR_FAIL, "out of memory")

__attribute__((cold)) FR_PRINTF(3) void fr_error_set(fr_error *err, fr_status status,
                                                     const char *format, ...);

/* Puts "context: " before the message as an error rises. */
FR_PRINTF(2) void fr_error_prefix(fr_error *err, const char *format, ...);
FR_PRINTF(2) void fr_error_append(fr_error *err, const char *format, ...);

#endif
