/* QuantizeLinear and DequantizeLinear: per tensor, per axis and in blocks. */
#include "ops/quantize/parameters.h"
#include "ops/registry.h"
#include "tensor/convert.h"

enum { X, SCALE, ZERO_POINT };

#define SMALL_FLOATS (FR_FLOAT8S | FR_ONLY(FR_FLOAT4_E2M1))
#define QUANTIZED_TYPES                                                                            \
    (FR_BYTES | SMALL_FLOATS | FR_ONLY(FR_INT16) | FR_ONLY(FR_UINT16) | FR_ONLY(FR_INT4) |         \
     FR_ONLY(FR_UINT4) | FR_ONLY(FR_INT2) | FR_ONLY(FR_UINT2))

/* Elements that are handled together, with their wide forms and parameters on the stack. */
#define CHUNK ((size_t)1024)

typedef struct linear_attrs {
    int64_t axis, block_size;
    fr_dtype output_dtype, precision; /* FR_UNDEFINED if they follow from the inputs */
    bool saturates;
} linear_attrs;

static fr_status parse_dtype(fr_parser *parser, const char *name, fr_dtypes allowed,
                             fr_dtype *dtype) {
    *dtype = (fr_dtype)fr_attr_int_in(parser, name, FR_UNDEFINED, 0, FR_DTYPE_COUNT - 1);
    if (*dtype == FR_UNDEFINED || fr_dtype_in(*dtype, allowed))
        return FR_OK;
    return fr_fail(parser->err, FR_INVALID_GRAPH, "attribute '%s' cannot be %s", name,
                   fr_dtype_name(*dtype));
}

static void parse_granularity(fr_parser *parser, linear_attrs *linear) {
    linear->axis = fr_attr_int(parser, "axis", 1);
    linear->block_size = fr_attr_int_in(parser, "block_size", 0, 0, INT32_MAX);
}

static fr_status quantize_parse(fr_parser *parser, void *attrs) {
    linear_attrs *linear = attrs;
    parse_granularity(parser, linear);
    linear->saturates = fr_attr_bool(parser, "saturate", true);
    FR_TRY(parse_dtype(parser, "precision", FR_FLOATS, &linear->precision));
    if (parser->op->domain)
        linear->precision = FR_FLOAT32;
    return parse_dtype(parser, "output_dtype", QUANTIZED_TYPES, &linear->output_dtype);
}

static fr_status dequantize_parse(fr_parser *parser, void *attrs) {
    linear_attrs *linear = attrs;
    parse_granularity(parser, linear);
    return parse_dtype(parser, "output_dtype", FR_SCALE_TYPES, &linear->output_dtype);
}

/* ---- Shapes ---- */

static bool may_match(const fr_info *a, const fr_info *b) {
    bool fits = a->rank == b->rank;
    for (int axis = 0; fits && axis < a->rank; axis++)
        fits = !fr_dim_differ(a->dims[axis], b->dims[axis]);
    return fits;
}

static fr_status check_scale(fr_inference *inference) {
    const linear_attrs *linear = inference->attrs;
    const fr_info *x = inference->inputs[X], *scale = inference->inputs[SCALE];
    if (x->rank == FR_UNKNOWN_RANK || fr_info_count(scale) < 0 || fr_info_count(scale) == 1)
        return FR_OK;
    int axis;
    /* The default axis does not suit a vector, whose only axis is meant. */
    FR_TRY(fr_resolve_axis(x->rank == 1 && linear->axis == 1 ? 0 : linear->axis, x->rank, &axis,
                           inference->err));
    if (!linear->block_size)
        return fr_expect_one_or(inference, SCALE, x->dims[axis]);
    fr_info expected = *x;
    expected.dims[axis] =
        fr_dim_div(inference->symbols,
                   fr_dim_add(inference->symbols, x->dims[axis], fr_dim_of(linear->block_size - 1)),
                   fr_dim_of(linear->block_size));
    if (may_match(scale, &expected))
        return FR_OK;
    return fr_bad_shape(inference, "blocks of %" PRId64 " need a scale of shape %s, but it has %s",
                        linear->block_size, fr_info_shape_text(&expected).text,
                        fr_info_shape_text(scale).text);
}

static fr_status infer_shape(fr_inference *inference, fr_dtype dtype) {
    const fr_info *scale = inference->inputs[SCALE], *zero_point = inference->inputs[ZERO_POINT];
    FR_TRY(check_scale(inference));
    const int64_t count = fr_info_count(scale), other = zero_point ? fr_info_count(zero_point) : -1;
    if (count >= 0 && other >= 0 && (count != 1 || other != 1) && !may_match(scale, zero_point))
        return fr_bad_shape(inference, "the scale %s and the zero point %s must have one shape",
                            fr_info_shape_text(scale).text, fr_info_shape_text(zero_point).text);
    fr_info_set_like(&inference->outputs[0], dtype, inference->inputs[X]);
    return FR_OK;
}

