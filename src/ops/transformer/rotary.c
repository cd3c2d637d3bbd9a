/* RotaryEmbedding, of ONNX and of com.microsoft. */
#include <string.h>

#include "kernels/attention.h"
#include "ops/registry.h"
#include "ops/transformer/rotation.h"
#include "tensor/convert.h"

/* ---- Rotation ---- */

static const float *gather_rows(fr_call *call, const fr_value *table, const int64_t *positions,
                                size_t count, size_t width) {
    float *rows = FR_SCRATCH(call, float, fr_size_mul(count, width));
    const size_t row_bytes = (size_t)table->dims[1] * fr_dtype_size(table->dtype);
    for (size_t i = 0; rows && width && i < count; i++)
        fr_convert(rows + i * width, FR_FLOAT32,
                   (const char *)table->data + (size_t)positions[i] * row_bytes, table->dtype,
                   width);
    return rows;
}

fr_status fr_rotation_look_up(fr_call *call, int tables, const int64_t *positions,
                              const fr_heads *x, fr_rotation *rotation) {
    const fr_value *cosines = call->inputs[tables], *sines = call->inputs[tables + 1];
    const size_t count = x->batches * x->rows;
    for (size_t i = 0; i < count; i++)
        if (positions[i] < 0 || positions[i] >= cosines->dims[0])
            return fr_bad_data(call,
                               "position %" PRId64 " is outside the %" PRId64 " rows of cos_cache",
                               positions[i], cosines->dims[0]);
    rotation->cosines = gather_rows(call, cosines, positions, count, rotation->pairs);
    rotation->sines = gather_rows(call, sines, positions, count, rotation->pairs);
    rotation->batch_stride = x->rows * rotation->pairs;
    return rotation->cosines && rotation->sines ? FR_OK : fr_out_of_memory(call->err);
}

typedef struct rotation_job {
    const fr_attention_kernels *kernels;
    const fr_rotation *rotation;
    const fr_heads *y, *x;
} rotation_job;

static void rotate_tokens(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const rotation_job *job = context;
    const fr_rotation *r = job->rotation;
    const size_t turned = 2 * r->pairs, kept = job->x->columns - turned;
    for (size_t token = begin; token < end; token++) {
        const size_t batch = token / job->x->rows, row = token % job->x->rows;
        const size_t angles = batch * r->batch_stride + row * r->pairs;
        const float *x = fr_heads_row(job->x, batch, 0, row);
        float *y = fr_heads_row(job->y, batch, 0, row);
        for (size_t head = 0; head < job->x->heads; head++) {
            const float *from = x + head * job->x->strides.head;
            float *to = y + head * job->y->strides.head;
            job->kernels->rotate(to, from, r->cosines + angles, r->sines + angles, r->pairs,
                                 r->is_interleaved);
            if (kept)
                memcpy(to + turned, from + turned, kept * sizeof *to);
        }
    }
}

void fr_rotate(fr_call *call, const fr_rotation *rotation, const fr_heads *y, const fr_heads *x) {
    if (x->heads && x->columns)
        fr_parallel(call->pool, x->batches * x->rows, x->heads * (x->columns / 2 + 20),
                    rotate_tokens, &(rotation_job){call->kernels->attention, rotation, y, x});
}

/* ---- The operators ---- */

/* The two domains order their inputs differently. */
typedef struct rotary_variant {
    int tables, positions;
} rotary_variant;

typedef struct rotary_attrs {
    int64_t heads, turned_columns; /* 0 if not given */
    bool is_interleaved;
} rotary_attrs;

static fr_status rotary_parse(fr_parser *parser, void *attrs) {
    rotary_attrs *rotary = attrs;
    rotary->heads = fr_attr_int_in(parser, "num_heads", 0, 0, FR_MOST_HEADS);
    rotary->turned_columns = fr_attr_int_in(parser, "rotary_embedding_dim", 0, 0, INT32_MAX);
    rotary->is_interleaved = fr_attr_bool(parser, "interleaved", false);
    if (parser->op->domain) {
        /* ONNX Runtime's results depend on neither. */
        fr_attr_ignore(parser, "is_packed_batching");
        fr_attr_ignore(parser, "scale");
    }
    return FR_OK;
}

/* Without num_heads, com.microsoft takes a head to be as wide as the tables allow. Gives -1 while
 * that is not known. */
static int64_t head_count(const fr_op *op, const rotary_attrs *rotary, int rank, int64_t width,
                          int64_t table_width) {
    if (rank != 3)
        return 0;
    if (rotary->heads || rotary->turned_columns || !op->domain)
        return rotary->heads;
    if (width < 0 || table_width < 0)
        return -1;
    return table_width ? FR_MAX(width / 2 / table_width, 1) : 1;
}

/* Positions are [batch or 1, row], or for com.microsoft also the first one alone. Without them, the
 * tables hold each token's angles. */
