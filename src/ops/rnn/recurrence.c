/* The run of a recurrent layer.
 *
 * One product for each direction projects the inputs of all steps onto the gates. Each step then
 * adds the product of the hidden state and applies the cell. Directions and parts of the batch are
 * independent, so threads take those if there are several, and otherwise share each product. */
#include <string.h>

#include "kernels/gates.h"
#include "ops/rnn/rnn.h"

/* With fewer sequences than this, a step is bound by loading R, so halving them gains nothing. */
#define LEAST_PART_ROWS 4

/* Lengths and strides are in bytes, so that the same code serves float and double. */
typedef struct layer {
    const fr_rnn_attrs *rnn;
    const fr_rnn_weights *weights;
    const fr_kernels *kernels;
    const fr_gate_arithmetic *math;
    fr_pool *step_pool;
    fr_dtype dtype;
    size_t steps, batch, hidden, parts;
    size_t state_bytes, gates_bytes; /* of one sequence at one step */
    const int32_t *lengths;          /* this and the next three may be NULL */
    const char *bias, *peepholes;
    char *y;
    char *gates;   /* [direction][row of X] */
    char *h, *aux; /* [direction][sequence]; `aux` is an LSTM's cell, or room for a GRU */
} layer;

/* Some sequences, in one direction, at one step. */
typedef struct slice {
    const layer *layer;
    size_t direction, thread;
    size_t first, rows, step;
    char *gates, *h, *aux;
    size_t gates_stride;
} slice;

static void activate(const slice *s, int function, void *values, size_t gate_count) {
    const layer *l = s->layer;
    fr_rnn_activate(l->kernels, &l->rnn->activations[s->direction][function], l->rnn->clip,
                    l->dtype, values, values, gate_count * l->hidden);
}

static void multiply_by_r(const slice *s, fr_rnn_product product) {
    const layer *l = s->layer;
    product.input = FR_RNN_R;
    product.direction = s->direction;
    product.rows = s->rows;
    product.pool = l->step_pool;
    product.thread = s->thread;
    l->weights->multiply(l->weights->context, &product);
}

static void add_to_gates(const slice *s, const char *state, size_t first_gate, size_t gate_count) {
    multiply_by_r(s, (fr_rnn_product){.first_gate = first_gate,
                                      .gate_count = gate_count,
                                      .a = state,
                                      .c = s->gates + first_gate * s->layer->state_bytes,
                                      .c_stride = s->gates_stride / fr_dtype_size(s->layer->dtype),
                                      .accumulates = true});
}

static bool is_active(const slice *s, size_t row) {
    return !s->layer->lengths || s->step < (size_t)s->layer->lengths[s->first + row];
}

static void simple_step(const slice *s) {
    const layer *l = s->layer;
    add_to_gates(s, s->h, 0, 1);
    for (size_t row = 0; row < s->rows; row++)
        if (is_active(s, row))
            fr_rnn_activate(l->kernels, &l->rnn->activations[s->direction][0], l->rnn->clip,
                            l->dtype, s->h + row * l->state_bytes, s->gates + row * s->gates_stride,
                            l->hidden);
}

static void lstm_cell(const slice *s, char *gates, char *h, char *cell) {
    const layer *l = s->layer;
    const size_t n = l->hidden, size = l->state_bytes;
    char *input = gates, *output = input + size, *forget = output + size, *fresh = forget + size;
    const char *peepholes = l->peepholes ? l->peepholes + s->direction * 3 * size : NULL;
    if (peepholes) {
        l->math->multiply_add(input, peepholes, cell, input, n);
        l->math->multiply_add(forget, peepholes + 2 * size, cell, forget, n);
        activate(s, 0, input, 1);
        activate(s, 0, forget, 1);
    } else {
        activate(s, 0, gates, 3);
    }
    activate(s, 1, fresh, 1);
    if (l->rnn->couples_forget) {
        l->math->mix(cell, input, cell, fresh, n);
    } else {
        l->math->multiply_add(fresh, input, fresh, NULL, n);
        l->math->multiply_add(cell, forget, cell, fresh, n);
    }
    if (peepholes) {
        l->math->multiply_add(output, peepholes + size, cell, output, n);
        activate(s, 0, output, 1);
    }
    fr_rnn_activate(l->kernels, &l->rnn->activations[s->direction][2], INFINITY, l->dtype, h, cell,
                    n);
    l->math->multiply_add(h, output, h, NULL, n);
}

static void lstm_step(const slice *s) {
    const size_t size = s->layer->state_bytes;
    add_to_gates(s, s->h, 0, 4);
    for (size_t row = 0; row < s->rows; row++)
        if (is_active(s, row))
            lstm_cell(s, s->gates + row * s->gates_stride, s->h + row * size, s->aux + row * size);
}

