/* Concat and Split. */
#include "ops/copy.h"
#include "ops/movement/geometry.h"
#include "ops/movement/list.h"
#include "ops/registry.h"

static fr_status concat_parse(fr_parser *parser, void *attrs) {
    if (parser->opset >= 4)
        fr_attr_require(parser, "axis");
    *(int64_t *)attrs = fr_attr_int(parser, "axis", 1);
    return FR_OK;
}

/* The input that the others must match. As in onnxruntime, one with nothing along the axis need
 * not, so it serves only if there is no other. */
static const fr_info *leading_input(const fr_inference *inference, int axis) {
    for (int i = 0; i < inference->input_count; i++)
        if (axis < inference->inputs[i]->rank && !fr_dim_is(inference->inputs[i]->dims[axis], 0))
            return inference->inputs[i];
    return inference->inputs[0];
}

static fr_status join_shape(fr_inference *inference, int input, int axis, const fr_info *leader) {
    const fr_info *x = inference->inputs[input];
    fr_info *y = &inference->outputs[0];
    if (x->rank == y->rank && fr_dim_is(x->dims[axis], 0))
        return FR_OK;
    bool fits = x->rank == y->rank;
    for (int i = 0; fits && i < y->rank; i++) {
        if (i == axis)
            y->dims[i] = fr_dim_add(inference->symbols, y->dims[i], x->dims[i]);
        else if (fr_dim_differ(y->dims[i], x->dims[i]))
            fits = false;
        else if (fr_dim_is_number(x->dims[i]))
            y->dims[i] = x->dims[i];
    }
    if (fits)
        return FR_OK;
    return fr_bad_shape(inference, "input %d has shape %s, which cannot join %s along axis %d",
                        input, fr_info_shape_text(x).text, fr_info_shape_text(leader).text, axis);
}

static fr_status concat_infer(fr_inference *inference) {
    fr_info *y = &inference->outputs[0];
    int axis;
    FR_TRY(fr_resolve_axis(*(const int64_t *)inference->attrs, inference->inputs[0]->rank, &axis,
                           inference->err));
    const fr_info *leader = leading_input(inference, axis);
    fr_info_set_like(y, leader->dtype, leader);
    y->dims[axis] = fr_dim_of(0);
    for (int i = 0; i < inference->input_count; i++) {
        FR_TRY(fr_expect_same_dtype(inference, i, 0));
        FR_TRY(join_shape(inference, i, axis, leader));
    }
    return FR_OK;
}

/* Narrow inputs share cache lines of the output, so all of them fill a block of its rows in turn.
 */
#define BLOCK_BYTES ((size_t)32 << 10)

typedef struct concat_job {
    const fr_call *call;
    fr_pool *pool; /* for the copies, if the blocks are not shared out */
    int axis;
    size_t row_count, row_bytes, block_rows;
} concat_job;

static void join_blocks(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const concat_job *job = context;
    const fr_call *call = job->call;
    for (size_t row = begin * job->block_rows; row < end * job->block_rows;
         row += job->block_rows) {
        char *target = (char *)call->outputs[0]->data + row * job->row_bytes;
        for (int i = 0; i < call->input_count; i++) {
            const fr_value *x = call->inputs[i];
            if (!x->count)
                continue;
            const size_t width = fr_value_span(x, job->axis, x->rank) * fr_dtype_size(x->dtype);
            fr_copy_rows(call->kernels, job->pool, target, job->row_bytes,
                         (const char *)x->data + row * width, width,
                         FR_MIN(job->block_rows, job->row_count - row), width);
            target += width;
        }
    }
}

static fr_status concat_run(fr_call *call) {
    const fr_value *y = call->outputs[0];
    concat_job job = {call, .axis = fr_axis(*(const int64_t *)call->attrs, y->rank)};
    job.row_count = fr_value_span(y, 0, job.axis);
    job.row_bytes = fr_value_span(y, job.axis, y->rank) * fr_dtype_size(y->dtype);
    const bool are_long = job.row_bytes > BLOCK_BYTES / 8;
    job.block_rows = are_long ? job.row_count : BLOCK_BYTES / job.row_bytes;
    job.pool = are_long ? call->pool : NULL;
    fr_parallel(call->pool, fr_ceil_div(job.row_count, job.block_rows), BLOCK_BYTES / 16,
                join_blocks, &job);
    return FR_OK;
}

