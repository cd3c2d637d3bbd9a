/* Tensors that are blank but for a pattern: Trilu, EyeLike and OneHot. */
#include <string.h>

#include "ops/copy.h"
#include "ops/movement/list.h"
#include "ops/registry.h"
#include "tensor/convert.h"

/* Any diagonal beyond the matrix is as good as the one next to it. */
static int64_t clamp_diagonal(int64_t k, int64_t rows, int64_t columns) {
    return FR_MAX(-rows - 1, FR_MIN(k, columns));
}

static fr_status trilu_parse(fr_parser *parser, void *attrs) {
    *(bool *)attrs = fr_attr_bool(parser, "upper", true);
    return FR_OK;
}

static fr_status trilu_infer(fr_inference *inference) {
    FR_TRY(fr_expect_rank(inference, 0, 2, FR_MAX_RANK));
    FR_TRY(fr_expect_dtype(inference, 1, FR_INDICES));
    FR_TRY(fr_expect_one_element(inference, 1));
    fr_info_set_like(&inference->outputs[0], inference->inputs[0]->dtype, inference->inputs[0]);
    return FR_OK;
}

static void trilu_rows(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const fr_call *call = context;
    const fr_value *x = call->inputs[0];
    const bool is_upper = *(const bool *)call->attrs;
    const int64_t rows = x->dims[x->rank - 2], columns = x->dims[x->rank - 1];
    const int64_t k = call->inputs[1] ? fr_value_int(call->inputs[1], 0) : 0;
    const int64_t first_cut = clamp_diagonal(k, rows, columns) + !is_upper;
    const size_t element_bytes = fr_dtype_size(x->dtype);
    const size_t row_bytes = (size_t)columns * element_bytes;
    int64_t row = (int64_t)begin % rows;
    for (size_t i = begin; i < end; i++, row = row + 1 == rows ? 0 : row + 1) {
        char *target = (char *)call->outputs[0]->data + i * row_bytes;
        const char *source = (const char *)x->data + i * row_bytes;
        const size_t cut = (size_t)FR_MAX(0, FR_MIN(first_cut + row, columns)) * element_bytes;
        const size_t kept = is_upper ? cut : 0, kept_bytes = is_upper ? row_bytes - cut : cut;
        if (target != source)
            memcpy(target + kept, source + kept, kept_bytes);
        memset(target + (is_upper ? 0 : cut), 0, row_bytes - kept_bytes);
    }
}

static fr_status trilu_run(fr_call *call) {
    const fr_value *x = call->inputs[0];
    fr_parallel(call->pool, fr_value_span(x, 0, x->rank - 1), 20 + (size_t)x->dims[x->rank - 1] / 4,
                trilu_rows, call);
    return FR_OK;
}

const fr_op fr_op_trilu = {
    .name = "Trilu",
    .since_opset = 14,
    .inputs = {1, 2},
    .outputs = {1, 1},
    .traits = FR_OP_IN_PLACE,
    .attrs_size = sizeof(bool),
    .parse = trilu_parse,
    .infer = trilu_infer,
    .run = trilu_run,
};

#define EYE_DTYPES (FR_NUMBERS | FR_ONLY(FR_BOOL))

typedef struct eye_attrs {
    fr_dtype dtype; /* FR_UNDEFINED for the input's */
    int64_t k;
} eye_attrs;

static fr_status eye_parse(fr_parser *parser, void *attrs) {
    eye_attrs *eye = attrs;
    eye->dtype = fr_attr_dtype(parser, "dtype", FR_UNDEFINED);
    eye->k = fr_attr_int(parser, "k", 0);
    if (eye->dtype == FR_UNDEFINED || fr_dtype_in(eye->dtype, EYE_DTYPES))
        return FR_OK;
    return fr_fail(parser->err, FR_INVALID_GRAPH, "dtype must be a number type or bool, but is %s",
                   fr_dtype_name(eye->dtype));
}

static fr_status eye_infer(fr_inference *inference) {
    const fr_dtype dtype = ((const eye_attrs *)inference->attrs)->dtype;
    const fr_info *x = inference->inputs[0];
    FR_TRY(fr_expect_dtype(inference, 0, EYE_DTYPES));
    FR_TRY(fr_expect_rank(inference, 0, 2, 2));
    fr_info_set_like(&inference->outputs[0], dtype == FR_UNDEFINED ? x->dtype : dtype, x);
    return FR_OK;
}

