/* Compiler attributes and integer helpers that every folder uses. */
#ifndef FR_BASE_COMMON_H
#define FR_BASE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FR_INLINE static inline __attribute__((always_inline))
#define FR_NOINLINE __attribute__((noinline))
#define FR_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
/* States what a caller has checked, for the analyser and UBSan to hold us to. */
#define FR_ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())
#define FR_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define FR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FR_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Of every allocation: a cache line, which also suits the widest vectors. */
#define FR_ALIGNMENT 64

static inline size_t fr_ceil_div(size_t n, size_t divisor) {
    return n / divisor + (n % divisor != 0);
}

/* The start of part `index` when `total` is cut into `parts` nearly equal ones. */
static inline size_t fr_part_start(size_t total, size_t parts, size_t index) {
    return total / parts * index + FR_MIN(index, total % parts);
}

/* The one way from a 64-bit size to size_t, which may have 32 bits. */
static inline bool fr_size_from(int64_t n, size_t *size) {
    *size = (size_t)n;
    return n >= 0 && (uint64_t)n <= (uint64_t)PTRDIFF_MAX;
}

/* These saturate, so that an overflowing request fails in the allocator. */
static inline size_t fr_size_mul(size_t a, size_t b) {
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

static inline size_t fr_size_add(size_t a, size_t b) {
    return a > SIZE_MAX - b ? SIZE_MAX : a + b;
}

static inline size_t fr_round_up(size_t n, size_t multiple) {
    return fr_size_mul(fr_ceil_div(n, multiple), multiple);
}

#endif