const fr_op fr_op_concat = {
    .name = "Concat",
    .since_opset = 1,
    .inputs = {1, FR_VARIADIC},
    .outputs = {1, 1},
    .traits = FR_OP_MOVES_ALL,
    .attrs_size = sizeof(int64_t),
    .parse = concat_parse,
    .infer = concat_infer,
    .run = concat_run,
};

typedef struct split_attrs {
    int64_t axis;
    fr_ints sizes;    /* before opset 13 */
    bool allows_rest; /* with num_outputs, the last part may be smaller */
} split_attrs;

static fr_status split_parse(fr_parser *parser, void *attrs) {
    split_attrs *split = attrs;
    const int output_count = parser->node->output_count;
    split->axis = fr_attr_int(parser, "axis", 0);
    if (parser->opset < 13)
        split->sizes = fr_attr_ints(parser, "split");
    split->allows_rest = parser->opset >= 18 && fr_attr_has(parser, "num_outputs");
    if (!split->allows_rest)
        return FR_OK;
    const int64_t count = fr_attr_int(parser, "num_outputs", output_count);
    if (count != output_count)
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "num_outputs is %" PRId64 ", but there are %d outputs", count, output_count);
    if (fr_node_input(parser->node, 1))
        return fr_fail(parser->err, FR_INVALID_GRAPH, "takes num_outputs or split, not both");
    return FR_OK;
}

/* For no list of sizes, or an empty one. */
static fr_dim even_part(fr_symbols *symbols, const split_attrs *split, fr_dim whole, int count,
                        int index) {
    if (!split->allows_rest)
        return fr_dim_div(symbols, whole, fr_dim_of(count));
    const fr_dim part =
        fr_dim_div(symbols, fr_dim_add(symbols, whole, fr_dim_of(count - 1)), fr_dim_of(count));
    if (index < count - 1)
        return part;
    return fr_dim_sub(symbols, whole, fr_dim_mul(symbols, part, fr_dim_of(count - 1)));
}

static fr_status split_infer(fr_inference *inference) {
    const split_attrs *split = inference->attrs;
    const fr_info *x = inference->inputs[0];
    const int count = inference->output_count;
    int axis;
    fr_list sizes;
    FR_TRY(fr_resolve_axis(split->axis, x->rank, &axis, inference->err));
    FR_TRY(fr_infer_list(inference, 1, split->sizes, &sizes));
    bool fits = sizes.count <= 0 || sizes.count == count;
    fr_dim total = fr_dim_of(0);
    for (int i = 0; fits && i < count; i++) {
        const fr_dim size = sizes.count
                                ? fr_list_at(&sizes, i)
                                : even_part(inference->symbols, split, x->dims[axis], count, i);
        fr_info_set_like(&inference->outputs[i], x->dtype, x);
        inference->outputs[i].dims[axis] = size;
        total = fr_dim_add(inference->symbols, total, size);
        fits = fr_dim_or(size, 0) >= 0 && (inference->symbols || fr_dim_is_number(total));
    }
    if (fits && !fr_dim_differ(total, x->dims[axis]))
        return FR_OK;
    return fr_bad_shape(inference, "cannot split axis %d of shape %s into %d parts of %s%s", axis,
                        fr_info_shape_text(x).text, count, sizes.count ? "sizes " : "equal size",
                        sizes.count ? fr_list_text(&sizes).text : "");
}

int fr_split_axis(const fr_call *call) {
    return fr_axis(((const split_attrs *)call->attrs)->axis, call->inputs[0]->rank);
}

static fr_status split_run(fr_call *call) {
    const fr_value *x = call->inputs[0];
    const int axis = fr_split_axis(call);
    int64_t start = 0;
    for (int i = 0; i < call->output_count; i++) {
        fr_copy_take_part(call->kernels, call->pool, call->outputs[i], x, axis, start);
        start += call->outputs[i]->dims[axis];
    }
    return FR_OK;
}

const fr_op fr_op_split = {
    .name = "Split",
    .since_opset = 1,
    .inputs = {1, 2},
    .outputs = {1, FR_VARIADIC},
    .traits = FR_OP_MOVES_FIRST,
    .shape_inputs = FR_INPUT(1),
    .attrs_size = sizeof(split_attrs),
    .parse = split_parse,
    .infer = split_infer,
    .run = split_run,
};
