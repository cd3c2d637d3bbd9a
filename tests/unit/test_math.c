/* The vector functions against the C library's doubles, on every instruction set. The sweep takes a
 * sample of the floats, or all of them if FERRULE_FULL_TESTS is set. */
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "kernels/activation.h"
#include "kernels/function.h"
#include "kernels/kernels.h"
#include "kernels/minifloat.h"

#define BATCH 1024
#define SAMPLE_STRIDE 9973 /* a prime, so that the samples take every pattern of low bits */
#define ALPHA 1.5F
#define BETA 0.75F

typedef struct subject {
    const char *name;
    double (*exact)(double x);
    double most_ulps;
    fr_activation_kind activation; /* or, if there is none, `function` */
    fr_function_kind function;
    double flushes_below; /* results this small may be anything as small */
} subject;

// clang-format off
static double sigmoid(double x) { return 1 / (1 + exp(-x)); }
static double softplus(double x) { return x > 50 ? x : log1p(exp(x)); }
static double softsign(double x) { return x / (1 + fabs(x)); }
static double mish(double x) { return x * tanh(softplus(x)); }
static double selu(double x) { return BETA * (x > 0 ? x : ALPHA * expm1(x)); }
static double celu(double x) { return x > 0 ? x : ALPHA * expm1(x / ALPHA); }
static double thresholded_relu(double x) { return x > ALPHA ? x : 0; }
static double shrink(double x) { return fabs(x) > ALPHA ? x - copysign(BETA, x) : 0; }
// clang-format on

static const subject subjects[] = {
    {"exp", exp, 2, .activation = FR_ACTIVATION_EXP},
    {"erf", erf, 8, .activation = FR_ACTIVATION_ERF},
    {"tanh", tanh, 8, .activation = FR_ACTIVATION_TANH},
    {"sigmoid", sigmoid, 4, .activation = FR_ACTIVATION_SIGMOID, .flushes_below = FLT_MIN},
    {"log", log, 2, .function = FR_FUNCTION_LOG},
    {"sin", sin, 3, .function = FR_FUNCTION_SIN},
    {"cos", cos, 3, .function = FR_FUNCTION_COS},
    {"tan", tan, 5, .function = FR_FUNCTION_TAN},
    {"asin", asin, 3, .function = FR_FUNCTION_ASIN},
    {"acos", acos, 2, .function = FR_FUNCTION_ACOS},
    {"atan", atan, 3, .function = FR_FUNCTION_ATAN},
    {"sinh", sinh, 5, .function = FR_FUNCTION_SINH},
    {"cosh", cosh, 4, .function = FR_FUNCTION_COSH},
    {"asinh", asinh, 3, .function = FR_FUNCTION_ASINH},
    {"acosh", acosh, 3, .function = FR_FUNCTION_ACOSH},
    {"atanh", atanh, 3, .function = FR_FUNCTION_ATANH},
    {"softplus", softplus, 3, .function = FR_FUNCTION_SOFTPLUS, .flushes_below = FLT_MIN},
    {"softsign", softsign, 2, .function = FR_FUNCTION_SOFTSIGN},
    {"mish", mish, 6, .function = FR_FUNCTION_MISH, .flushes_below = 1e-36},
    {"selu", selu, 4, .function = FR_FUNCTION_SELU},
    {"celu", celu, 4, .function = FR_FUNCTION_CELU},
    {"thresholded_relu", thresholded_relu, 0, .function = FR_FUNCTION_THRESHOLDED_RELU},
    {"shrink", shrink, 0.5, .function = FR_FUNCTION_SHRINK},
};

static void apply(const subject *s, const fr_kernels *kernels, float *y, const float *x,
                  size_t count) {
    if (s->activation)
        kernels->activation->apply(&(fr_activation){s->activation, ALPHA, BETA}, y, x, count);
    else
        kernels->function->apply(&(fr_function){s->function, ALPHA, BETA}, y, x, count);
}

static double error_in_ulps(const subject *s, float actual, double exact) {
    if (isnan(exact) || isnan(actual))
        return isnan(exact) && isnan(actual) ? 0 : INFINITY;
    if (isinf(exact) || exact == 0)
        return actual == exact ? 0 : INFINITY;
    if (fabs(exact) < s->flushes_below && fabsf(actual) <= s->flushes_below)
        return 0;
    /* A result that overflows counts as the power of two after the largest float. */
    const double limit = 0x1p128, got = isinf(actual) ? copysign(limit, actual) : actual;
    exact = fabs(exact) > limit ? copysign(limit, exact) : exact;
    const float magnitude = (float)FR_MIN(FR_MAX(fabs(exact), FLT_MIN), FLT_MAX);
    const double ulp = fr_f32_from_bits(fr_f32_bits(magnitude) & FR_F32_INFINITY) * 0x1p-23;
    return fabs(got - exact) / ulp;
}

