#include "base/clock.h"

#include <stdio.h>
#include <time.h>

#define NS_PER_SECOND 1000000000

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

int64_t fr_clock_ns(void) {
    return read_clock(CLOCK_MONOTONIC);
}

int64_t fr_coarse_clock_ns(void) {
#ifdef CLOCK_MONOTONIC_COARSE
    return read_clock(CLOCK_MONOTONIC_COARSE);
#else
    return fr_clock_ns();
#endif
}

int64_t fr_wall_clock_ns(void) {
    return read_clock(CLOCK_REALTIME);
}

fr_time_stamp fr_time_stamp_of(int64_t wall_ns) {
    const time_t seconds = (time_t)(wall_ns / NS_PER_SECOND);
    struct tm local = {0};
    localtime_r(&seconds, &local);
    fr_time_stamp stamp;
    const size_t size = strftime(stamp.text, sizeof stamp.text, "%Y-%m-%d_%H-%M-%S", &local);
    snprintf(stamp.text + size, sizeof stamp.text - size, "_%03d", (int)(wall_ns / 1000000 % 1000));
    return stamp;
}