/* The gates are update, reset and fresh. */
static void gru_step(const slice *s) {
    const layer *l = s->layer;
    const size_t n = l->hidden, size = l->state_bytes;
    const bool resets_last = l->rnn->is_linear_before_reset;
    add_to_gates(s, s->h, 0, 2);
    if (resets_last)
        multiply_by_r(
            s, (fr_rnn_product){.first_gate = 2,
                                .gate_count = 1,
                                .a = s->h,
                                .c = s->aux,
                                .c_stride = n,
                                .bias = l->bias ? l->bias + (s->direction * 6 + 5) * size : NULL});
    for (size_t row = 0; row < s->rows; row++) {
        char *gates = s->gates + row * s->gates_stride, *aux = s->aux + row * size;
        char *reset = gates + size, *fresh = reset + size;
        activate(s, 0, gates, 2);
        if (resets_last)
            l->math->multiply_add(fresh, reset, aux, fresh, n);
        else
            l->math->multiply_add(aux, reset, s->h + row * size, NULL, n);
    }
    if (!resets_last)
        add_to_gates(s, s->aux, 2, 1);
    for (size_t row = 0; row < s->rows; row++) {
        char *update = s->gates + row * s->gates_stride, *fresh = update + 2 * size;
        activate(s, 1, fresh, 1);
        if (is_active(s, row))
            l->math->mix(s->h + row * size, update, fresh, s->h + row * size, n);
    }
}

static void emit_step(const slice *s) {
    const layer *l = s->layer;
    const size_t directions = l->rnn->direction_count;
    for (size_t row = 0, sequence = s->first; row < s->rows; row++, sequence++) {
        const size_t place = l->rnn->is_batch_first
                                 ? (sequence * l->steps + s->step) * directions + s->direction
                                 : (s->step * directions + s->direction) * l->batch + sequence;
        if (is_active(s, row))
            memcpy(l->y + place * l->state_bytes, s->h + row * l->state_bytes, l->state_bytes);
        else
            memset(l->y + place * l->state_bytes, 0, l->state_bytes);
    }
}

static void run_slice(slice *s) {
    const layer *l = s->layer;
    const bool is_batch_first = l->rnn->is_batch_first;
    const size_t step_stride = (is_batch_first ? 1 : l->batch) * l->gates_bytes;
    const size_t state = (s->direction * l->batch + s->first) * l->state_bytes;
    s->h = l->h + state;
    s->aux = l->aux + state;
    s->gates_stride = (is_batch_first ? l->steps : 1) * l->gates_bytes;
    char *gates =
        l->gates + s->direction * l->steps * l->batch * l->gates_bytes + s->first * s->gates_stride;
    size_t longest = l->lengths ? 0 : l->steps;
    for (size_t row = 0; l->lengths && row < s->rows; row++)
        longest = FR_MAX(longest, (size_t)l->lengths[s->first + row]);

    void (*const step)(const slice *) = l->rnn->cell == FR_CELL_LSTM  ? lstm_step
                                        : l->rnn->cell == FR_CELL_GRU ? gru_step
                                                                      : simple_step;
    for (size_t i = 0; i < l->steps; i++) {
        s->step = s->direction || l->rnn->is_reverse ? l->steps - 1 - i : i;
        s->gates = gates + s->step * step_stride;
        if (s->step < longest)
            step(s);
        if (l->y)
            emit_step(s);
    }
}

static void run_slices(const void *context, size_t begin, size_t end, size_t thread) {
    const layer *l = context;
    for (size_t item = begin; item < end; item++) {
        const size_t part = item % l->parts, first = l->batch * part / l->parts;
        run_slice(&(slice){.layer = l,
                           .direction = item / l->parts,
                           .thread = thread,
                           .first = first,
                           .rows = l->batch * (part + 1) / l->parts - first});
    }
}

/* Both biases go in here, but for the one that a GRU may multiply by its reset gate. */
static void project_inputs(const layer *l, fr_pool *pool, const void *x, char *bias) {
    const size_t gate_count = l->rnn->cell, rows = l->steps * l->batch;
    for (size_t direction = 0; direction < l->rnn->direction_count; direction++) {
        if (l->bias) {
            const char *own = l->bias + direction * 2 * l->gates_bytes;
            l->math->add(bias, own, own + l->gates_bytes, gate_count * l->hidden);
            if (l->rnn->is_linear_before_reset)
                memcpy(bias + 2 * l->state_bytes, own + 2 * l->state_bytes, l->state_bytes);
        }
        l->weights->multiply(l->weights->context,
                             &(fr_rnn_product){.input = FR_RNN_W,
                                               .direction = direction,
                                               .gate_count = gate_count,
                                               .rows = rows,
                                               .a = x,
                                               .c = l->gates + direction * rows * l->gates_bytes,
                                               .c_stride = gate_count * l->hidden,
                                               .bias = l->bias ? bias : NULL,
                                               .pool = pool});
    }
}

/* Gives NULL for an input that is omitted. */
static fr_status read_optional(fr_call *call, int input, fr_dtype dtype, const char **data) {
    const bool is_given = input < call->input_count && call->inputs[input];
    *data = is_given ? fr_call_read(call, input, dtype) : NULL;
    return is_given && !*data ? fr_out_of_memory(call->err) : FR_OK;
}

