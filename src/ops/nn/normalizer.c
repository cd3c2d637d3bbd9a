#include "ops/nn/normalizer.h"

/* Elements measured at once: both sweeps find them in the first-level cache, and float32 sums over
 * so few stay accurate. */
#define BLOCK ((size_t)2048)

const void *fr_normalizer_read(const fr_normalizer *n, fr_call *call, int input, bool *ok) {
    if (input >= call->input_count || !call->inputs[input])
        return NULL;
    const void *data = fr_call_read(call, input, n->dtype);
    *ok &= data != NULL;
    return data;
}

void *fr_normalizer_write(const fr_normalizer *n, fr_call *call, int output, bool *ok) {
    if (output >= call->output_count || !call->outputs[output] || !call->outputs[output]->count)
        return NULL;
    void *data = fr_call_write(call, output, n->dtype);
    *ok &= data != NULL;
    return data;
}

/* One sweep about zero serves if the mean is within a standard deviation of it, since then at most
 * one bit cancels. Otherwise a second sweep measures about the first one's mean. */
static fr_moments measure_f32(const fr_normalize_kernels *kernels, const float *x, size_t length,
                              bool about_mean) {
    const double count = (double)length, share = 1 / count;
    fr_deviations d = kernels->deviations(x, length, 0);
    if (!about_mean)
        return (fr_moments){count, 0, d.square_sum};
    const double mean = d.sum * share;
    if (!isfinite(mean))
        return (fr_moments){count, mean, NAN};
    if (2 * mean * d.sum <= d.square_sum && isfinite(d.square_sum))
        return (fr_moments){count, mean, d.square_sum - mean * d.sum};
    d = kernels->deviations(x, length, (float)mean);
    const double correction = d.sum * share, square_sum = d.square_sum - correction * d.sum;
    return (fr_moments){count, (float)mean + correction, square_sum < 0 ? 0 : square_sum};
}

static fr_moments measure_f64(const double *x, size_t length, bool about_mean) {
    fr_moments moments = {.count = (double)length};
    for (size_t i = 0; about_mean && i < length; i++)
        moments.mean += x[i];
    moments.mean /= moments.count;
    for (size_t i = 0; i < length; i++)
        moments.square_sum += (x[i] - moments.mean) * (x[i] - moments.mean);
    return moments;
}

/* The pairwise update of Chan, Golub and LeVeque. */
static fr_moments merged(fr_moments a, fr_moments b) {
    const double count = a.count + b.count, gap = b.mean - a.mean, share = b.count / count;
    return (fr_moments){count, a.mean + gap * share,
                        a.square_sum + b.square_sum + gap * gap * a.count * share};
}

void fr_moments_add(const fr_normalizer *n, fr_moments *moments, const void *x, size_t length,
                    bool about_mean) {
    for (size_t i = 0; i < length; i += BLOCK) {
        const size_t count = FR_MIN(BLOCK, length - i);
        const fr_moments block =
            n->dtype == FR_FLOAT64
                ? measure_f64((const double *)x + i, count, about_mean)
                : measure_f32(n->kernels, (const float *)x + i, count, about_mean);
        *moments = moments->count == 0 ? block : merged(*moments, block);
    }
}

void fr_normalizer_rescale(const fr_normalizer *n, void *y, const void *x, size_t length,
                           const fr_rescaling *rescaling, const void *scale, const void *bias) {
    if (n->dtype == FR_FLOAT32) {
        n->kernels->rescale(y, x, length, rescaling, scale, bias);
        return;
    }
    const fr_rescaling r = *rescaling;
    for (size_t i = 0; i < length; i++) {
        const double value = (((const double *)x)[i] - r.center) * r.factor + r.offset;
        ((double *)y)[i] = value * (scale ? ((const double *)scale)[i] : 1) +
                           (bias ? ((const double *)bias)[i] : 0);
    }
}

fr_status fr_expect_float_vector(fr_inference *inference, int input, fr_dim count) {
    const fr_info *vector = inference->inputs[input];
    FR_TRY(fr_expect_dtype(inference, input, FR_FLOATS));
    FR_TRY(fr_expect_rank(inference, input, 1, 1));
    if (vector && vector->rank == 1 && fr_dim_differ(vector->dims[0], count))
        return fr_bad_shape(inference, "input %d must have %" PRId64 " elements, but has %" PRId64,
                            input, count.bits, vector->dims[0].bits);
    return FR_OK;
}
