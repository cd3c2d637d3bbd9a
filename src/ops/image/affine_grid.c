/* AffineGrid. */
#include "ops/registry.h"
#include "tensor/real.h"

typedef struct affine_job {
    const double *theta;
    void *grid;
    const int64_t *dims; /* the spatial ones */
    size_t rank;
    bool aligns_corners, is_double;
} affine_job;

static fr_status affine_grid_parse(fr_parser *parser, void *attrs) {
    *(bool *)attrs = fr_attr_bool(parser, "align_corners", false);
    return FR_OK;
}

static fr_status affine_grid_infer(fr_inference *inference) {
    const fr_info *theta = inference->inputs[0], *size = inference->inputs[1];
    FR_TRY(fr_expect_dtype(inference, 0, FR_FLOATS));
    FR_TRY(fr_expect_dtype(inference, 1, FR_ONLY(FR_INT64)));
    FR_TRY(fr_expect_rank(inference, 0, 3, 3));
    const int64_t count = fr_info_count(size);
    fr_info *grid = &inference->outputs[0];
    if (count < 0) {
        fr_info_set_tensor(grid, theta->dtype, FR_UNKNOWN_RANK);
        return FR_OK;
    }
    if (count != 4 && count != 5)
        return fr_bad_shape(inference, "size must have 4 or 5 elements, but has %" PRId64, count);
    const int rank = (int)count - 2;
    if (fr_dim_differ(theta->dims[0], fr_info_element(size, 0)) ||
        fr_dim_differ(theta->dims[1], fr_dim_of(rank)) ||
        fr_dim_differ(theta->dims[2], fr_dim_of(rank + 1)))
        return fr_bad_shape(inference, "theta must have shape [size[0],%d,%d], but has %s", rank,
                            rank + 1, fr_info_shape_text(theta).text);
    fr_info_set_tensor(grid, theta->dtype, rank + 2);
    grid->dims[0] = theta->dims[0];
    for (int axis = 0; axis < rank; axis++)
        grid->dims[axis + 1] = fr_info_element(size, (size_t)axis + 2);
    grid->dims[rank + 1] = fr_dim_of(rank);
    return FR_OK;
}

/* The distance between pixels, where the axis runs from -1 to 1. */
static double pitch(const affine_job *job, size_t length) {
    return length > job->aligns_corners ? 2 / (double)(length - job->aligns_corners) : 0;
}

static double normalise(const affine_job *job, size_t position, size_t length) {
    return ((double)position + (job->aligns_corners ? 0 : 0.5)) * pitch(job, length) - 1;
}

FR_INLINE void fill_line(void *line, bool is_double, size_t rank, size_t width, const double *first,
                         const double *step) {
    for (size_t point = 0; point < width; point++) {
        const double x = (double)(int64_t)point;
        for (size_t i = 0; i < rank; i++)
            fr_real_set(line, is_double, point * rank + i, first[i] + x * step[i]);
    }
}

static void fill_rows(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const affine_job *job = context;
    const size_t rank = job->rank, width = (size_t)job->dims[rank - 1];
    for (size_t row = begin; row < end; row++) {
        double start[3] = {normalise(job, 0, width)}, first[3] = {0}, step[3] = {0};
        size_t image = row;
        for (size_t i = 1; i < rank; i++) {
            const size_t length = (size_t)job->dims[rank - 1 - i];
            start[i] = normalise(job, image % length, length);
            image /= length;
        }
        for (size_t i = 0; i < rank; i++) {
            const double *theta = job->theta + (image * rank + i) * (rank + 1);
            step[i] = theta[0] * pitch(job, width);
            first[i] = theta[rank];
            for (size_t j = 0; j < rank; j++)
                first[i] += theta[j] * start[j];
        }
        void *line = (char *)job->grid + row * width * rank * fr_real_size(job->is_double);
        if (rank == 2 && !job->is_double)
            fill_line(line, false, 2, width, first, step);
        else
            fill_line(line, job->is_double, rank, width, first, step);
    }
}

static fr_status affine_grid_run(fr_call *call) {
    const fr_value *grid = call->outputs[0];
    const affine_job job = {.theta = fr_call_read(call, 0, FR_FLOAT64),
                            .grid = fr_call_write(call, 0, fr_dtype_widened(grid->dtype)),
                            .dims = grid->dims + 1,
                            .rank = (size_t)grid->rank - 2,
                            .aligns_corners = *(const bool *)call->attrs,
                            .is_double = grid->dtype == FR_FLOAT64};
    if (!job.theta || !job.grid)
        return fr_out_of_memory(call->err);
    const size_t rows = fr_value_span(grid, 0, grid->rank - 2);
    fr_parallel(call->pool, rows, grid->count / rows * 2 + 100, fill_rows, &job);
    return FR_OK;
}

const fr_op fr_op_affine_grid = {.name = "AffineGrid",
                                 .since_opset = 20,
                                 .inputs = {2, 2},
                                 .outputs = {1, 1},
                                 .shape_inputs = FR_INPUT(1),
                                 .attrs_size = sizeof(bool),
                                 .parse = affine_grid_parse,
                                 .infer = affine_grid_infer,
                                 .run = affine_grid_run};
