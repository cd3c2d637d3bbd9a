/* MatMul and Gemm. */
#include "ops/linalg/gemm.h"
#include "ops/linalg/matrices.h"
#include "ops/registry.h"
#include "providers/dml/windows/lowering.h"

enum { A, B, C, Y, OPERAND_COUNT };

static fr_status describe_gemm(fr_dml_job *job) {
    const fr_gemm_attrs *gemm = job->call.attrs;
    const fr_value *const *inputs = job->call.inputs, *y = job->call.outputs[0];
    fr_dml_operator *op =
        fr_dml_begin(job, (fr_dml_function){FR_DML_GEMM, gemm->alpha, gemm->beta});
    op->a_transform =
        gemm->transposes_a ? FR_DML_MATRIX_TRANSFORM_TRANSPOSE : FR_DML_MATRIX_TRANSFORM_NONE;
    op->b_transform =
        gemm->transposes_b ? FR_DML_MATRIX_TRANSFORM_TRANSPOSE : FR_DML_MATRIX_TRANSFORM_NONE;
    return FR_DML_DISPATCH(job, fr_dml_view_of(inputs[A]), fr_dml_view_of(inputs[B]),
                           fr_dml_view_broadcast(gemm->beta != 0 ? inputs[C] : NULL, y->dims, 2),
                           fr_dml_view_of(y));
}

/* A view like the result, with the axis of rows or columns that a vector leaves out of it. */
static fr_dml_view view_as_matrices(const fr_dml_job *job, const fr_value *tensor) {
    const fr_value *y = job->call.outputs[0];
    fr_dml_view view = fr_dml_view_broadcast(tensor, y->dims, y->rank);
    const bool has_columns = job->call.inputs[B]->rank > 1;
    const int last = y->rank - 1;
    if (job->call.inputs[A]->rank == 1) {
        view.axes.rank -= has_columns;
        const fr_gpu_axes before = view.axes;
        fr_dml_view_append(&view, 1, 0);
        if (has_columns)
            fr_dml_view_append(&view, before.dims[last], before.strides[last]);
    }
    if (!has_columns)
        fr_dml_view_append(&view, 1, 0);
    return view;
}

/* The rows count as an axis of the batch at first. That merges them with the axes before them, if
 * one matrix B serves all those. */
static fr_status describe_matmul(fr_dml_job *job) {
    const fr_matrices shape = fr_matrices_of(job->call.inputs[A], job->call.inputs[B]);
    const int64_t rows = (int64_t)shape.rows, depth = (int64_t)shape.depth,
                  columns = (int64_t)shape.columns;
    fr_dml_view views[OPERAND_COUNT] = {{.tensor = job->call.inputs[A]},
                                        {.tensor = job->call.inputs[B]},
                                        view_as_matrices(job, job->addend),
                                        view_as_matrices(job, job->call.outputs[0])};
    for (int axis = 0; axis < shape.batch.rank; axis++) {
        const int64_t size = (int64_t)shape.batch.dims[axis];
        fr_dml_view_append(&views[A], size, (int64_t)shape.batch.a_strides[axis] * rows * depth);
        fr_dml_view_append(&views[B], size, (int64_t)shape.batch.b_strides[axis] * depth * columns);
    }
    fr_dml_view_append(&views[A], rows, depth);
    fr_dml_view_append(&views[B], rows, 0);
    const int64_t addend_stride = views[C].axes.strides[--views[C].axes.rank];
    views[Y].axes.rank--;
    fr_dml_merge_axes(views, OPERAND_COUNT);

    const int last = views[B].axes.rank - 1;
    if (last < 0 || views[B].axes.strides[last] != 0)
        for (int i = 0; i < OPERAND_COUNT; i++)
            fr_dml_view_append(&views[i], 1, 0);
    views[B].axes.rank--;
    fr_dml_view_append(&views[A], depth, 1);
    fr_dml_view_append(&views[B], depth, columns);
    fr_dml_view_append(&views[B], columns, 1);
    fr_dml_view_append(&views[C], columns, addend_stride);
    fr_dml_view_append(&views[Y], columns, 1);
    fr_dml_begin(job, (fr_dml_function){FR_DML_GEMM, 1, 1});
    return fr_dml_dispatch(job, views, OPERAND_COUNT);
}

const fr_dml_lowering fr_dml_product_lowerings[] = {
    FR_DML_ACTIVATED(fr_op_gemm, describe_gemm, .dtypes = FR_FLOATS, .is_heavy = true),
    FR_DML_ACTIVATED(fr_op_matmul, describe_matmul, .dtypes = FR_FLOATS, .is_heavy = true),
    {.describe = NULL},
};
