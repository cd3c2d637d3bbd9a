/* The attributes and the shape rule of recurrent layers. */
#include "ops/rnn/rnn.h"

static fr_status parse_activations(fr_parser *parser, fr_rnn_attrs *rnn) {
    const size_t each = rnn->cell == FR_CELL_SIMPLE ? 1 : (size_t)rnn->cell - 1;
    const size_t count = each * rnn->direction_count;
    const fr_strings names = fr_attr_strings(parser, "activations");
    fr_floats alphas = fr_attr_floats(parser, "activation_alpha");
    fr_floats betas = fr_attr_floats(parser, "activation_beta");
    /* RNN's default names two functions whatever the direction, and exporters write it out. */
    if (names.count && names.count != count && !(each == 1 && names.count == 2))
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "attribute 'activations' must name %zu functions, but names %zu", count,
                       names.count);
    for (size_t i = 0; i < count; i++) {
        fr_rnn_activation *activation = &rnn->activations[i / each][i % each];
        activation->function = each > 1 && i % each == 0 ? FR_RNN_SIGMOID : FR_RNN_TANH;
        if (names.count &&
            !fr_rnn_activation_parse(names.items[i].data, &alphas, &betas, activation))
            return fr_fail(parser->err, FR_INVALID_GRAPH,
                           "attribute 'activations' names the unknown function '%s'",
                           names.items[i].data);
    }
    return FR_OK;
}

fr_status fr_rnn_parse(fr_parser *parser, fr_rnn_cell cell, fr_rnn_attrs *rnn) {
    const int direction = fr_attr_choice(parser, "direction", "forward|reverse|bidirectional", 0);
    *rnn = (fr_rnn_attrs){
        .cell = cell,
        .hidden_size = fr_attr_has(parser, "hidden_size")
                           ? fr_attr_int_in(parser, "hidden_size", 1, 1, INT32_MAX)
                           : -1,
        .direction_count = direction == 2 ? 2 : 1,
        .is_reverse = direction == 1,
        .is_batch_first = fr_attr_int_in(parser, "layout", 0, 0, 1),
        .couples_forget = cell == FR_CELL_LSTM && fr_attr_bool(parser, "input_forget", false),
        .is_linear_before_reset =
            cell == FR_CELL_GRU && fr_attr_int(parser, "linear_before_reset", 0),
        .clip = fr_attr_float(parser, "clip", INFINITY)};
    fr_attr_ignore(parser, "output_sequence");
    if (!(rnn->clip > 0))
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "attribute 'clip' must be positive, but is %g", rnn->clip);
    return parse_activations(parser, rnn);
}

static fr_status expect_shape(fr_inference *inference, int input, int rank, const fr_dim *dims) {
    static const char names[][16] = {"X",         "W",         "R", "B", "sequence_lens",
                                     "initial_h", "initial_c", "P"};
    const fr_info *info = input < inference->input_count ? inference->inputs[input] : NULL;
    if (!info)
        return FR_OK;
    bool fits = info->rank == rank;
    for (int axis = 0; fits && axis < rank; axis++)
        fits = !fr_dim_differ(info->dims[axis], dims[axis]);
    if (fits)
        return FR_OK;
    fr_info expected = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        expected.dims[axis] = dims[axis];
    return fr_fail(inference->err, FR_INVALID_ARGUMENT, "%s must have shape %s, but has %s",
                   names[input], fr_info_shape_text(&expected).text, fr_info_shape_text(info).text);
}

static fr_status check_types(fr_inference *inference) {
    FR_TRY(fr_expect_dtype(inference, FR_RNN_X, FR_FLOATS));
    FR_TRY(fr_expect_dtype(inference, FR_RNN_LENGTHS, FR_ONLY(FR_INT32)));
    for (int input = FR_RNN_B; input <= FR_RNN_P && input < inference->input_count; input++)
        if (input != FR_RNN_LENGTHS)
            FR_TRY(fr_expect_same_dtype(inference, input, FR_RNN_X));
    return FR_OK;
}

static fr_status check_weights(fr_inference *inference, fr_dim hidden, bool is_transposed) {
    const fr_rnn_attrs *rnn = inference->attrs;
    const fr_dim directions = fr_dim_of((int64_t)rnn->direction_count);
    const fr_dim gates = fr_dim_mul(inference->symbols, hidden, fr_dim_of(rnn->cell));
    const fr_dim biases = fr_dim_mul(inference->symbols, gates, fr_dim_of(2));
    const fr_dim peepholes = fr_dim_mul(inference->symbols, hidden, fr_dim_of(3));
    fr_dim dims[3] = {directions, gates, gates};
    dims[2 - is_transposed] = inference->inputs[FR_RNN_X]->dims[2];
    FR_TRY(expect_shape(inference, FR_RNN_W, 3, dims));
    dims[2 - is_transposed] = hidden;
    FR_TRY(expect_shape(inference, FR_RNN_R, 3, dims));
    FR_TRY(expect_shape(inference, FR_RNN_B, 2, (fr_dim[]){directions, biases}));
    return expect_shape(inference, FR_RNN_P, 2, (fr_dim[]){directions, peepholes});
}

fr_status fr_rnn_infer(fr_inference *inference, bool is_transposed) {
    const fr_rnn_attrs *rnn = inference->attrs;
    const fr_info *x = inference->inputs[FR_RNN_X];
    FR_TRY(check_types(inference));
    FR_TRY(fr_expect_rank(inference, FR_RNN_X, 3, 3));
    FR_TRY(fr_expect_rank(inference, FR_RNN_R, 3, 3));
    const fr_dim hidden = rnn->hidden_size > 0
                              ? fr_dim_of(rnn->hidden_size)
                              : inference->inputs[FR_RNN_R]->dims[2 - is_transposed];
    FR_TRY(check_weights(inference, hidden, is_transposed));

    const bool batch_first = rnn->is_batch_first;
    const fr_dim steps = x->dims[batch_first], batch = x->dims[!batch_first];
    const fr_dim directions = fr_dim_of((int64_t)rnn->direction_count);
    const fr_info state = {
        .rank = 3,
        .dims = {batch_first ? batch : directions, batch_first ? directions : batch, hidden}};
    const fr_info y = {.rank = 4,
                       .dims = {x->dims[0], batch_first ? steps : directions,
                                batch_first ? directions : batch, hidden}};
    FR_TRY(expect_shape(inference, FR_RNN_LENGTHS, 1, &batch));
    FR_TRY(expect_shape(inference, FR_RNN_H, 3, state.dims));
    FR_TRY(expect_shape(inference, FR_RNN_C, 3, state.dims));
    for (int output = 0; output < inference->output_count; output++)
        fr_info_set_like(&inference->outputs[output], x->dtype, output ? &state : &y);
    return FR_OK;
}

double fr_rnn_count_operations(const fr_call *call) {
    return 2 * (double)fr_value_span(call->inputs[FR_RNN_X], 0, 2) *
           (double)(call->inputs[FR_RNN_W]->count + call->inputs[FR_RNN_R]->count);
}
