/* CDist: the distance from each row of one matrix to each row of another. */
#include "kernels/distance.h"
#include "ops/ml/rows.h"
#include "ops/ml/vectors.h"
#include "ops/registry.h"

/* Rows that share one pass over the points. */
#define BLOCK_ROWS 8

typedef struct cdist_attrs {
    bool takes_root;
    const void *panels; /* of input 1, if that is constant */
} cdist_attrs;

typedef struct cdist_job {
    const fr_distance_kernels *kernels;
    const fr_value *x, *y;
    const void *panels;
    bool takes_root;
} cdist_job;

static fr_status cdist_parse(fr_parser *parser, void *attrs) {
    ((cdist_attrs *)attrs)->takes_root =
        fr_attr_choice(parser, "metric", "sqeuclidean|euclidean", 0) == 1;
    return FR_OK;
}

static fr_status cdist_infer(fr_inference *inference) {
    const fr_info *x = inference->inputs[0], *points = inference->inputs[1];
    FR_TRY(fr_expect_dtype(inference, 0, FR_ONLY(FR_FLOAT32) | FR_ONLY(FR_FLOAT64)));
    FR_TRY(fr_expect_same_dtype(inference, 1, 0));
    FR_TRY(fr_expect_rank(inference, 0, 2, 2));
    FR_TRY(fr_expect_rank(inference, 1, 2, 2));
    if (fr_dim_differ(x->dims[1], points->dims[1]))
        return fr_bad_shape(inference, "the rows of shapes %s and %s differ in length",
                            fr_info_shape_text(x).text, fr_info_shape_text(points).text);
    fr_info_set_like(&inference->outputs[0], x->dtype, x);
    inference->outputs[0].dims[1] = points->dims[0];
    return FR_OK;
}

static const void *make_panels(fr_arena *arena, const fr_value *points) {
    return fr_panels_create(arena, points->data, fr_row_count(points), fr_row_length(points),
                            fr_dtype_size(points->dtype));
}

static fr_status cdist_prepare(fr_preparer *preparer, void *attrs) {
    cdist_attrs *cdist = attrs;
    const fr_value *points = fr_prepare_constant(preparer, 1);
    if (!points || points->rank != 2 || !points->count)
        return FR_OK;
    cdist->panels = make_panels(preparer->arena, points);
    return cdist->panels ? FR_OK : fr_out_of_memory(preparer->err);
}

static void measure_blocks(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const cdist_job *job = context;
    const size_t depth = fr_row_length(job->x), count = fr_row_length(job->y);
    for (size_t first = begin * BLOCK_ROWS; first < end * BLOCK_ROWS; first += BLOCK_ROWS) {
        const size_t rows = FR_MIN(BLOCK_ROWS, fr_row_count(job->x) - first);
        const size_t rooted_count = job->takes_root ? rows * count : 0;
        if (job->x->dtype == FR_FLOAT32) {
            float *y = (float *)job->y->data + first * count;
            job->kernels->squared_f32(y, (const float *)job->x->data + first * depth, rows,
                                      job->panels, count, depth);
            job->kernels->root_f32(y, rooted_count);
        } else {
            double *y = (double *)job->y->data + first * count;
            job->kernels->squared_f64(y, (const double *)job->x->data + first * depth, rows,
                                      job->panels, count, depth);
            job->kernels->root_f64(y, rooted_count);
        }
    }
}

static fr_status cdist_run(fr_call *call) {
    const cdist_attrs *cdist = call->attrs;
    const fr_value *x = call->inputs[0], *points = call->inputs[1], *y = call->outputs[0];
    if (!x->count) {
        memset(y->data, 0, fr_value_bytes(y));
        return FR_OK;
    }
    const cdist_job job = {call->kernels->distance, x, y,
                           cdist->panels ? cdist->panels : make_panels(call->scratch, points),
                           cdist->takes_root};
    if (!job.panels)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, fr_ceil_div(fr_row_count(x), BLOCK_ROWS), points->count, measure_blocks,
                &job);
    return FR_OK;
}

const fr_op fr_op_cdist = {
    .name = "CDist",
    .domain = FR_DOMAIN_MICROSOFT,
    .since_opset = 1,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .attrs_size = sizeof(cdist_attrs),
    .parse = cdist_parse,
    .infer = cdist_infer,
    .prepare = cdist_prepare,
    .run = cdist_run,
};