static fr_status quantize_infer(fr_inference *inference) {
    const fr_dtype asked = ((const linear_attrs *)inference->attrs)->output_dtype;
    const fr_dtypes wide = FR_SCALE_TYPES | FR_ONLY(FR_INT32);
    FR_TRY(fr_expect_dtype(inference, X, wide));
    FR_TRY(fr_expect_dtype(inference, SCALE, wide | FR_ONLY(FR_FLOAT8_E8M0)));
    FR_TRY(fr_expect_dtype(inference, ZERO_POINT, asked ? FR_ONLY(asked) : QUANTIZED_TYPES));
    const fr_info *zero_point = inference->inputs[ZERO_POINT];
    return infer_shape(inference, asked ? asked : zero_point ? zero_point->dtype : FR_UINT8);
}

static fr_status dequantize_infer(fr_inference *inference) {
    const fr_dtype asked = ((const linear_attrs *)inference->attrs)->output_dtype;
    FR_TRY(fr_expect_dtype(inference, X, QUANTIZED_TYPES | FR_ONLY(FR_INT32)));
    FR_TRY(fr_expect_dtype(inference, SCALE, FR_SCALE_TYPES | FR_ONLY(FR_FLOAT8_E8M0)));
    FR_TRY(fr_expect_same_dtype(inference, ZERO_POINT, X));
    const fr_dtype scale = inference->inputs[SCALE]->dtype;
    return infer_shape(inference, asked ? asked : scale == FR_FLOAT8_E8M0 ? FR_FLOAT32 : scale);
}

/* ---- Finding each element's parameters ---- */

/* The tensor is seen as [outer, length, inner], and is quantised along the middle. */
typedef struct linear_job {
    const fr_quantize_kernels *kernels;
    const fr_value *x, *y;
    const float *scales, *zero_points;
    size_t length, inner;
    size_t block_size; /* 0 if there is a scale for each place along the axis */
    fr_dtype precision;
    bool saturates, has_zero_points;
    void (*convert)(const struct linear_job *job, size_t first, size_t count, fr_scaling scaling);
} linear_job;

/* The parameters of an element, and the `count` of those from it on that they serve. */
static fr_scaling scaling_at(const linear_job *job, size_t element, size_t *count) {
    const size_t line = element / job->inner, across = element % job->inner;
    const size_t along = line % job->length, block = job->block_size;
    const bool is_last_axis = job->inner == 1;
    size_t at = along;
    *count = is_last_axis ? job->length - along : job->inner - across;
    if (block) {
        at = (line / job->length * fr_ceil_div(job->length, block) + along / block) * job->inner +
             across;
        *count = is_last_axis ? FR_MIN(*count, block - along % block) : *count;
    }
    return (fr_scaling){job->scales + at, job->zero_points + at, is_last_axis == !block};
}

static void convert_chunks(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const linear_job *job = context;
    const size_t last = FR_MIN(end * CHUNK, job->x->count);
    for (size_t first = begin * CHUNK, count; first < last; first += count) {
        const fr_scaling scaling = scaling_at(job, first, &count);
        count = FR_MIN(count, FR_MIN(CHUNK, last - first));
        job->convert(job, first, count, scaling);
    }
}

static fr_status run_job(fr_call *call, linear_job *job) {
    const linear_attrs *linear = call->attrs;
    const fr_value *x = call->inputs[X];
    const size_t scale_count = call->inputs[SCALE]->count;
    job->kernels = call->kernels->quantize;
    job->x = x;
    job->y = call->outputs[0];
    job->zero_points = fr_read_repeated(call, ZERO_POINT, FR_FLOAT32, scale_count);
    if (!job->scales || !job->zero_points)
        return fr_out_of_memory(call->err);
    job->length = job->block_size = x->count;
    job->inner = 1;
    if (scale_count > 1) {
        const int axis = x->rank == 1 ? 0 : fr_axis(linear->axis, x->rank);
        job->length = (size_t)x->dims[axis];
        job->inner = fr_value_span(x, axis + 1, x->rank);
        job->block_size = (size_t)linear->block_size;
    }
    fr_parallel(call->pool, fr_ceil_div(x->count, CHUNK), CHUNK / 2, convert_chunks, job);
    return FR_OK;
}

static void *element_at(const fr_value *tensor, size_t index) {
    return (char *)tensor->data + index * fr_dtype_size(tensor->dtype);
}

/* ---- Quantising ---- */

static bool is_half(fr_dtype dtype) {
    return dtype == FR_FLOAT16 || dtype == FR_BFLOAT16;
}

static void round_to(fr_dtype precision, float *x, size_t count) {
    uint16_t halves[CHUNK];
    for (size_t i = 0; is_half(precision) && i < count; i += CHUNK) {
        fr_convert(halves, precision, x + i, FR_FLOAT32, FR_MIN(CHUNK, count - i));
        fr_convert(x + i, FR_FLOAT32, halves, precision, FR_MIN(CHUNK, count - i));
    }
}

