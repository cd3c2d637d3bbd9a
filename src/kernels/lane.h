/* The few types that element-wise work is done in. Every other numeric type widens to one. */
#ifndef FR_KERNELS_LANE_H
#define FR_KERNELS_LANE_H

typedef enum fr_lane {
    FR_LANE_F32,
    FR_LANE_F64,
    FR_LANE_I32,
    FR_LANE_I64,
    FR_LANE_U64,
    FR_LANE_U8, /* bool, and a short cut for uint8; nothing widens to it */
    FR_LANE_COUNT
} fr_lane;

/* Before a loop whose output is either apart from each input or exactly on it: spares the compiler
 * its check for overlap, and a second copy of the loop. */
#ifdef __clang__
#define FR_INDEPENDENT
#else
#define FR_INDEPENDENT _Pragma("GCC ivdep")
#endif

#endif