static fr_status check_tables(fr_inference *inference, fr_head_shape x, fr_dim pairs) {
    const rotary_variant *variant = inference->op->variant;
    const fr_info *positions = inference->inputs[variant->positions];
    const fr_info *cosines = inference->inputs[variant->tables];
    const fr_info *by_token = positions ? positions : cosines;
    const bool is_shared = by_token->rank > 0 && fr_dim_is(by_token->dims[0], 1);
    const fr_dim batches = is_shared ? fr_dim_of(1) : x.batches;
    FR_TRY(
        fr_expect_dims(inference, variant->tables + 1, "sin_cache", cosines->dims, cosines->rank));
    if (!positions)
        return FR_EXPECT_DIMS(inference, variant->tables, "cos_cache", batches, x.rows, pairs);
    const bool is_wide = inference->op->domain && fr_dim_or(cosines->dims[1], 0) > pairs.bits;
    FR_TRY(FR_EXPECT_DIMS(inference, variant->tables, "cos_cache", FR_DIM_UNKNOWN,
                          is_wide ? FR_DIM_UNKNOWN : pairs));
    if (inference->op->domain && positions->rank <= 1)
        return positions->rank
                   ? FR_EXPECT_DIMS(inference, variant->positions, "position_ids", fr_dim_of(1))
                   : FR_OK;
    return FR_EXPECT_DIMS(inference, variant->positions, "position_ids", batches, x.rows);
}

static fr_status rotary_infer(fr_inference *inference) {
    const rotary_attrs *rotary = inference->attrs;
    const rotary_variant *variant = inference->op->variant;
    const fr_info *x = inference->inputs[0], *cosines = inference->inputs[variant->tables];
    FR_TRY(fr_expect_dtype(inference, 0, FR_FLOATS_IN_FLOAT32));
    FR_TRY(fr_expect_same_dtype(inference, variant->tables, 0));
    FR_TRY(fr_expect_same_dtype(inference, variant->tables + 1, 0));
    FR_TRY(fr_expect_dtype(inference, variant->positions, FR_ONLY(FR_INT64)));
    FR_TRY(fr_expect_rank(inference, 0, 3, 4));
    FR_TRY(fr_expect_rank(inference, variant->tables, 2, 3));
    fr_info_set_like(&inference->outputs[0], x->dtype, x);

    const int64_t heads = head_count(inference->op, rotary, x->rank, fr_dim_or(x->dims[2], -1),
                                     fr_dim_or(cosines->dims[1], -1));
    if (heads < 0)
        return FR_OK;
    fr_head_shape shape;
    FR_TRY(fr_infer_heads(inference, 0, heads, &shape));
    const fr_dim turned =
        rotary->turned_columns ? fr_dim_of(rotary->turned_columns) : shape.columns;
    if (fr_dim_or(turned, 0) % 2 || fr_dim_or(turned, 0) > fr_dim_or(shape.columns, INT64_MAX))
        return fr_bad_shape(inference,
                            "the %" PRId64 " columns to rotate must be even in number and fit in a "
                            "head of an input of shape %s",
                            turned.bits, fr_info_shape_text(x).text);
    return check_tables(inference, shape, fr_dim_div(inference->symbols, turned, fr_dim_of(2)));
}

static fr_status find_angles(fr_call *call, const fr_heads *x, fr_rotation *rotation) {
    const rotary_variant *variant = call->op->variant;
    const fr_value *ids = call->inputs[variant->positions];
    if (!ids) {
        rotation->cosines = fr_call_read(call, variant->tables, FR_FLOAT32);
        rotation->sines = fr_call_read(call, variant->tables + 1, FR_FLOAT32);
        rotation->batch_stride =
            call->inputs[variant->tables]->dims[0] == 1 ? 0 : x->rows * rotation->pairs;
        return rotation->cosines && rotation->sines ? FR_OK : fr_out_of_memory(call->err);
    }
    int64_t *positions = FR_SCRATCH(call, int64_t, x->batches * x->rows);
    if (!positions)
        return fr_out_of_memory(call->err);
    const int64_t *given = ids->data;
    for (size_t i = 0; i < x->batches * x->rows; i++)
        positions[i] =
            ids->rank == 2 ? given[i % ids->count] : (int64_t)((uint64_t)given[0] + i % x->rows);
    return fr_rotation_look_up(call, variant->tables, positions, x, rotation);
}

static fr_status rotary_run(fr_call *call) {
    const rotary_attrs *rotary = call->attrs;
    const rotary_variant *variant = call->op->variant;
    const fr_value *input = call->inputs[0];
    const size_t heads = (size_t)head_count(call->op, rotary, input->rank, input->dims[2],
                                            call->inputs[variant->tables]->dims[1]);
    fr_heads x, y;
    FR_TRY(fr_heads_read(call, 0, heads, FR_FLOAT32, &x));
    FR_TRY(fr_heads_write(call, 0, heads, FR_FLOAT32, &y));
    fr_rotation rotation = {
        .pairs = (rotary->turned_columns ? (size_t)rotary->turned_columns : x.columns) / 2,
        .is_interleaved = rotary->is_interleaved};
    FR_TRY(find_angles(call, &x, &rotation));
    fr_rotate(call, &rotation, &y, &x);
    return FR_OK;
}

const fr_op fr_op_rotary_embedding = {
    .name = "RotaryEmbedding",
    .since_opset = 23,
    .inputs = {3, 4},
    .outputs = {1, 1},
    .attrs_size = sizeof(rotary_attrs),
    .variant = &(const rotary_variant){.tables = 1, .positions = 3},
    .parse = rotary_parse,
    .infer = rotary_infer,
    .run = rotary_run,
};

const fr_op fr_op_ms_rotary_embedding = {
    .name = "RotaryEmbedding",
    .domain = FR_DOMAIN_MICROSOFT,
    .since_opset = 1,
    .inputs = {4, 4},
    .outputs = {1, 1},
    .attrs_size = sizeof(rotary_attrs),
    .variant = &(const rotary_variant){.tables = 2, .positions = 1},
    .parse = rotary_parse,
    .infer = rotary_infer,
    .run = rotary_run,
};
