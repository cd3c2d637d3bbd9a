/* Scaler, Imputer, Binarizer and Normalizer: arithmetic on each row of features. */
#include "ops/ml/attributes.h"
#include "ops/ml/rows.h"
#include "ops/registry.h"

typedef struct rows_job {
    const void *attrs;
    const void *x;
    void *y;
    fr_dtype dtype; /* of x, as it was read */
    size_t length;
} rows_job;

/* Runs a task over the rows. */
static fr_status run_rows(fr_call *call, fr_dtype x_dtype, fr_dtype y_dtype, fr_task task) {
    const rows_job job = {call->attrs, fr_call_read(call, 0, x_dtype),
                          fr_call_write(call, 0, y_dtype), x_dtype, fr_row_length(call->inputs[0])};
    if (!job.x || !job.y)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, fr_row_count(call->inputs[0]), 2 * job.length + 4, task, &job);
    return FR_OK;
}

static fr_status infer_like_input(fr_inference *inference, fr_dtypes allowed, fr_dtype dtype) {
    fr_info_set_like(&inference->outputs[0], dtype, inference->inputs[0]);
    return fr_expect_dtype(inference, 0, allowed);
}

/* ---- Scaler ---- */

/* Each has one element, or one for each feature. */
typedef struct scaler_attrs {
    fr_floats offsets, scales;
} scaler_attrs;

static fr_floats floats_or(fr_parser *parser, const char *name, const float *fallback) {
    const fr_floats floats = fr_attr_floats(parser, name);
    return floats.count ? floats : (fr_floats){fallback, 1};
}

static fr_status scaler_parse(fr_parser *parser, void *attrs) {
    static const float zero = 0, one = 1;
    *(scaler_attrs *)attrs =
        (scaler_attrs){floats_or(parser, "offset", &zero), floats_or(parser, "scale", &one)};
    return FR_OK;
}

static fr_status expect_per_feature(fr_inference *inference, const char *name, size_t count) {
    const fr_info *x = inference->inputs[0];
    const fr_dim features = x->rank ? x->dims[x->rank - 1] : fr_dim_of(1);
    if (count == 1 || !fr_dim_differ(features, fr_dim_of((int64_t)count)))
        return FR_OK;
    return fr_fail(inference->err, FR_INVALID_ARGUMENT,
                   "attribute '%s' is for %zu features, but the input's shape is %s", name, count,
                   fr_info_shape_text(x).text);
}

static fr_status scaler_infer(fr_inference *inference) {
    const scaler_attrs *scaler = inference->attrs;
    FR_TRY(expect_per_feature(inference, "offset", scaler->offsets.count));
    FR_TRY(expect_per_feature(inference, "scale", scaler->scales.count));
    return infer_like_input(inference, FR_FEATURE_TYPES, FR_FLOAT32);
}

/* Floats round after each step, as in scikit-learn: a tree that follows may split on the last bit.
 */
static void scale_rows(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const rows_job job = *(const rows_job *)context;
    const scaler_attrs scaler = *(const scaler_attrs *)job.attrs;
    const size_t offset_step = scaler.offsets.count > 1, scale_step = scaler.scales.count > 1;
    for (size_t i = begin * job.length; i < end * job.length;) {
        const float *offset = scaler.offsets.items, *scale = scaler.scales.items;
        for (const size_t row_end = i + job.length; i < row_end; i++) {
            ((float *)job.y)[i] = job.dtype == FR_FLOAT32
                                      ? (((const float *)job.x)[i] - *offset) * *scale
                                      : (float)((((const double *)job.x)[i] - *offset) * *scale);
            offset += offset_step;
            scale += scale_step;
        }
    }
}

static fr_status scaler_run(fr_call *call) {
    return run_rows(call, fr_real_dtype(call->inputs[0]->dtype), FR_FLOAT32, scale_rows);
}

/* ---- Imputer ---- */

typedef struct imputer_attrs {
    fr_value fills; /* as in ONNX Runtime, the first serves all unless each feature has one */
    float missing_float;
    int64_t missing_int;
} imputer_attrs;

static fr_status imputer_parse(fr_parser *parser, void *attrs) {
    imputer_attrs *imputer = attrs;
    imputer->missing_float = fr_attr_float(parser, "replaced_value_float", 0);
    imputer->missing_int = fr_attr_int(parser, "replaced_value_int64", 0);
    const fr_list_names names = {.ints = "imputed_value_int64s", .floats = "imputed_value_floats"};
    FR_TRY(fr_attr_required_list(parser, names, &imputer->fills));
    return imputer->fills.count
               ? FR_OK
               : fr_fail(parser->err, FR_INVALID_GRAPH, "needs at least one imputed value");
}

static fr_status imputer_infer(fr_inference *inference) {
    const imputer_attrs *imputer = inference->attrs;
    const fr_dtypes family = imputer->fills.dtype == FR_INT64 ? FR_INTEGERS : FR_FLOATS;
    return infer_like_input(inference, FR_FEATURE_TYPES & family, inference->inputs[0]->dtype);
}

FR_INLINE bool is_missing(const rows_job *job, fr_dtype dtype, const imputer_attrs *imputer,
                          size_t index) {
    if (dtype == FR_INT64)
        return ((const int64_t *)job->x)[index] == imputer->missing_int;
    const double x = fr_real_get(job->x, dtype, index);
    return isnan(imputer->missing_float) ? isnan(x) : x == imputer->missing_float;
}

