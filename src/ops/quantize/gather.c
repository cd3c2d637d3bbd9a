/* onnxruntime's GatherBlockQuantized: Gather on a table that is quantised in blocks, of which only
 * the chosen slices are dequantised. Bytes may hold several elements of the last axis. */
#include "ops/movement/indexing.h"
#include "ops/quantize/narrow_product.h"
#include "ops/quantize/parameters.h"
#include "ops/registry.h"
#include "tensor/convert.h"

enum { DATA, INDICES, SCALES, ZERO_POINTS, INPUT_COUNT };

#define INTEGER_TABLES (FR_ONLY(FR_UINT8) | FR_ONLY(FR_INT4) | FR_ONLY(FR_UINT4))

/* Elements that are widened together, on the stack. */
#define CHUNK ((size_t)512)

typedef struct gather_attrs {
    int64_t gather_axis, quantize_axis;
    int64_t block_size; /* 0 for the whole axis */
    int bits;
} gather_attrs;

static fr_status gather_parse(fr_parser *parser, void *attrs) {
    gather_attrs *own = attrs;
    own->gather_axis = fr_attr_int(parser, "gather_axis", 0);
    own->quantize_axis = fr_attr_int(parser, "quantize_axis", 1);
    own->block_size = fr_attr_int_in(parser, "block_size", 128, 0, INT32_MAX);
    return fr_parse_bits(parser, &own->bits);
}

static int elements_per_item(const gather_attrs *own, fr_dtype dtype) {
    return dtype == FR_UINT8 ? 8 / own->bits : 1;
}

static fr_dim ceil_div(fr_symbols *symbols, fr_dim size, int64_t divisor) {
    return fr_dim_div(symbols, fr_dim_add(symbols, size, fr_dim_of(divisor - 1)),
                      fr_dim_of(divisor));
}

/* A size of 1 serves a whole axis, other than `fixed_axis`; -1 there allows none. */
static fr_status expect_like(fr_inference *inference, int input, const fr_info *expected,
                             int fixed_axis) {
    const fr_info *info = inference->inputs[input];
    bool fits = info->rank == expected->rank;
    for (int axis = 0; fits && axis < info->rank; axis++)
        fits = !fr_dim_differ(info->dims[axis], expected->dims[axis]) ||
               (fixed_axis >= 0 && axis != fixed_axis && fr_dim_is(info->dims[axis], 1));
    if (fits)
        return FR_OK;
    return fr_bad_shape(inference, "%s must have shape %s, but have %s",
                        input == SCALES ? "scales" : "zero_points",
                        fr_info_shape_text(expected).text, fr_info_shape_text(info).text);
}

static fr_status check_parameters(fr_inference *inference, const fr_info *table, int axis) {
    const gather_attrs *own = inference->attrs;
    fr_info expected = *table;
    expected.dims[axis] = own->block_size
                              ? ceil_div(inference->symbols, table->dims[axis], own->block_size)
                              : fr_dim_of(1);
    FR_TRY(expect_like(inference, SCALES, &expected, axis));
    if (!inference->inputs[ZERO_POINTS])
        return FR_OK;
    expected = *inference->inputs[SCALES];
    expected.dims[table->rank - 1] = ceil_div(inference->symbols, expected.dims[table->rank - 1],
                                              elements_per_item(own, table->dtype));
    return expect_like(inference, ZERO_POINTS, &expected, -1);
}

static fr_status gather_infer(fr_inference *inference) {
    const gather_attrs *own = inference->attrs;
    const fr_info *indices = inference->inputs[INDICES];
    FR_TRY(fr_expect_dtype(inference, DATA, INTEGER_TABLES | FR_FLOAT8S | FR_ONLY(FR_FLOAT4_E2M1)));
    FR_TRY(fr_expect_dtype(inference, INDICES, FR_INDICES));
    FR_TRY(fr_expect_dtype(inference, SCALES, FR_SCALE_TYPES));
    FR_TRY(fr_expect_dtype(inference, ZERO_POINTS, INTEGER_TABLES));
    FR_TRY(fr_expect_same_dtype(inference, ZERO_POINTS, DATA));
    fr_info table = *inference->inputs[DATA], *y = &inference->outputs[0];
    int axis, quantize_axis;
    FR_TRY(fr_resolve_axis(own->gather_axis, table.rank, &axis, inference->err));
    FR_TRY(fr_resolve_axis(own->quantize_axis, table.rank, &quantize_axis, inference->err));
    const int last = table.rank - 1, per_item = elements_per_item(own, table.dtype);
    if (per_item > 1 && axis == last)
        return fr_bad_shape(inference, "cannot gather along the axis that is packed into bytes");
    table.dims[last] = fr_dim_mul(inference->symbols, table.dims[last], fr_dim_of(per_item));
    FR_TRY(check_parameters(inference, &table, quantize_axis));

    FR_TRY(fr_expect_output_rank(inference, last + indices->rank));
    fr_info_set_tensor(y, inference->inputs[SCALES]->dtype, last + indices->rank);
    for (int i = 0; i < y->rank; i++)
        y->dims[i] = i < axis                   ? table.dims[i]
                     : i < axis + indices->rank ? indices->dims[i - axis]
                                                : table.dims[i - indices->rank + 1];
    return FR_OK;
}

