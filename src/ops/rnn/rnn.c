/* RNN, GRU and LSTM: the recurrent layers with floating-point weights. */
#include "ops/rnn/rnn.h"

#include "ops/linalg/product.h"
#include "ops/registry.h"

typedef struct float_rnn_attrs {
    fr_rnn_attrs rnn;
    fr_packed packed[FR_RNN_R + 1]; /* by input */
} float_rnn_attrs;

typedef struct float_weights {
    const fr_call *call;
    size_t hidden;
    fr_packed packed[FR_RNN_R + 1];
} float_weights;

static fr_status rnn_parse(fr_parser *parser, void *attrs) {
    return fr_rnn_parse(parser, *(const fr_rnn_cell *)parser->op->variant, attrs);
}

static fr_status rnn_infer(fr_inference *inference) {
    FR_TRY(fr_expect_same_dtype(inference, FR_RNN_W, FR_RNN_X));
    FR_TRY(fr_expect_same_dtype(inference, FR_RNN_R, FR_RNN_X));
    return fr_rnn_infer(inference, false);
}

/* A GRU multiplies by the gates of R separately, so each is a group of its own. */
static size_t groups_per_direction(const fr_rnn_attrs *rnn, int input) {
    return rnn->cell == FR_CELL_GRU && input == FR_RNN_R ? 3 : 1;
}

static fr_weights describe_weights(const fr_rnn_attrs *rnn, int input, const fr_value *tensor) {
    const size_t groups = groups_per_direction(rnn, input);
    const size_t columns = (size_t)tensor->dims[1] / groups, depth = (size_t)tensor->dims[2];
    return (fr_weights){.depth = depth,
                        .columns = columns,
                        .depth_stride = 1,
                        .column_stride = depth,
                        .groups = (size_t)tensor->dims[0] * groups,
                        .group_stride = columns * depth};
}

static fr_status rnn_prepare(fr_preparer *preparer, void *attrs) {
    float_rnn_attrs *own = attrs;
    for (int input = FR_RNN_W; input <= FR_RNN_R; input++) {
        const fr_value *constant = fr_prepare_constant(preparer, input);
        if (constant && constant->rank == 3 && constant->count)
            FR_TRY(fr_pack_constant(preparer, input, describe_weights(&own->rnn, input, constant),
                                    &own->packed[input]));
    }
    return FR_OK;
}

static void multiply_f32(const void *context, const fr_rnn_product *product) {
    const float_weights *weights = context;
    const fr_kernels *kernels = weights->call->kernels;
    const size_t groups = groups_per_direction(weights->call->attrs, product->input);
    fr_packed b = fr_packed_group(kernels, weights->packed[product->input],
                                  product->direction * groups + product->first_gate);
    b.groups = FR_MIN(groups, product->gate_count);
    fr_multiply(kernels, product->pool,
                &(fr_product){.rows = product->rows,
                              .a = product->a,
                              .a_stride = b.depth,
                              .b = b,
                              .c = product->c,
                              .c_stride = product->c_stride,
                              .c_group_stride = weights->hidden,
                              .bias = product->bias,
                              .accumulates = product->accumulates});
}

typedef struct double_job {
    const fr_rnn_product *product;
    const double *matrix;
    size_t depth, columns;
} double_job;

static double dot(const double *a, const double *b, size_t count) {
    double sums[8] = {0};
    size_t i = 0;
    for (; i + FR_COUNT_OF(sums) <= count; i += FR_COUNT_OF(sums))
        for (size_t lane = 0; lane < FR_COUNT_OF(sums); lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sums[0] += a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7];
}

static void multiply_elements(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const double_job *job = context;
    const double *a = job->product->a, *bias = job->product->bias;
    for (size_t element = begin; element < end; element++) {
        const size_t row = element / job->columns, column = element % job->columns;
        double *c = (double *)job->product->c + row * job->product->c_stride + column;
        if (!job->product->accumulates)
            *c = bias ? bias[column] : 0;
        if (job->depth)
            *c += dot(a + row * job->depth, job->matrix + column * job->depth, job->depth);
    }
}

static void multiply_f64(const void *context, const fr_rnn_product *product) {
    const float_weights *weights = context;
    const fr_value *matrix = weights->call->inputs[product->input];
    const size_t depth = (size_t)matrix->dims[2];
    const size_t first_column =
        product->direction * (size_t)matrix->dims[1] + product->first_gate * weights->hidden;
    const double_job job = {product,
                            depth ? (const double *)matrix->data + first_column * depth : NULL,
                            depth, product->gate_count * weights->hidden};
    fr_parallel(product->pool, product->rows * job.columns, depth + 20, multiply_elements, &job);
}

static fr_status rnn_run(fr_call *call) {
    const float_rnn_attrs *own = call->attrs;
    const bool is_double = call->inputs[FR_RNN_X]->dtype == FR_FLOAT64;
    float_weights weights = {.call = call, .hidden = (size_t)call->inputs[FR_RNN_R]->dims[2]};
    for (int input = FR_RNN_W; input <= FR_RNN_R && !is_double; input++) {
        weights.packed[input] = own->packed[input];
        if (weights.packed[input].panels)
            continue;
        fr_weights plain = describe_weights(&own->rnn, input, call->inputs[input]);
        plain.data = fr_call_read(call, input, FR_FLOAT32);
        if (!plain.data)
            return fr_out_of_memory(call->err);
        FR_TRY(fr_pack_for_call(call, &plain, &weights.packed[input]));
    }
    return fr_rnn_run(call, &(fr_rnn_weights){.hidden_size = weights.hidden,
                                              .multiply = is_double ? multiply_f64 : multiply_f32,
                                              .context = &weights});
}

#define RNN_OP(op_name, cell, most_inputs, most_outputs)                                           \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .since_opset = 1,                                                                          \
        .inputs = {3, most_inputs},                                                                \
        .outputs = {0, most_outputs},                                                              \
        .attrs_size = sizeof(float_rnn_attrs),                                                     \
        .variant = &(const fr_rnn_cell){cell},                                                     \
        .parse = rnn_parse,                                                                        \
        .infer = rnn_infer,                                                                        \
        .prepare = rnn_prepare,                                                                    \
        .run = rnn_run,                                                                            \
        .count_operations = fr_rnn_count_operations,                                               \
    }

const fr_op fr_op_rnn = RNN_OP("RNN", FR_CELL_SIMPLE, 6, 2);
const fr_op fr_op_gru = RNN_OP("GRU", FR_CELL_GRU, 6, 2);
const fr_op fr_op_lstm = RNN_OP("LSTM", FR_CELL_LSTM, 8, 3);
