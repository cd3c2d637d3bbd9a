/* Gather, GatherElements, GatherND and ReverseSequence. */
#include "ops/movement/indexing.h"
#include "ops/registry.h"

static fr_status gather_parse(fr_parser *parser, void *attrs) {
    *(int64_t *)attrs = fr_attr_int(parser, "axis", 0);
    return FR_OK;
}

static fr_status gather_infer(fr_inference *inference) {
    const fr_info *x = inference->inputs[0], *indices = inference->inputs[1];
    fr_info *y = &inference->outputs[0];
    int axis;
    FR_TRY(fr_expect_dtype(inference, 1, FR_INDICES));
    FR_TRY(fr_resolve_axis(*(const int64_t *)inference->attrs, x->rank, &axis, inference->err));
    FR_TRY(fr_expect_output_rank(inference, x->rank - 1 + indices->rank));
    fr_info_set_like(y, x->dtype, x);
    y->rank = axis;
    for (int i = 0; i < indices->rank; i++)
        y->dims[y->rank++] = indices->dims[i];
    for (int i = axis + 1; i < x->rank; i++)
        y->dims[y->rank++] = x->dims[i];
    return FR_OK;
}

static fr_status gather_run(fr_call *call) {
    const fr_value *x = call->inputs[0];
    const int axis = fr_axis(*(const int64_t *)call->attrs, x->rank);
    const int64_t *positions;
    FR_TRY(fr_read_positions(call, axis, &positions));
    fr_gather_slices(call, positions, call->inputs[1]->count, (size_t)x->dims[axis],
                     fr_value_span(x, axis + 1, x->rank));
    return FR_OK;
}

const fr_op fr_op_gather = {
    .name = "Gather",
    .since_opset = 1,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .traits = FR_OP_MOVES_FIRST,
    .attrs_size = sizeof(int64_t),
    .parse = gather_parse,
    .infer = gather_infer,
    .run = gather_run,
};

static fr_status elements_infer(fr_inference *inference) {
    FR_TRY(fr_infer_element_indices(inference, *(const int64_t *)inference->attrs));
    fr_info_set_like(&inference->outputs[0], inference->inputs[0]->dtype, inference->inputs[1]);
    return FR_OK;
}

typedef struct elements_job {
    const fr_value *x, *y;
    fr_element_walk *walk;
} elements_job;

static void elements_task(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const elements_job *job = context;
    fr_element_walk_gather(job->walk, begin, end, job->y->data, job->x->data,
                           fr_dtype_size(job->x->dtype));
}

static fr_status elements_run(fr_call *call) {
    fr_element_walk walk;
    FR_TRY(fr_element_walk_init(&walk, call, *(const int64_t *)call->attrs));
    const elements_job job = {call->inputs[0], call->outputs[0], &walk};
    fr_parallel(call->pool, job.y->count, 3, elements_task, &job);
    return fr_element_walk_finish(&walk, call);
}

const fr_op fr_op_gather_elements = {
    .name = "GatherElements",
    .since_opset = 11,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .traits = FR_OP_MOVES_FIRST,
    .attrs_size = sizeof(int64_t),
    .parse = gather_parse,
    .infer = elements_infer,
    .run = elements_run,
};

static fr_status tuples_parse(fr_parser *parser, void *attrs) {
    *(int64_t *)attrs = fr_attr_int_in(parser, "batch_dims", 0, 0, FR_MAX_RANK - 1);
    return FR_OK;
}

static fr_status tuples_infer(fr_inference *inference) {
    return fr_infer_tuple_slices(inference, *(const int64_t *)inference->attrs,
                                 &inference->outputs[0]);
}

static fr_status tuples_run(fr_call *call) {
    const fr_value *x = call->inputs[0], *tuples = call->inputs[1];
    const int batch_rank = (int)*(const int64_t *)call->attrs;
    const int end_axis = batch_rank + (int)tuples->dims[tuples->rank - 1];
    const int64_t *positions;
    FR_TRY(fr_read_tuple_positions(call, batch_rank, &positions));
    fr_gather_slices(call, positions, fr_value_span(tuples, 0, tuples->rank - 1),
                     fr_value_span(x, 0, end_axis), fr_value_span(x, end_axis, x->rank));
    return FR_OK;
}

const fr_op fr_op_gather_nd = {
    .name = "GatherND",
    .since_opset = 11,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .traits = FR_OP_MOVES_FIRST,
    .attrs_size = sizeof(int64_t),
    .parse = tuples_parse,
    .infer = tuples_infer,
    .run = tuples_run,
};

typedef struct reverse_attrs {
    int batch_axis, time_axis;
} reverse_attrs;

static fr_status reverse_parse(fr_parser *parser, void *attrs) {
    reverse_attrs *reverse = attrs;
    reverse->batch_axis = (int)fr_attr_int_in(parser, "batch_axis", 1, 0, 1);
    reverse->time_axis = (int)fr_attr_int_in(parser, "time_axis", 0, 0, 1);
    if (parser->status != FR_OK || reverse->batch_axis != reverse->time_axis)
        return parser->status;
    return fr_fail(parser->err, FR_INVALID_GRAPH, "batch_axis and time_axis are both %d",
                   reverse->time_axis);
}

static fr_status reverse_infer(fr_inference *inference) {
    const reverse_attrs *reverse = inference->attrs;
    const fr_info *x = inference->inputs[0];
    FR_TRY(fr_expect_rank(inference, 0, 2, FR_MAX_RANK));
    FR_TRY(fr_expect_index_vector(inference, 1, x->dims[reverse->batch_axis]));
    fr_info_set_like(&inference->outputs[0], x->dtype, x);
    return FR_OK;
}

static fr_status reverse_run(fr_call *call) {
    const reverse_attrs *reverse = call->attrs;
    const fr_value *x = call->inputs[0];
    const size_t count = fr_value_span(x, 0, 2);
    int64_t *positions = FR_SCRATCH(call, int64_t, count);
    if (!positions)
        return fr_out_of_memory(call->err);
    const int64_t strides[2] = {x->dims[1], 1}, step_count = x->dims[reverse->time_axis];
    const int64_t time_stride = strides[reverse->time_axis];
    for (int64_t batch = 0; batch < x->dims[reverse->batch_axis]; batch++) {
        const int64_t length = fr_value_int(call->inputs[1], (size_t)batch);
        if (length < 0 || length > step_count)
            return fr_bad_data(call, "sequence length %" PRId64 " is outside [0, %" PRId64 "]",
                               length, step_count);
        const int64_t first = batch * strides[reverse->batch_axis];
        for (int64_t t = 0; t < step_count; t++)
            positions[first + t * time_stride] =
                first + (t < length ? length - 1 - t : t) * time_stride;
    }
    fr_gather_slices(call, positions, count, count, fr_value_span(x, 2, x->rank));
    return FR_OK;
}

const fr_op fr_op_reverse_sequence = {
    .name = "ReverseSequence",
    .since_opset = 10,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .traits = FR_OP_MOVES_FIRST,
    .attrs_size = sizeof(reverse_attrs),
    .parse = reverse_parse,
    .infer = reverse_infer,
    .run = reverse_run,
};
