/* Gemm: alpha A B + beta C. */
#include "ops/linalg/gemm.h"

#include "ops/copy.h"
#include "ops/linalg/matrices.h"
#include "ops/registry.h"
#include "tensor/convert.h"

fr_status fr_gemm_parse(fr_parser *parser, void *attrs) {
    *(fr_gemm_attrs *)attrs = (fr_gemm_attrs){.transposes_a = fr_attr_bool(parser, "transA", false),
                                              .transposes_b = fr_attr_bool(parser, "transB", false),
                                              .alpha = fr_attr_float(parser, "alpha", 1),
                                              .beta = fr_attr_float(parser, "beta", 1)};
    if (parser->opset < 7)
        fr_attr_ignore(parser, "broadcast");
    return FR_OK;
}

static fr_status gemm_infer(fr_inference *inference) {
    const fr_gemm_attrs *gemm = inference->attrs;
    FR_TRY(fr_expect_dtype(inference, 0, FR_NUMBERS));
    FR_TRY(fr_expect_same_dtype(inference, 1, 0));
    FR_TRY(fr_expect_same_dtype(inference, 2, 0));
    FR_TRY(fr_expect_rank(inference, 0, gemm->transposes_a ? 2 : 1, 2));
    FR_TRY(fr_expect_rank(inference, 1, 2, 2));
    const fr_info *a = inference->inputs[0], *b = inference->inputs[1];
    if (fr_dim_differ(a->dims[gemm->transposes_a ? 0 : a->rank - 1], b->dims[gemm->transposes_b]))
        return fr_bad_shape(inference, "matrices of shapes %s%s and %s%s cannot be multiplied",
                            fr_info_shape_text(a).text, gemm->transposes_a ? " transposed" : "",
                            fr_info_shape_text(b).text, gemm->transposes_b ? " transposed" : "");
    fr_info *y = &inference->outputs[0];
    fr_info_set_tensor(y, a->dtype, 2);
    y->dims[0] = a->rank == 2 ? a->dims[gemm->transposes_a] : fr_dim_of(1);
    y->dims[1] = b->dims[!gemm->transposes_b];
    return fr_expect_broadcastable(inference, 2, y);
}

static fr_status gemm_prepare(fr_preparer *preparer, void *attrs) {
    fr_gemm_attrs *gemm = attrs;
    const fr_value *b = fr_prepare_constant(preparer, 1);
    if (!b || b->rank != 2)
        return FR_OK;
    return fr_pack_constant(preparer, 1, fr_matrices_weights(b, gemm->transposes_b),
                            &gemm->packed_b);
}

static const void *read_a(fr_call *call, const fr_matrices *shape, fr_dtype dtype) {
    const void *a = fr_call_read(call, 0, dtype);
    if (!a || !((const fr_gemm_attrs *)call->attrs)->transposes_a)
        return a;
    void *rows = FR_SCRATCH(call, char, call->inputs[0]->count *fr_dtype_size(dtype));
    if (rows)
        fr_copy_strided(call->kernels, call->pool, rows, (ptrdiff_t[]){(ptrdiff_t)shape->depth, 1},
                        a, (ptrdiff_t[]){1, (ptrdiff_t)shape->rows},
                        (size_t[]){shape->rows, shape->depth}, 2, fr_dtype_size(dtype));
    return rows;
}

typedef struct blend_job {
    fr_dtype dtype;
    void *y;
    const void *c;
    size_t columns, c_row_stride, c_column_stride;
    float alpha, beta;
} blend_job;

/* Exact unless a factor calls for rounding. */
static int64_t blend_integers(const blend_job *job, int64_t y, int64_t c) {
    if (job->alpha == 1 && job->beta == 1)
        return (int64_t)((uint64_t)y + (uint64_t)c);
    const double blended = job->alpha * (double)y + job->beta * (double)c;
    fr_convert(&y, FR_INT64, &blended, FR_FLOAT64, 1);
    return y;
}

static void blend_rows(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const blend_job *job = context;
    for (size_t row = begin; row < end; row++) {
        for (size_t i = row * job->columns, j = row * job->c_row_stride;
             i < (row + 1) * job->columns; i++, j += job->c_column_stride) {
            if (job->dtype == FR_FLOAT32) {
                float *y = job->y;
                y[i] = job->alpha * y[i] + job->beta * ((const float *)job->c)[j];
            } else if (job->dtype == FR_FLOAT64) {
                double *y = job->y;
                y[i] = job->alpha * y[i] + job->beta * ((const double *)job->c)[j];
            } else {
                int64_t *y = job->y;
                y[i] = blend_integers(job, y[i], ((const int64_t *)job->c)[j]);
            }
        }
    }
}

static fr_status gemm_run(fr_call *call) {
    static const union {
        float f32;
        double f64;
        int64_t i64;
    } zero = {.i64 = 0};
    const fr_gemm_attrs *gemm = call->attrs;
    const fr_value *c = gemm->beta != 0 ? call->inputs[2] : NULL, *y = call->outputs[0];
    const fr_matrices shape = {(size_t)y->dims[0],
                               (size_t)call->inputs[1]->dims[gemm->transposes_b],
                               (size_t)y->dims[1], .batch = {.count = 1, .b_count = 1}};
    const size_t c_columns = c && c->rank ? (size_t)c->dims[c->rank - 1] : 1;
    const fr_dtype dtype = fr_matrices_dtype(y->dtype);
    const blend_job job = {.dtype = dtype,
                           .y = fr_call_write(call, 0, dtype),
                           .c = c ? fr_call_read(call, 2, dtype) : &zero,
                           .columns = shape.columns,
                           .c_row_stride = c && c->count > c_columns ? c_columns : 0,
                           .c_column_stride = c_columns > 1,
                           .alpha = gemm->alpha,
                           .beta = c ? gemm->beta : 1};
    if (!job.c)
        return fr_out_of_memory(call->err);
    const bool c_is_bias = c && dtype == FR_FLOAT32 && job.alpha == 1 && job.beta == 1 &&
                           c->count == shape.columns && c_columns == shape.columns;
    FR_TRY(fr_matrices_multiply(call, &shape, read_a(call, &shape, dtype), gemm->transposes_b,
                                gemm->packed_b, c_is_bias ? job.c : NULL, job.y));
    if ((c && !c_is_bias) || job.alpha != 1)
        fr_parallel(call->pool, shape.rows, 2 * shape.columns, blend_rows, &job);
    return FR_OK;
}

static double gemm_count_operations(const fr_call *call) {
    return 2 * (double)call->outputs[0]->dims[0] * (double)call->inputs[1]->count;
}

const fr_op fr_op_gemm = {
    .name = "Gemm",
    .since_opset = 1,
    .inputs = {2, 3},
    .outputs = {1, 1},
    .attrs_size = sizeof(fr_gemm_attrs),
    .parse = fr_gemm_parse,
    .infer = gemm_infer,
    .prepare = gemm_prepare,
    .run = gemm_run,
    .count_operations = gemm_count_operations,
};
