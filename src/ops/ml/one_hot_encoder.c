/* OneHotEncoder. */
#include "ops/ml/attributes.h"
#include "ops/ml/lookup.h"
#include "ops/ml/rows.h"
#include "ops/registry.h"

/* Of a string that is quoted in a message. */
#define MOST_QUOTED_BYTES 100

typedef struct encoder_attrs {
    fr_lookup categories;
    size_t category_count;
    bool allows_unknown;
} encoder_attrs;

typedef struct encoder_job {
    const encoder_attrs *encoder;
    const void *x;
    fr_dtype dtype; /* FR_STRING, FR_INT64 or FR_FLOAT64 */
    float *y;
    atomic_bool *saw_unknown;
} encoder_job;

static fr_status encoder_parse(fr_parser *parser, void *attrs) {
    encoder_attrs *encoder = attrs;
    fr_value categories;
    FR_TRY(fr_attr_required_list(
        parser, (fr_list_names){.ints = "cats_int64s", .strings = "cats_strings"}, &categories));
    if (!categories.count)
        return fr_fail(parser->err, FR_INVALID_GRAPH, "needs at least one category");
    encoder->category_count = categories.count;
    encoder->allows_unknown = fr_attr_bool(parser, "zeros", true);
    return fr_lookup_init(&encoder->categories, parser, &categories, FR_LAST_WINS);
}

static fr_status encoder_infer(fr_inference *inference) {
    const encoder_attrs *encoder = inference->attrs;
    const bool takes_strings = encoder->categories.dtype == FR_STRING;
    FR_TRY(fr_expect_dtype(inference, 0, takes_strings ? FR_ONLY(FR_STRING) : FR_FEATURE_TYPES));
    FR_TRY(fr_expect_output_rank(inference, inference->inputs[0]->rank + 1));
    fr_info *y = &inference->outputs[0];
    fr_info_set_like(y, FR_FLOAT32, inference->inputs[0]);
    y->dims[y->rank++] = fr_dim_of((int64_t)encoder->category_count);
    return FR_OK;
}

/* A float is truncated; NaN and what no integer can hold are in no category. */
static uint32_t find_category(const encoder_job *job, size_t index) {
    if (job->dtype != FR_FLOAT64)
        return fr_lookup_find(&job->encoder->categories, job->x, index);
    const double x = ((const double *)job->x)[index];
    if (!(x >= -0x1p63 && x < 0x1p63))
        return FR_NOT_FOUND;
    return fr_lookup_find(&job->encoder->categories, &(int64_t){(int64_t)x}, 0);
}

static void encode_range(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const encoder_job *job = context;
    const size_t width = job->encoder->category_count;
    memset(job->y + begin * width, 0, (end - begin) * width * sizeof(float));
    bool saw_unknown = false;
    for (size_t i = begin; i < end; i++) {
        const uint32_t category = find_category(job, i);
        if (category == FR_NOT_FOUND)
            saw_unknown = true;
        else
            job->y[i * width + category] = 1;
    }
    if (saw_unknown)
        atomic_store(job->saw_unknown, true);
}

static fr_status report_first_unknown(fr_call *call, const encoder_job *job) {
    size_t i = 0;
    while (find_category(job, i) != FR_NOT_FOUND)
        i++;
    fr_error_set(call->err, FR_FAIL, "'zeros' is 0, but element %zu is in no category: ", i);
    if (job->dtype == FR_STRING) {
        const fr_string text = ((const fr_string *)job->x)[i];
        fr_error_append(call->err, "'%.*s'", (int)FR_MIN(text.size, MOST_QUOTED_BYTES),
                        text.size ? text.data : "");
    } else if (job->dtype == FR_INT64) {
        fr_error_append(call->err, "%" PRId64, ((const int64_t *)job->x)[i]);
    } else {
        fr_error_append(call->err, "%g", ((const double *)job->x)[i]);
    }
    return FR_FAIL;
}

static fr_status encoder_run(fr_call *call) {
    const encoder_attrs *encoder = call->attrs;
    const fr_value *x = call->inputs[0];
    const fr_dtype dtype =
        fr_dtype_in(x->dtype, FR_FLOATS) ? FR_FLOAT64 : encoder->categories.dtype;
    atomic_bool saw_unknown = false;
    const encoder_job job = {encoder, fr_call_read(call, 0, dtype), dtype, call->outputs[0]->data,
                             &saw_unknown};
    if (!job.x)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, x->count, FR_LOOKUP_COST + encoder->category_count / 4, encode_range,
                &job);
    return saw_unknown && !encoder->allows_unknown ? report_first_unknown(call, &job) : FR_OK;
}

const fr_op fr_op_one_hot_encoder = {
    .name = "OneHotEncoder",
    .domain = FR_DOMAIN_ML,
    .since_opset = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .attrs_size = sizeof(encoder_attrs),
    .parse = encoder_parse,
    .infer = encoder_infer,
    .run = encoder_run,
};