typedef struct gather_job {
    const fr_call *call;
    const int64_t *positions;
    size_t dims[FR_MAX_RANK]; /* of the table, in elements */
    size_t axis_size, slice_count, block_size;
    int quantize_axis, bits; /* `bits` is 0 unless the table is of bytes */
} gather_job;

static void read_elements(const gather_job *job, const fr_value *table, size_t first, size_t count,
                          float *wide) {
    const uint8_t *bytes = table->data;
    if (!job->bits || job->bits == 8) {
        fr_convert(wide, FR_FLOAT32, bytes + first, table->dtype, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        wide[i] = (float)(job->bits == 4 ? fr_packed_integer(bytes, first + i, 4)
                                         : fr_packed_integer(bytes, first + i, 2));
}

/* The index of an element's scale, and the `count` of elements from it on that share that. */
static size_t find_scale(const gather_job *job, size_t element, size_t *count) {
    const fr_value *scales = job->call->inputs[SCALES];
    size_t index = 0, stride = 1;
    for (int axis = scales->rank - 1; axis >= 0; axis--) {
        const size_t size = job->dims[axis], place = element % size;
        const size_t shared = axis == job->quantize_axis ? job->block_size
                              : scales->dims[axis] == 1  ? size
                                                         : 1;
        if (axis == scales->rank - 1)
            *count = FR_MIN(shared - place % shared, size - place);
        index += place / shared * stride;
        stride *= (size_t)scales->dims[axis];
        element /= size;
    }
    return index;
}

static float zero_point_at(const gather_job *job, size_t index) {
    const fr_value *scales = job->call->inputs[SCALES], *points = job->call->inputs[ZERO_POINTS];
    if (!points)
        return job->bits ? (float)(1 << (job->bits - 1)) : 0;
    FR_ASSUME(scales->rank > 0);
    /* Each row of packed zero points starts at a whole byte. */
    const size_t length = (size_t)scales->dims[scales->rank - 1];
    const size_t stride = fr_round_up(length, job->bits ? (size_t)(8 / job->bits) : 1);
    float zero_point;
    read_elements(job, points, index / length * stride + index % length, 1, &zero_point);
    return zero_point;
}

static void dequantize_chunk(const gather_job *job, size_t first, size_t count, size_t target) {
    const fr_value *scales = job->call->inputs[SCALES], *y = job->call->outputs[0];
    const size_t size = fr_dtype_size(y->dtype);
    float wide[CHUNK], scale;
    read_elements(job, job->call->inputs[DATA], first, count, wide);
    for (size_t done = 0, run = 1; done < count; done += run) {
        const size_t index = find_scale(job, first + done, &run);
        const float zero_point = zero_point_at(job, index);
        fr_convert(&scale, FR_FLOAT32, (const char *)scales->data + index * size, y->dtype, 1);
        job->call->kernels->quantize->restore(wide + done, FR_MIN(run, count - done),
                                              (fr_scaling){&scale, &zero_point, false});
    }
    fr_convert((char *)y->data + target * size, y->dtype, wide, FR_FLOAT32, count);
}

static void gather_slices(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const gather_job *job = context;
    const size_t index_count = job->call->inputs[INDICES]->count, length = job->slice_count;
    for (size_t slice = begin; slice < end; slice++) {
        const size_t source =
            slice / index_count * job->axis_size + (size_t)job->positions[slice % index_count];
        for (size_t i = 0; i < length; i += CHUNK)
            dequantize_chunk(job, source * length + i, FR_MIN(CHUNK, length - i),
                             slice * length + i);
    }
}

static fr_status gather_run(fr_call *call) {
    const gather_attrs *own = call->attrs;
    const fr_value *data = call->inputs[DATA];
    const int axis = fr_axis(own->gather_axis, data->rank);
    const size_t per_item = (size_t)elements_per_item(own, data->dtype);
    gather_job job = {.call = call,
                      .axis_size = (size_t)data->dims[axis],
                      .slice_count = fr_value_span(data, axis + 1, data->rank) * per_item,
                      .block_size = own->block_size ? (size_t)own->block_size : SIZE_MAX,
                      .quantize_axis = fr_axis(own->quantize_axis, data->rank),
                      .bits = data->dtype == FR_UINT8 ? own->bits : 0};
    for (int i = 0; i < data->rank; i++)
        job.dims[i] = (size_t)data->dims[i] * (i == data->rank - 1 ? per_item : 1);
    FR_TRY(fr_read_positions(call, axis, &job.positions));
    fr_parallel(call->pool, call->outputs[0]->count / job.slice_count, 2 * job.slice_count + 50,
                gather_slices, &job);
    return FR_OK;
}

const fr_op fr_op_gather_block_quantized = {
    .name = "GatherBlockQuantized",
    .domain = FR_DOMAIN_MICROSOFT,
    .since_opset = 1,
    .inputs = {3, INPUT_COUNT},
    .outputs = {1, 1},
    .attrs_size = sizeof(gather_attrs),
    .parse = gather_parse,
    .infer = gather_infer,
    .run = gather_run,
};
