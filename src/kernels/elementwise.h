/* The inner loops of element-wise operators, by formula and lane. */
#ifndef FR_KERNELS_ELEMENTWISE_H
#define FR_KERNELS_ELEMENTWISE_H

#include "base/common.h"
#include "kernels/lane.h"

/* Adjacent elements of an output and its inputs. `y` may be any input of its element size. */
typedef struct fr_strip {
    void *y;
    const void *x[3];
    size_t count;
    int scalar; /* -1, or the input that is one element: only for FR_TAKES_SCALAR */
    const void *parameters;
} fr_strip;

typedef void (*fr_loop)(const fr_strip *strip);

/* Defines a loop; `expression` is in terms of the inputs' elements, `a` and `b`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define FR_UNARY_LOOP(name, result_type, type, expression)                                         \
    static void name(const fr_strip *strip) {                                                      \
        const fr_strip s = *strip;                                                                 \
        FR_INDEPENDENT                                                                             \
        for (size_t i = 0; i < s.count; i++) {                                                     \
            const type a = ((const type *)s.x[0])[i];                                              \
            ((result_type *)s.y)[i] = (result_type)(expression);                                   \
        }                                                                                          \
    }
#define FR_BINARY_LOOP(name, result_type, type, expression)                                        \
    static void name(const fr_strip *strip) {                                                      \
        const fr_strip s = *strip;                                                                 \
        FR_INDEPENDENT                                                                             \
        for (size_t i = 0; i < s.count; i++) {                                                     \
            const type a = ((const type *)s.x[0])[i], b = ((const type *)s.x[1])[i];               \
            ((result_type *)s.y)[i] = (result_type)(expression);                                   \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* Integers wrap. */
typedef enum fr_formula {
    FR_FORMULA_NONE,
    FR_FORMULA_ADD,
    FR_FORMULA_SUB,
    FR_FORMULA_MUL,
    FR_FORMULA_DIV, /* truncates int32, whose divisors are not 0; no other integers */
    FR_FORMULA_MAX, /* these two keep NaN */
    FR_FORMULA_MIN,
    FR_FORMULA_PRELU,
    FR_FORMULA_POW, /* float32 only */
    FR_FORMULA_AND, /* bit by bit */
    FR_FORMULA_OR,
    FR_FORMULA_XOR,
    FR_FORMULA_SHIFT_LEFT, /* of numbers that are not negative; a shift too far gives 0 */
    FR_FORMULA_SHIFT_RIGHT,
    FR_FORMULA_EQUAL, /* these three give bool */
    FR_FORMULA_LESS,
    FR_FORMULA_LESS_OR_EQUAL,
    FR_FORMULA_NEG, /* the rest have one input */
    FR_FORMULA_ABS,
    FR_FORMULA_SIGN,
    FR_FORMULA_COMPLEMENT,
    FR_FORMULA_NOT,
    FR_FORMULA_SQRT,
    FR_FORMULA_RECIPROCAL,
    FR_FORMULA_FLOOR,
    FR_FORMULA_CEIL,
    FR_FORMULA_ROUND,
    FR_FORMULA_SQUARE,
    FR_FORMULA_CUBE,
    FR_FORMULA_POW_HALF, /* unlike the square root at -0 and minus infinity */
    FR_FORMULA_EXP,      /* these three on double only, within 4 ULP */
    FR_FORMULA_TANH,
    FR_FORMULA_SIGMOID,
    FR_FORMULA_IS_NAN,
    FR_FORMULA_IS_INF, /* parameters: two floats, each an infinity to detect or NaN */
    FR_FORMULA_COUNT
} fr_formula;

#define FR_TAKES_SCALAR(formula, lane)                                                             \
    ((lane) == FR_LANE_F32 && (formula) >= FR_FORMULA_ADD && (formula) <= FR_FORMULA_PRELU)

/* `repeat` may write this far past the end of its output. */
#define FR_REPEAT_SLACK_BYTES 32

typedef struct fr_elementwise_kernels {
    fr_loop loops[FR_FORMULA_COUNT][FR_LANE_COUNT]; /* NULL where there is none */

    /* x[0] ? x[1] : x[2], on elements of 1, 2, 4, 8 and 16 bytes. */
    fr_loop select[5];

    /* Writes each of `count` elements, of one of those sizes, `times` times. */
    void (*repeat)(void *y, const void *x, size_t count, size_t times, size_t size_bytes);
} fr_elementwise_kernels;

#endif
