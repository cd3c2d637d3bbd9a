/* Convolutions in double precision, straight from the definition. */
#include "ops/conv/conv.h"

typedef struct double_job {
    const fr_convolution *conv;
    const double *x, *w, *bias;
    double *y;
} double_job;

/* The input pixel that an output position and a tap meet, or -1. */
static int64_t source_pixel(const fr_convolution *conv, const int64_t *position,
                            const int64_t *tap) {
    int64_t pixel = 0;
    for (int i = 0; i < conv->window.rank; i++) {
        const fr_window_axis *axis = &conv->window.axes[i];
        const int64_t shift = tap[i] * axis->dilation - axis->pad_begin;
        int64_t source = position[i] * axis->stride + shift;
        if (conv->attrs->window.is_transposed)
            source =
                (position[i] - shift) % axis->stride ? -1 : (position[i] - shift) / axis->stride;
        if (source < 0 || source >= axis->input)
            return -1;
        pixel = pixel * axis->input + source;
    }
    return pixel;
}

static void convolve_planes(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const double_job *job = context;
    const fr_convolution *conv = job->conv;
    const fr_window *window = &conv->window;
    const size_t inputs = conv->group_inputs, outputs = conv->group_outputs,
                 taps = inputs ? window->tap_count : 0;
    const bool is_transposed = conv->attrs->window.is_transposed;
    int64_t position[FR_MAX_SPATIAL] = {0}, tap[FR_MAX_SPATIAL] = {0};
    int64_t sizes[FR_MAX_SPATIAL], kernel[FR_MAX_SPATIAL];
    for (int i = 0; i < window->rank; i++) {
        sizes[i] = window->axes[i].output;
        kernel[i] = window->axes[i].kernel;
    }
    for (size_t plane = begin; plane < end; plane++) {
        const size_t channel = plane % (conv->groups * outputs);
        const double *x = job->x + plane / outputs * inputs * window->input_count;
        const size_t w_start = is_transposed
                                   ? channel / outputs * inputs * outputs + channel % outputs
                                   : channel * inputs;
        const size_t w_stride = is_transposed ? outputs : 1;
        double *y = job->y + plane * window->output_count;
        do {
            double sum = job->bias ? job->bias[channel] : 0;
            for (size_t t = 0; t < taps; t++, fr_next_position(tap, kernel, window->rank)) {
                const int64_t pixel = source_pixel(conv, position, tap);
                for (size_t c = 0; pixel >= 0 && c < inputs; c++)
                    sum += x[c * window->input_count + (size_t)pixel] *
                           job->w[(w_start + c * w_stride) * taps + t];
            }
            *y++ = sum;
        } while (fr_next_position(position, sizes, window->rank));
    }
}

void fr_conv_f64(fr_call *call, const fr_convolution *conv) {
    const double_job job = {conv, call->inputs[0]->data, call->inputs[1]->data,
                            call->inputs[2] ? call->inputs[2]->data : NULL, call->outputs[0]->data};
    const size_t cost = fr_size_mul(conv->window.output_count,
                                    conv->window.tap_count * (2 * conv->group_inputs + 10));
    fr_parallel(call->pool, conv->batch * conv->groups * conv->group_outputs, cost, convolve_planes,
                &job);
}
