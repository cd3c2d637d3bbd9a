/* onnxruntime's DynamicQuantizeLSTM: an LSTM whose weights are bytes, [direction, depth, gates],
 * and which quantises the whole input, and each step's state, as DynamicQuantizeLinear does. */
#include "ops/linalg/matrices.h"
#include "ops/quantize/product.h"
#include "ops/registry.h"
#include "ops/rnn/rnn.h"

enum { W_SCALE = FR_RNN_P + 1, W_ZERO_POINT, R_SCALE, R_ZERO_POINT, INPUT_COUNT };

static const fr_quantized operands[FR_RNN_R + 1] = {
    [FR_RNN_W] = {FR_RNN_W, W_SCALE, W_ZERO_POINT}, [FR_RNN_R] = {FR_RNN_R, R_SCALE, R_ZERO_POINT}};

typedef struct lstm_attrs {
    fr_rnn_attrs rnn;
    fr_packed_integers packed[FR_RNN_R + 1]; /* by input */
} lstm_attrs;

static fr_status lstm_parse(fr_parser *parser, void *attrs) {
    for (int input = W_SCALE; input < INPUT_COUNT; input++)
        FR_TRY(fr_require_input(parser, input));
    return fr_rnn_parse(parser, FR_CELL_LSTM, attrs);
}

static fr_status expect_per_direction(fr_inference *inference, int input, const fr_info *weights) {
    const fr_info *info = inference->inputs[input];
    if ((info->rank == 1 || (info->rank == 2 && !fr_dim_differ(info->dims[1], weights->dims[2]))) &&
        !fr_dim_differ(info->dims[0], weights->dims[0]))
        return FR_OK;
    return fr_bad_shape(inference,
                        "input %d has shape %s, which is not one value per direction, or per "
                        "direction and column, of %s",
                        input, fr_info_shape_text(info).text, fr_info_shape_text(weights).text);
}

static fr_status lstm_infer(fr_inference *inference) {
    FR_TRY(fr_expect_dtype(inference, FR_RNN_X, FR_ONLY(FR_FLOAT32)));
    FR_TRY(fr_rnn_infer(inference, true));
    for (int input = FR_RNN_W; input <= FR_RNN_R; input++) {
        FR_TRY(fr_expect_quantized_bytes(inference, operands[input]));
        FR_TRY(expect_per_direction(inference, operands[input].scale, inference->inputs[input]));
        FR_TRY(
            expect_per_direction(inference, operands[input].zero_point, inference->inputs[input]));
    }
    return FR_OK;
}

static fr_status lstm_prepare(fr_preparer *preparer, void *attrs) {
    for (int input = FR_RNN_W; input <= FR_RNN_R; input++) {
        const fr_value *constant = fr_prepare_constant(preparer, input);
        if (constant && constant->rank == 3)
            FR_TRY(fr_pack_constant_integers(preparer, input, fr_matrices_weights(constant, false),
                                             &((lstm_attrs *)attrs)->packed[input]));
    }
    return FR_OK;
}

/* What the product of one direction of W or R needs. Directions may run at once. */
typedef struct matrix {
    fr_integer_product product;
    uint8_t *a;
    float *scales; /* the weights', times that of the present A */
} matrix;

typedef struct lstm_weights {
    const fr_kernels *kernels;
    matrix matrices[2][FR_RNN_R + 1];
} lstm_weights;

static void multiply(const void *context, const fr_rnn_product *wanted) {
    const lstm_weights *weights = context;
    const matrix *m = &weights->matrices[wanted->direction][wanted->input];
    fr_integer_product p = m->product;
    const fr_dynamic_scaling scaling = fr_quantize_dynamically(weights->kernels, wanted->pool, m->a,
                                                               wanted->a, wanted->rows * p.b.depth);
    for (size_t i = 0; i < p.b.columns; i++)
        m->scales[i] = p.finish.scales[i] * scaling.scale;
    p.rows = wanted->rows;
    p.a_zero_point = (int32_t)scaling.zero_point;
    p.c = wanted->c;
    p.c_stride = wanted->c_stride;
    p.finish.scales = m->scales;
    p.finish.float_bias = wanted->accumulates ? wanted->c : wanted->bias;
    p.finish.float_bias_row_stride = wanted->accumulates ? wanted->c_stride : 0;
    p.scratch += wanted->thread * p.scratch_stride;
    fr_multiply_integers(weights->kernels, wanted->pool, &p);
}

/* The part of a scale or zero point that belongs to one direction. */
static fr_value direction_of(const fr_value *parameter, size_t direction) {
    fr_value part = {.dtype = parameter->dtype,
                     .count = fr_value_span(parameter, 1, parameter->rank)};
    part.data = part.count ? (char *)parameter->data + direction * fr_value_bytes(&part) : NULL;
    return part;
}

static fr_status describe_matrix(fr_call *call, int input, size_t direction, size_t rows,
                                 matrix *m) {
    const fr_value scale = direction_of(call->inputs[operands[input].scale], direction);
    const fr_value zero_point = direction_of(call->inputs[operands[input].zero_point], direction);
    fr_call view = *call;
    view.inputs = (const fr_value *[]){call->inputs[input], &scale, &zero_point};
    fr_integer_product *p = &m->product;
    p->a = m->a = FR_SCRATCH(call, uint8_t, fr_size_mul(rows, p->b.depth));
    m->scales = FR_SCRATCH(call, float, p->b.columns);
    if (!m->a || !m->scales)
        return fr_out_of_memory(call->err);
    return fr_read_column_parameters(&view, (fr_quantized){0, 1, 2}, p->b.columns, 1, 1,
                                     &p->finish);
}

static fr_status lstm_run(fr_call *call) {
    const lstm_attrs *own = call->attrs;
    const fr_value *x = call->inputs[FR_RNN_X];
    const size_t hidden = (size_t)call->inputs[FR_RNN_R]->dims[1];
    lstm_weights weights = {.kernels = call->kernels};
    fr_integer_product common = {.a_dtype = FR_UINT8, .finish = fr_finish_for(FR_FLOAT32, 0)};
    FR_TRY(fr_integer_scratch(call, FR_MAX(hidden, (size_t)x->dims[2]), &common));
    for (int input = FR_RNN_W; input <= FR_RNN_R; input++) {
        const size_t rows =
            input == FR_RNN_W ? fr_value_span(x, 0, 2) : (size_t)x->dims[!own->rnn.is_batch_first];
        fr_packed_integers packed = own->packed[input];
        FR_TRY(fr_pack_integers_for_call(call, input,
                                         fr_matrices_weights(call->inputs[input], false), &packed));
        for (size_t direction = 0; direction < own->rnn.direction_count; direction++) {
            matrix *m = &weights.matrices[direction][input];
            m->product = common;
            m->product.b = fr_packed_integers_group(call->kernels, packed, direction);
            FR_TRY(describe_matrix(call, input, direction, rows, m));
        }
    }
    return fr_rnn_run(call, &(fr_rnn_weights){.hidden_size = hidden,
                                              .needs_whole_batch = true,
                                              .multiply = multiply,
                                              .context = &weights});
}

const fr_op fr_op_dynamic_quantize_lstm = {
    .name = "DynamicQuantizeLSTM",
    .domain = FR_DOMAIN_MICROSOFT,
    .since_opset = 1,
    .inputs = {3, INPUT_COUNT},
    .outputs = {0, 3},
    .attrs_size = sizeof(lstm_attrs),
    .parse = lstm_parse,
    .infer = lstm_infer,
    .prepare = lstm_prepare,
    .run = lstm_run,
    .count_operations = fr_rnn_count_operations,
};