/* Most elements are present, so all are copied first. */
FR_INLINE void impute_as(rows_job job, fr_dtype dtype, size_t begin, size_t end) {
    const imputer_attrs imputer = *(const imputer_attrs *)job.attrs;
    const size_t fill_step = imputer.fills.count == job.length;
    const size_t row_bytes = job.length * fr_dtype_size(dtype);
    memmove((char *)job.y + begin * row_bytes, (const char *)job.x + begin * row_bytes,
            (end - begin) * row_bytes);
    for (size_t start = begin * job.length; start < end * job.length; start += job.length) {
        for (size_t i = start; i < start + job.length; i++) {
            if (!is_missing(&job, dtype, &imputer, i))
                continue;
            const size_t fill = (i - start) * fill_step;
            if (dtype == FR_INT64)
                ((int64_t *)job.y)[i] = ((const int64_t *)imputer.fills.data)[fill];
            else
                fr_real_set(job.y, dtype, i, ((const float *)imputer.fills.data)[fill]);
        }
    }
}

static void impute_rows(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const rows_job *job = context;
    if (job->dtype == FR_FLOAT32)
        impute_as(*job, FR_FLOAT32, begin, end);
    else
        impute_as(*job, job->dtype, begin, end);
}

static fr_status imputer_run(fr_call *call) {
    const fr_dtype given = call->inputs[0]->dtype, dtype = given == FR_INT32 ? FR_INT64 : given;
    return run_rows(call, dtype, dtype, impute_rows);
}

/* ---- Binarizer ---- */

static fr_status binarizer_parse(fr_parser *parser, void *attrs) {
    *(float *)attrs = fr_attr_float(parser, "threshold", 0);
    return FR_OK;
}

static fr_status binarizer_infer(fr_inference *inference) {
    return infer_like_input(inference, FR_FEATURE_TYPES, inference->inputs[0]->dtype);
}

static void binarize_rows(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    static const float outcomes[] = {0, 1}; /* a branch here would be hard to predict */
    const rows_job job = *(const rows_job *)context;
    const double threshold = *(const float *)job.attrs;
    for (size_t i = begin * job.length; i < end * job.length; i++)
        ((float *)job.y)[i] = outcomes[fr_real_get(job.x, job.dtype, i) > threshold];
}

static fr_status binarizer_run(fr_call *call) {
    return run_rows(call, fr_real_dtype(call->inputs[0]->dtype), FR_FLOAT32, binarize_rows);
}

/* ---- Normalizer ---- */

typedef enum norm_kind { NORM_MAX, NORM_L1, NORM_L2 } norm_kind;

static fr_status normalizer_parse(fr_parser *parser, void *attrs) {
    *(norm_kind *)attrs = (norm_kind)fr_attr_choice(parser, "norm", "MAX|L1|L2", NORM_MAX);
    return FR_OK;
}

static fr_status normalizer_infer(fr_inference *inference) {
    FR_TRY(fr_expect_rank(inference, 0, 1, 2));
    return infer_like_input(inference, FR_FEATURE_TYPES, FR_FLOAT32);
}

/* MAX is the largest element, not the largest magnitude. */
FR_INLINE double measure_row(const rows_job *job, norm_kind kind, size_t start) {
    double norm = kind == NORM_MAX ? -INFINITY : 0;
    for (size_t i = start; i < start + job->length; i++) {
        const double x = fr_real_get(job->x, job->dtype, i);
        norm = kind == NORM_MAX ? FR_MAX(x, norm) : norm + (kind == NORM_L1 ? fabs(x) : x * x);
    }
    return kind == NORM_L2 ? sqrt(norm) : norm;
}

static void normalize_rows(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const rows_job job = *(const rows_job *)context;
    const norm_kind kind = *(const norm_kind *)job.attrs;
    for (size_t start = begin * job.length; start < end * job.length; start += job.length) {
        const double norm = measure_row(&job, kind, start), scale = norm == 0 ? 1 : 1 / norm;
        for (size_t i = start; i < start + job.length; i++)
            ((float *)job.y)[i] = (float)(fr_real_get(job.x, job.dtype, i) * scale);
    }
}

static fr_status normalizer_run(fr_call *call) {
    return run_rows(call, fr_real_dtype(call->inputs[0]->dtype), FR_FLOAT32, normalize_rows);
}

#define ROWS_OP(op_name, attrs_type, parse_function, infer_function, run_function)                 \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .domain = FR_DOMAIN_ML,                                                                    \
        .since_opset = 1,                                                                          \
        .inputs = {1, 1},                                                                          \
        .outputs = {1, 1},                                                                         \
        .traits = FR_OP_IN_PLACE,                                                                  \
        .attrs_size = sizeof(attrs_type),                                                          \
        .parse = (parse_function),                                                                 \
        .infer = (infer_function),                                                                 \
        .run = (run_function),                                                                     \
    }

const fr_op fr_op_scaler = ROWS_OP("Scaler", scaler_attrs, scaler_parse, scaler_infer, scaler_run);
const fr_op fr_op_imputer =
    ROWS_OP("Imputer", imputer_attrs, imputer_parse, imputer_infer, imputer_run);
const fr_op fr_op_binarizer =
    ROWS_OP("Binarizer", float, binarizer_parse, binarizer_infer, binarizer_run);
const fr_op fr_op_normalizer =
    ROWS_OP("Normalizer", norm_kind, normalizer_parse, normalizer_infer, normalizer_run);
