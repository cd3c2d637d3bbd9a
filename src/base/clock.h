#ifndef FR_BASE_CLOCK_H
#define FR_BASE_CLOCK_H

#include <stdint.h>

/* A monotonic clock. */
int64_t fr_clock_ns(void);

#endif