static void check_batch(const subject *s, const float *x, size_t count) {
    double exact[BATCH];
    float y[BATCH];
    for (size_t i = 0; i < count; i++)
        exact[i] = s->exact(x[i]);
    for (size_t isa = 0; fr_kernels_at(isa); isa++) {
        apply(s, fr_kernels_at(isa), y, x, count);
        for (size_t i = 0; i < count; i++) {
            const double error = error_in_ulps(s, y[i], exact[i]);
            if (error > s->most_ulps)
                fail_msg("%s(%a) on %s is %a, not %a: %.2f ULP", s->name, x[i],
                         fr_kernels_at(isa)->isa, y[i], exact[i], error);
        }
    }
}

static void sweep(const subject *s, uint64_t stride) {
    float x[BATCH];
    for (uint64_t bits = 0; bits <= UINT32_MAX;) {
        size_t count = 0;
        for (; count < BATCH && bits <= UINT32_MAX; bits += stride)
            x[count++] = fr_f32_from_bits((uint32_t)bits);
        check_batch(s, x, count);
    }
}

static void errors_are_within_their_bounds(void **state) {
    (void)state;
    for (size_t i = 0; i < FR_COUNT_OF(subjects); i++)
        sweep(&subjects[i], getenv("FERRULE_FULL_TESTS") ? 1 : SAMPLE_STRIDE);
}

static void edges_are_right(void **state) {
    (void)state;
    static const float edges[] = {0,        FLT_TRUE_MIN, FLT_MIN,  0.5F,    1,
                                  88.7228F, 89.4159F,     103.972F, 0x1p20F, 0x1p24F,
                                  FLT_MAX,  INFINITY,     NAN};
    for (size_t i = 0; i < FR_COUNT_OF(subjects); i++) {
        for (size_t j = 0; j < 2 * FR_COUNT_OF(edges); j++) {
            const float edge = j % 2 ? -edges[j / 2] : edges[j / 2];
            const float x[] = {nextafterf(edge, -INFINITY), edge, nextafterf(edge, INFINITY)};
            check_batch(&subjects[i], x, FR_COUNT_OF(x));
        }
    }
}

/* Where reducing the angle cancels nearly all of its bits. */
static void multiples_of_half_pi_are_right(void **state) {
    (void)state;
    float x[BATCH];
    for (size_t i = 0; i < FR_COUNT_OF(subjects); i++) {
        const subject *s = &subjects[i];
        const bool is_periodic = s->exact == sin || s->exact == cos || s->exact == tan;
        for (size_t first = 0; is_periodic && first < 700000; first += BATCH) {
            for (size_t j = 0; j < BATCH; j++)
                x[j] = (float)((double)(first + j) * M_PI_2);
            check_batch(s, x, BATCH);
        }
    }
}

static void check_tails(const subject *s, const fr_kernels *kernels) {
    enum { LONGEST = 35 };
    const float untouched = 12345;
    float x[LONGEST], whole[LONGEST], y[LONGEST + 1];
    for (size_t i = 0; i < LONGEST; i++)
        x[i] = i == 3 ? 1e7F : 0.11F * (float)i - 1.7F;
    apply(s, kernels, whole, x, LONGEST);
    for (size_t count = 0; count <= LONGEST; count++) {
        const size_t first = LONGEST - count;
        y[count] = untouched;
        apply(s, kernels, y, x + first, count);
        assert_true(y[count] == untouched);
        assert_memory_equal(y, whole + first, count * sizeof *y);
    }
    apply(s, kernels, x, x, LONGEST);
    assert_memory_equal(x, whole, sizeof x);
}

static void results_do_not_depend_on_position(void **state) {
    (void)state;
    for (size_t isa = 0; fr_kernels_at(isa); isa++)
        for (size_t i = 0; i < FR_COUNT_OF(subjects); i++)
            check_tails(&subjects[i], fr_kernels_at(isa));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_are_within_their_bounds),
        cmocka_unit_test(edges_are_right),
        cmocka_unit_test(multiples_of_half_pi_are_right),
        cmocka_unit_test(results_do_not_depend_on_position),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
