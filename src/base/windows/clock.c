#include "base/clock.h"

#include <stdio.h>
#include <time.h>
#include <windows.h>

#define NS_PER_SECOND 1000000000

/* A FILETIME counts hundreds of nanoseconds since 1601. */
#define FILETIME_OF_1970 116444736000000000

int64_t fr_clock_ns(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return ticks.QuadPart / rate.QuadPart * NS_PER_SECOND +
           ticks.QuadPart % rate.QuadPart * NS_PER_SECOND / rate.QuadPart;
}

/* The cheaper clocks of Windows start elsewhere. */
int64_t fr_coarse_clock_ns(void) {
    return fr_clock_ns();
}

int64_t fr_wall_clock_ns(void) {
    FILETIME now;
    GetSystemTimePreciseAsFileTime(&now);
    return (((int64_t)now.dwHighDateTime << 32 | now.dwLowDateTime) - FILETIME_OF_1970) * 100;
}

fr_time_stamp fr_time_stamp_of(int64_t wall_ns) {
    const time_t seconds = wall_ns / NS_PER_SECOND;
    struct tm local;
    fr_time_stamp stamp;
    const size_t size = localtime_s(&local, &seconds) == 0
                            ? strftime(stamp.text, sizeof stamp.text, "%Y-%m-%d_%H-%M-%S", &local)
                            : 0;
    snprintf(stamp.text + size, sizeof stamp.text - size, "_%03d", (int)(wall_ns / 1000000 % 1000));
    return stamp;
}