static fr_status eye_run(fr_call *call) {
    const fr_value *y = call->outputs[0];
    const int64_t rows = y->dims[0], columns = y->dims[1];
    const int64_t k = clamp_diagonal(((const eye_attrs *)call->attrs)->k, rows, columns);
    const size_t element_bytes = fr_dtype_size(y->dtype);
    uint64_t one;
    fr_convert(&one, y->dtype, &(float){1}, FR_FLOAT32, 1);
    fr_copy_fill(call->kernels, call->pool, y, NULL);
    for (int64_t row = FR_MAX(-k, 0); row < FR_MIN(rows, columns - k); row++)
        memcpy((char *)y->data + (size_t)(row * columns + row + k) * element_bytes, &one,
               element_bytes);
    return FR_OK;
}

const fr_op fr_op_eye_like = {
    .name = "EyeLike",
    .since_opset = 9,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .traits = FR_OP_READS_SHAPE_ONLY,
    .attrs_size = sizeof(eye_attrs),
    .parse = eye_parse,
    .infer = eye_infer,
    .run = eye_run,
};

static fr_status one_hot_parse(fr_parser *parser, void *attrs) {
    *(int64_t *)attrs = fr_attr_int(parser, "axis", -1);
    return FR_OK;
}

static fr_status one_hot_infer(fr_inference *inference) {
    const fr_info *indices = inference->inputs[0], *values = inference->inputs[2];
    fr_info *y = &inference->outputs[0];
    int axis;
    fr_dim depth;
    FR_TRY(fr_expect_dtype(inference, 0, FR_NUMBERS));
    FR_TRY(fr_expect_output_rank(inference, indices->rank + 1));
    FR_TRY(fr_resolve_axis(*(const int64_t *)inference->attrs, indices->rank + 1, &axis,
                           inference->err));
    FR_TRY(fr_infer_integer(inference, 1, &depth));
    if (fr_dim_or(depth, 0) < 0)
        return fr_bad_shape(inference, "depth must not be negative, but is %" PRId64, depth.bits);
    if (values->rank != 1 || fr_dim_differ(values->dims[0], fr_dim_of(2)))
        return fr_bad_shape(inference, "values must have shape [2], but has %s",
                            fr_info_shape_text(values).text);
    fr_info_set_tensor(y, values->dtype, indices->rank + 1);
    for (int i = 0, next = 0; i < y->rank; i++)
        y->dims[i] = i == axis ? depth : indices->dims[next++];
    return FR_OK;
}

static fr_status one_hot_run(fr_call *call) {
    const fr_value *y = call->outputs[0];
    const int axis = fr_axis(*(const int64_t *)call->attrs, y->rank);
    const int64_t depth = y->dims[axis];
    const size_t outer = fr_value_span(y, 0, axis), inner = fr_value_span(y, axis + 1, y->rank);
    const size_t element_bytes = fr_dtype_size(y->dtype);
    const char *off = call->inputs[2]->data, *on = off + element_bytes;
    const int64_t *index = fr_call_read(call, 0, FR_INT64);
    if (!index)
        return fr_out_of_memory(call->err);
    /* The largest of these would pass for -1. */
    const int64_t least = call->inputs[0]->dtype == FR_UINT64 ? 0 : -depth;
    fr_copy_fill(call->kernels, call->pool, y, off);
    for (size_t i = 0; i < outer; i++) {
        for (size_t j = 0; j < inner; j++, index++) {
            if (*index < least || *index >= depth)
                continue;
            const size_t hot = (size_t)(*index < 0 ? *index + depth : *index);
            memcpy((char *)y->data + ((i * (size_t)depth + hot) * inner + j) * element_bytes, on,
                   element_bytes);
        }
    }
    return FR_OK;
}

const fr_op fr_op_one_hot = {
    .name = "OneHot",
    .since_opset = 9,
    .inputs = {3, 3},
    .outputs = {1, 1},
    .shape_inputs = FR_INPUT(1),
    .attrs_size = sizeof(int64_t),
    .parse = one_hot_parse,
    .infer = one_hot_infer,
    .run = one_hot_run,
};
