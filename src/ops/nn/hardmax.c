/* Hardmax: 1 at the first greatest element along an axis, and 0 elsewhere. */
#include <string.h>

#include "ops/reduce/reduce.h"
#include "ops/registry.h"
#include "tensor/convert.h"

typedef struct hardmax_attrs {
    int64_t axis;
    bool joins_axes; /* before opset 13, a line is all the axes from `axis` on */
} hardmax_attrs;

static fr_status hardmax_parse(fr_parser *parser, void *attrs) {
    const bool is_old = parser->opset < 13;
    *(hardmax_attrs *)attrs = (hardmax_attrs){fr_attr_int(parser, "axis", is_old ? 1 : -1), is_old};
    return FR_OK;
}

static fr_status hardmax_infer(fr_inference *inference) {
    const hardmax_attrs *hardmax = inference->attrs;
    FR_TRY(fr_infer_like_float_input(inference));
    return fr_resolve_axis(hardmax->axis, inference->inputs[0]->rank, &(int){0}, inference->err);
}

static fr_status hardmax_run(fr_call *call) {
    const hardmax_attrs *hardmax = call->attrs;
    fr_value x = *call->inputs[0];
    const int axis = fr_axis(hardmax->axis, x.rank);
    if (hardmax->joins_axes) {
        x.dims[axis] = (int64_t)fr_value_span(&x, axis, x.rank);
        x.rank = axis + 1;
    }
    const size_t length = (size_t)x.dims[axis], inner = fr_value_span(&x, axis + 1, x.rank);
    const size_t line_count = x.count / length, size = fr_dtype_size(x.dtype);
    int64_t *positions = FR_SCRATCH(call, int64_t, line_count);
    void *one = FR_SCRATCH(call, double, 1);
    if (!positions || !one)
        return fr_out_of_memory(call->err);
    FR_TRY(fr_locate_extrema(call, positions, &x, axis, false, false));

    char *y = memset(call->outputs[0]->data, 0, fr_value_bytes(&x));
    fr_convert(one, x.dtype, &(float){1}, FR_FLOAT32, 1);
    for (size_t line = 0; line < line_count; line++) {
        const size_t row = line / inner * length + (size_t)positions[line];
        memcpy(y + (row * inner + line % inner) * size, one, size);
    }
    return FR_OK;
}

const fr_op fr_op_hardmax = {
    .name = "Hardmax",
    .since_opset = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .traits = FR_OP_IN_PLACE,
    .attrs_size = sizeof(hardmax_attrs),
    .parse = hardmax_parse,
    .infer = hardmax_infer,
    .run = hardmax_run,
};
