/* The few types that element-wise work is done in. Every other numeric type widens to one. */
#ifndef FR_KERNELS_LANE_H
#define FR_KERNELS_LANE_H

typedef enum fr_lane {
    FR_LANE_F32,
    FR_LANE_F64,
    FR_LANE_I32,
    FR_LANE_I64,
    FR_LANE_U64,
    FR_LANE_U8, /* nothing widens to these two: they are short cuts for bool, uint8 and int8 */
    FR_LANE_I8,
    FR_LANE_COUNT
} fr_lane;

/* Before a loop whose output is either apart from each input or exactly on it: spares the compiler
 * its check for overlap and a second copy of the loop, and keeps GCC from unrolling the tail. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed" /* not every such loop can be vectorised */
#define FR_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define FR_INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif

#endif