/* Where a row of the running state is in initial_h and Y_h, in bytes. */
static size_t state_offset(const layer *l, size_t row) {
    const size_t place =
        l->rnn->is_batch_first ? row % l->batch * l->rnn->direction_count + row / l->batch : row;
    return place * l->state_bytes;
}

static fr_status load_state(fr_call *call, const layer *l, int input, char **state) {
    const size_t rows = l->rnn->direction_count * l->batch;
    const char *initial;
    FR_TRY(read_optional(call, input, l->dtype, &initial));
    *state = FR_SCRATCH(call, char, fr_size_mul(rows, l->state_bytes));
    if (!*state)
        return fr_out_of_memory(call->err);
    if (!initial)
        memset(*state, 0, rows * l->state_bytes);
    for (size_t row = 0; initial && row < rows; row++)
        memcpy(*state + row * l->state_bytes, initial + state_offset(l, row), l->state_bytes);
    return FR_OK;
}

/* As in ONNX Runtime, an empty sequence ends in a state of zeros. */
static fr_status store_state(fr_call *call, const layer *l, int output, const char *state) {
    if (output >= call->output_count || !call->outputs[output])
        return FR_OK;
    char *final = fr_call_write(call, output, l->dtype);
    if (!final)
        return fr_out_of_memory(call->err);
    for (size_t row = 0; row < l->rnn->direction_count * l->batch; row++) {
        if (l->lengths ? l->lengths[row % l->batch] > 0 : l->steps > 0)
            memcpy(final + state_offset(l, row), state + row * l->state_bytes, l->state_bytes);
        else
            memset(final + state_offset(l, row), 0, l->state_bytes);
    }
    return FR_OK;
}

static fr_status read_lengths(fr_call *call, layer *l) {
    l->lengths = call->inputs[FR_RNN_LENGTHS] ? call->inputs[FR_RNN_LENGTHS]->data : NULL;
    for (size_t i = 0; l->lengths && i < l->batch; i++)
        if (l->lengths[i] < 0 || (size_t)l->lengths[i] > l->steps)
            return fr_bad_data(call, "sequence_lens[%zu] must be from 0 to %zu, but is %" PRId32, i,
                               l->steps, l->lengths[i]);
    return FR_OK;
}

static fr_status run_layer(fr_call *call, layer *l) {
    const size_t directions = l->rnn->direction_count;
    const bool has_y = call->output_count && call->outputs[0] && call->outputs[0]->count;
    const void *x = fr_call_read(call, FR_RNN_X, l->dtype);
    char *bias = FR_SCRATCH(call, char, l->gates_bytes);
    l->gates = FR_SCRATCH(
        call, char, fr_size_mul(fr_size_mul(l->steps, directions * l->batch), l->gates_bytes));
    l->y = has_y ? fr_call_write(call, 0, l->dtype) : NULL;
    if (!x || !bias || !l->gates || (has_y && !l->y))
        return fr_out_of_memory(call->err);
    project_inputs(l, call->pool, x, bias);

    const size_t wanted = fr_ceil_div(fr_pool_thread_count(call->pool), directions);
    l->parts = FR_MIN(wanted, l->batch / LEAST_PART_ROWS);
    if (!l->parts || l->weights->needs_whole_batch)
        l->parts = 1;
    if (directions * l->parts == 1) {
        l->step_pool = call->pool;
        run_slices(l, 0, 1, 0);
    } else {
        const size_t step_cost = l->batch / l->parts * l->rnn->cell * l->hidden * l->hidden / 8;
        fr_parallel(call->pool, directions * l->parts, fr_size_mul(l->steps, step_cost + 200),
                    run_slices, l);
    }
    return FR_OK;
}

fr_status fr_rnn_run(fr_call *call, const fr_rnn_weights *weights) {
    const fr_rnn_attrs *rnn = call->attrs;
    const fr_value *x = call->inputs[FR_RNN_X];
    const fr_dtype dtype = fr_dtype_widened(x->dtype);
    const fr_gates_kernels *gates = call->kernels->gates;
    const size_t state_bytes = weights->hidden_size * fr_dtype_size(dtype);
    layer l = {.rnn = rnn,
               .weights = weights,
               .kernels = call->kernels,
               .math = dtype == FR_FLOAT64 ? &gates->f64 : &gates->f32,
               .dtype = dtype,
               .steps = (size_t)x->dims[rnn->is_batch_first],
               .batch = (size_t)x->dims[!rnn->is_batch_first],
               .hidden = weights->hidden_size,
               .state_bytes = state_bytes,
               .gates_bytes = rnn->cell * state_bytes};
    FR_TRY(read_lengths(call, &l));
    FR_TRY(read_optional(call, FR_RNN_B, dtype, &l.bias));
    FR_TRY(read_optional(call, FR_RNN_P, dtype, &l.peepholes));
    FR_TRY(load_state(call, &l, FR_RNN_H, &l.h));
    FR_TRY(load_state(call, &l, FR_RNN_C, &l.aux));
    FR_TRY(run_layer(call, &l));
    FR_TRY(store_state(call, &l, 1, l.h));
    return store_state(call, &l, 2, l.aux);
}
