/* MaxUnpool.
 *
 * Given `output_shape`, there are two conventions for the indices. Those that MaxPool makes count
 * the elements of that shape, as ONNX Runtime and PyTorch expect. The specification's example
 * counts those of the shape that the attributes imply, and pads the result. The first is taken,
 * unless the indices can have come from pooling only under the second. */
#include <string.h>

#include "ops/conv/window.h"
#include "ops/registry.h"

enum { VALUES, INDICES, OUTPUT_SHAPE };

static fr_status unpool_parse(fr_parser *parser, void *attrs) {
    fr_window_attrs *window = attrs;
    fr_attr_require(parser, "kernel_shape");
    FR_TRY(fr_window_parse(parser, window));
    window->is_transposed = true;
    return FR_OK;
}

static fr_status unpool_infer(fr_inference *inference) {
    const fr_info *x = inference->inputs[VALUES], *indices = inference->inputs[INDICES];
    const fr_info *shape = inference->inputs[OUTPUT_SHAPE];
    fr_info *y = &inference->outputs[0];
    FR_TRY(fr_infer_like_float_input(inference));
    FR_TRY(fr_expect_dtype(inference, INDICES, FR_ONLY(FR_INT64)));
    FR_TRY(fr_expect_dtype(inference, OUTPUT_SHAPE, FR_ONLY(FR_INT64)));
    FR_TRY(fr_expect_rank(inference, VALUES, 3, FR_MAX_RANK));
    FR_TRY(fr_expect_rank(inference, INDICES, x->rank, x->rank));
    for (int axis = 0; axis < x->rank; axis++)
        if (fr_dim_differ(x->dims[axis], indices->dims[axis]))
            return fr_bad_shape(inference, "the values have shape %s, but the indices have %s",
                                fr_info_shape_text(x).text, fr_info_shape_text(indices).text);
    FR_TRY(
        fr_window_infer(inference, inference->attrs, x->rank - 2, x->dims + 2, NULL, y->dims + 2));
    if (!shape)
        return FR_OK;
    const int64_t count = fr_info_count(shape);
    if (count >= 0 && count != x->rank)
        return fr_bad_shape(inference, "output_shape must have %d elements, but has %" PRId64,
                            x->rank, count);
    for (int axis = 0; axis < x->rank; axis++)
        y->dims[axis] = count < 0 ? FR_DIM_UNKNOWN : fr_info_element(shape, (size_t)axis);
    return FR_OK;
}

/* True if each index, counting the elements of an image of `dims`, is in its value's window. */
static bool could_be_pooled(const fr_value *indices, const fr_window *window, const int64_t *dims) {
    int64_t position[FR_MAX_SPATIAL] = {0};
    for (size_t i = 0; i < indices->count; i++) {
        int64_t index = ((const int64_t *)indices->data)[i];
        for (int a = window->rank; a-- > 0; index /= dims[a]) {
            const fr_window_axis *axis = &window->axes[a];
            const int64_t tap = index % dims[a] - position[a] * axis->stride + axis->pad_begin;
            if (tap < 0 || tap >= axis->kernel)
                return false;
        }
        fr_next_position(position, indices->dims + 2, window->rank);
    }
    return true;
}

/* Sets `counted` to the shape whose elements the indices count; false if that is the output's. */
static bool counts_implied_shape(const fr_call *call, fr_value *counted) {
    const fr_value *indices = call->inputs[INDICES], *y = call->outputs[0];
    fr_window window;
    fr_window_resolve(&window, call->attrs, y->rank - 2, indices->dims + 2, NULL, y->dims + 2);
    *counted = *y;
    for (int i = 0; i < window.rank; i++) {
        const fr_window_axis *axis = &window.axes[i];
        const int64_t implied =
            (axis->input - 1) * axis->stride + axis->kernel - axis->pad_begin - axis->pad_end;
        if (implied < 1 || implied > axis->output)
            return false;
        counted->dims[i + 2] = implied;
    }
    counted->count = fr_value_span(counted, 0, y->rank);
    return counted->count < y->count && could_be_pooled(indices, &window, counted->dims + 2) &&
           !could_be_pooled(indices, &window, y->dims + 2);
}

static int64_t reindex(int64_t index, const fr_value *from, const fr_value *to) {
    int64_t result = 0, stride = 1;
    for (int axis = from->rank; axis-- > 0; stride *= to->dims[axis]) {
        result += index % from->dims[axis] * stride;
        index /= from->dims[axis];
    }
    return result;
}

static fr_status unpool_run(fr_call *call) {
    const fr_value *x = call->inputs[VALUES], *y = call->outputs[0];
    const int64_t *indices = call->inputs[INDICES]->data;
    const size_t size = fr_dtype_size(x->dtype);
    fr_value implied;
    const bool is_padded = call->inputs[OUTPUT_SHAPE] && counts_implied_shape(call, &implied);
    const size_t limit = is_padded ? implied.count : y->count;
    memset(y->data, 0, fr_value_bytes(y));
    for (size_t i = 0; i < x->count; i++) {
        if ((uint64_t)indices[i] >= limit)
            return fr_bad_data(call, "index %" PRId64 " is out of range for %zu elements",
                               indices[i], limit);
        const size_t place = (size_t)(is_padded ? reindex(indices[i], &implied, y) : indices[i]);
        if (size == sizeof(float))
            ((float *)y->data)[place] = ((const float *)x->data)[i];
        else
            memcpy((char *)y->data + place * size, (const char *)x->data + i * size, size);
    }
    return FR_OK;
}

const fr_op fr_op_max_unpool = {.name = "MaxUnpool",
                                .since_opset = 9,
                                .inputs = {2, 3},
                                .outputs = {1, 1},
                                .shape_inputs = FR_INPUT(OUTPUT_SHAPE),
                                .attrs_size = sizeof(fr_window_attrs),
                                .parse = unpool_parse,
                                .infer = unpool_infer,
                                .run = unpool_run};
