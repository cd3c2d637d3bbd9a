#ifndef FR_BASE_CLOCK_H
#define FR_BASE_CLOCK_H

#include <stdint.h>

/* A monotonic clock. */
int64_t fr_clock_ns(void);

/* A monotonic clock that is cheaper to read, and may lag by some milliseconds. */
int64_t fr_coarse_clock_ns(void);

/* Nanoseconds since 1970. */
int64_t fr_wall_clock_ns(void);

/* A wall-clock time as local time, fit for a file name: "2026-01-31_23-59-59_999". */
typedef struct fr_time_stamp {
    char text[32];
} fr_time_stamp;
fr_time_stamp fr_time_stamp_of(int64_t wall_ns);

#endif