static fr_bounds integer_bounds(fr_dtype dtype) {
    const float size = (float)(1 << fr_dtype_bits(dtype));
    const bool is_signed = fr_dtype_in(dtype, FR_SIGNED | FR_ONLY(FR_INT4) | FR_ONLY(FR_INT2));
    return is_signed ? (fr_bounds){-size / 2, size / 2 - 1} : (fr_bounds){0, size - 1};
}

static void quantize_bytes(const linear_job *job, size_t first, size_t count, fr_scaling scaling) {
    job->kernels->to_bytes((uint8_t *)job->y->data + first, job->y->dtype == FR_INT8,
                           (const float *)job->x->data + first, count, scaling);
}

static void quantize_any(const linear_job *job, size_t first, size_t count, fr_scaling scaling) {
    const fr_dtype dtype = job->y->dtype;
    float wide[CHUNK];
    fr_convert(wide, FR_FLOAT32, element_at(job->x, first), job->x->dtype, count);
    round_to(job->precision, wide, count);
    job->kernels->divide(wide, count, scaling);
    round_to(job->precision, wide, count);
    if (!fr_dtype_in(dtype, SMALL_FLOATS))
        job->kernels->saturate(wide, count, scaling, integer_bounds(dtype));
    for (size_t i = 0; job->has_zero_points && i < count; i++)
        wide[i] += scaling.zero_points[scaling.varies ? i : 0];
    fr_convert_with(element_at(job->y, first), dtype, wide, FR_FLOAT32, count,
                    (fr_narrowing){.saturates = job->saturates});
}

/* Adding the usual zero point of a small float would only lose the sign of a zero. */
static bool shifts_small_floats(const fr_value *zero_point) {
    if (!zero_point || !fr_dtype_in(zero_point->dtype, SMALL_FLOATS))
        return false;
    for (size_t i = 0; i < zero_point->count; i++)
        if (((const uint8_t *)zero_point->data)[i])
            return true;
    return false;
}

static fr_status quantize_run(fr_call *call) {
    const linear_attrs *linear = call->attrs;
    const fr_value *scale = call->inputs[SCALE];
    const fr_dtype precision = linear->precision ? linear->precision : scale->dtype;
    float *scales = fr_read_repeated(call, SCALE, FR_FLOAT32, scale->count);
    if (scales)
        round_to(precision, scales, scale->count);
    const bool is_direct = call->inputs[X]->dtype == FR_FLOAT32 && !is_half(precision) &&
                           fr_dtype_in(call->outputs[0]->dtype, FR_BYTES);
    return run_job(call,
                   &(linear_job){.scales = scales,
                                 .precision = precision,
                                 .saturates = linear->saturates,
                                 .has_zero_points = shifts_small_floats(call->inputs[ZERO_POINT]),
                                 .convert = is_direct ? quantize_bytes : quantize_any});
}

/* ---- Dequantising ---- */

static void dequantize(const linear_job *job, size_t first, size_t count, fr_scaling scaling) {
    const fr_dtype from = job->x->dtype, to = job->y->dtype;
    float room[CHUNK], *wide = to == FR_FLOAT32 ? (float *)job->y->data + first : room;
    if (fr_dtype_in(from, FR_BYTES)) {
        job->kernels->from_bytes(wide, (const uint8_t *)job->x->data + first, from == FR_INT8,
                                 count, scaling);
    } else {
        fr_convert(wide, FR_FLOAT32, element_at(job->x, first), from, count);
        job->kernels->restore(wide, count, scaling);
    }
    if (to != FR_FLOAT32)
        fr_convert(element_at(job->y, first), to, wide, FR_FLOAT32, count);
}

static fr_status dequantize_run(fr_call *call) {
    return run_job(call, &(linear_job){.scales = fr_call_read(call, SCALE, FR_FLOAT32),
                                       .convert = dequantize});
}

#define LINEAR_OP(...)                                                                             \
    {.inputs = {2, 3},                                                                             \
     .outputs = {1, 1},                                                                            \
     .traits = FR_OP_PARTIAL_INPUTS,                                                               \
     .attrs_size = sizeof(linear_attrs),                                                           \
     __VA_ARGS__}
#define QUANTIZE_OP(...)                                                                           \
    LINEAR_OP(.name = "QuantizeLinear", .parse = quantize_parse, .infer = quantize_infer,          \
              .run = quantize_run, __VA_ARGS__)
#define DEQUANTIZE_OP(...)                                                                         \
    LINEAR_OP(.name = "DequantizeLinear", .parse = dequantize_parse, .infer = dequantize_infer,    \
              .run = dequantize_run, __VA_ARGS__)

const fr_op fr_op_quantize_linear = QUANTIZE_OP(.since_opset = 10);
const fr_op fr_op_dequantize_linear = DEQUANTIZE_OP(.since_opset = 10);
const fr_op fr_op_ms_quantize_linear = QUANTIZE_OP(.domain = FR_DOMAIN_MICROSOFT, .since_opset = 1);
const fr_op fr_op_ms_dequantize_linear =
    DEQUANTIZE_OP(.domain = FR_DOMAIN_MICROSOFT, .since_opset = 1);
