/* LinearAttention: a recurrence on one matrix for each key-value head,
 *
 *     S = decay S;  S += k (beta (v - k' S))';  output = scale q' S
 *
 * where the update rule may leave out the decay, and the correction of v. Columns of S never mix,
 * so a task carries a band of them, which fits in L1, through all the tokens. */
#include <string.h>

#include "kernels/attention.h"
#include "ops/registry.h"
#include "ops/transformer/attend.h"

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, BETA, INPUT_COUNT };
enum { OUTPUT, PRESENT_STATE, OUTPUT_COUNT };

#define BAND_COLUMNS ((size_t)32)

typedef struct linear_attrs {
    int64_t heads, kv_heads;
    float scale;
} linear_attrs;

static fr_status linear_parse(fr_parser *parser, void *attrs) {
    linear_attrs *linear = attrs;
    fr_attr_require(parser, "q_num_heads");
    fr_attr_require(parser, "kv_num_heads");
    fr_attr_ignore(parser, "chunk_size");
    linear->heads = fr_attr_int_in(parser, "q_num_heads", 1, 1, FR_MOST_HEADS);
    linear->kv_heads = fr_attr_int_in(parser, "kv_num_heads", 1, 1, FR_MOST_HEADS);
    linear->scale = fr_attr_float(parser, "scale", 0);
    const int rule = fr_attr_choice(parser, "update_rule", "linear|gated|delta|gated_delta", 3);
    FR_TRY(parser->status);
    const bool decays = rule & 1, corrects = rule & 2;
    if (decays == !fr_node_input(parser->node, DECAY))
        return fr_fail(parser->err, FR_INVALID_GRAPH, "this update_rule %s the input decay",
                       decays ? "needs" : "does not take");
    if (corrects == !fr_node_input(parser->node, BETA))
        return fr_fail(parser->err, FR_INVALID_GRAPH, "this update_rule %s the input beta",
                       corrects ? "needs" : "does not take");
    return FR_OK;
}

/* A gate has a row for each token, of either of two widths. */
static fr_status check_gate(fr_inference *inference, int input, const char *name, fr_head_shape k,
                            fr_dim other_width) {
    const fr_info *gate = inference->inputs[input];
    const bool has_other = gate && gate->rank == 3 && !fr_dim_differ(gate->dims[2], other_width);
    return FR_EXPECT_DIMS(inference, input, name, k.batches, k.rows,
                          has_other ? other_width : k.heads);
}

static fr_status linear_infer(fr_inference *inference) {
    const linear_attrs *linear = inference->attrs;
    const fr_info *query = inference->inputs[QUERY], *past = inference->inputs[PAST_STATE];
    for (int input = 0; input < INPUT_COUNT; input++) {
        FR_TRY(fr_expect_dtype(inference, input, FR_FLOATS_IN_FLOAT32));
        if (input == PAST_STATE)
            continue;
        FR_TRY(fr_expect_same_dtype(inference, input, QUERY));
        FR_TRY(fr_expect_rank(inference, input, 3, 3));
    }
    fr_head_shape q, k, v;
    FR_TRY(fr_infer_heads(inference, QUERY, linear->heads, &q));
    FR_TRY(fr_infer_heads(inference, KEY, linear->kv_heads, &k));
    FR_TRY(fr_infer_heads(inference, VALUE, linear->kv_heads, &v));
    FR_TRY(fr_expect_attention_shapes(inference, q, k, v));
    FR_TRY(FR_EXPECT_DIMS(inference, KEY, "key", q.batches, q.rows, FR_DIM_UNKNOWN));
    FR_TRY(FR_EXPECT_DIMS(inference, PAST_STATE, "past_state", k.batches, k.heads, k.columns,
                          v.columns));
    FR_TRY(check_gate(inference, DECAY, "decay", k, inference->inputs[KEY]->dims[2]));
    FR_TRY(check_gate(inference, BETA, "beta", k, fr_dim_of(1)));
    q.columns = v.columns;
    fr_describe_heads(inference, OUTPUT, query->dtype, 3, q);
    fr_describe_heads(inference, PRESENT_STATE, past ? past->dtype : query->dtype, 4,
                      (fr_head_shape){k.batches, k.heads, k.columns, v.columns});
    return FR_OK;
}

/* Views that the node lacks have no data. */
typedef struct linear_job {
    const fr_kernels *kernels;
    fr_heads q, k, v, past, decay, beta, output, present;
    float scale;
    size_t band_count;
    char *scratch;
    size_t scratch_stride_bytes;
} linear_job;

typedef struct band {
    const linear_job *job;
    size_t batch, head, first_column, columns;
    float *state;                /* dense */
    float *decays, *decayed_key; /* one for each row of the state */
} band;

static float *band_row(const band *b, const fr_heads *x, size_t head, size_t row) {
    return (float *)fr_heads_row(x, b->batch, head, row) + b->first_column;
}

/* y = x' S. */
static void read_state(const band *b, float *y, const float *x) {
    memset(y, 0, b->columns * sizeof *y);
    b->job->kernels->attention->accumulate(&(fr_thin_product){.rows = 1,
                                                              .columns = b->columns,
                                                              .depth = b->job->k.columns,
                                                              .a = x,
                                                              .b = b->state,
                                                              .b_stride = b->columns,
                                                              .c = y});
}

static void set_decays(const band *b, size_t token) {
    const fr_heads *decay = &b->job->decay;
    const size_t depth = b->job->k.columns;
    const float *logs = decay->data ? fr_heads_row(decay, b->batch, b->head, token) : NULL;
    if (logs && decay->columns == depth) {
        b->job->kernels->activation->apply(&(fr_activation){.kind = FR_ACTIVATION_EXP}, b->decays,
                                           logs, depth);
        return;
    }
    const float factor = logs ? expf(*logs) : 1;
    for (size_t i = 0; i < depth; i++)
        b->decays[i] = factor;
}

static void advance(const band *b, size_t token) {
    const linear_job *job = b->job;
    const fr_attention_kernels *kernels = job->kernels->attention;
    const float *key = fr_heads_row(&job->k, b->batch, b->head, token);
    const float *value = band_row(b, &job->v, b->head, token);
    float corrected[BAND_COLUMNS];
    set_decays(b, token);
    if (job->beta.data) {
        const float beta = *(const float *)fr_heads_row(&job->beta, b->batch, b->head, token);
        for (size_t i = 0; i < job->k.columns; i++)
            b->decayed_key[i] = key[i] * b->decays[i];
        read_state(b, corrected, b->decayed_key);
        for (size_t j = 0; j < b->columns; j++)
            corrected[j] = beta * (value[j] - corrected[j]);
        value = corrected;
    }
    kernels->update_state(b->state, job->k.columns, b->columns, b->decays, key, value);
    const size_t group = job->q.heads / job->k.heads;
    for (size_t head = b->head * group; head < (b->head + 1) * group; head++) {
        float *y = band_row(b, &job->output, head, token);
        read_state(b, y, fr_heads_row(&job->q, b->batch, head, token));
        kernels->scale(y, y, b->columns, job->scale);
    }
}

static void run_band(const band *b) {
    const linear_job *job = b->job;
    const size_t depth = job->k.columns, row_bytes = b->columns * sizeof(float);
    if (!job->past.data)
        memset(b->state, 0, depth * row_bytes);
    for (size_t i = 0; job->past.data && i < depth; i++)
        memcpy(b->state + i * b->columns, band_row(b, &job->past, b->head, i), row_bytes);
    for (size_t token = 0; token < job->k.rows; token++)
        advance(b, token);
    for (size_t i = 0; job->present.data && i < depth; i++)
        memcpy(band_row(b, &job->present, b->head, i), b->state + i * b->columns, row_bytes);
}

static void run_bands(const void *context, size_t begin, size_t end, size_t thread) {
    const linear_job *job = context;
    band b = {.job = job, .state = (float *)(job->scratch + thread * job->scratch_stride_bytes)};
    b.decays = b.state + job->k.columns * BAND_COLUMNS;
    b.decayed_key = b.decays + job->k.columns;
    for (size_t item = begin; item < end; item++) {
        b.first_column = item % job->band_count * BAND_COLUMNS;
        b.columns = FR_MIN(BAND_COLUMNS, job->v.columns - b.first_column);
        b.head = item / job->band_count % job->k.heads;
        b.batch = item / job->band_count / job->k.heads;
        run_band(&b);
    }
}

static fr_status view_operands(fr_call *call, linear_job *job) {
    const linear_attrs *linear = call->attrs;
    fr_heads *const inputs[] = {&job->q, &job->k, &job->v, &job->past, &job->decay, &job->beta};
    const bool shares_beta = call->inputs[BETA] && call->inputs[BETA]->dims[2] == 1;
    for (int input = 0; input < INPUT_COUNT; input++) {
        const int64_t heads = input == QUERY ? linear->heads : linear->kv_heads;
        if (call->inputs[input])
            FR_TRY(fr_heads_read(call, input, (size_t)heads, FR_FLOAT32, inputs[input]));
    }
    if (shares_beta)
        job->beta.strides.head = 0;
    if (call->outputs[PRESENT_STATE])
        FR_TRY(fr_heads_write(call, PRESENT_STATE, 0, FR_FLOAT32, &job->present));
    if (call->outputs[OUTPUT])
        return fr_heads_write(call, OUTPUT, job->q.heads, FR_FLOAT32, &job->output);
    job->output = job->q;
    job->output.columns = job->v.columns;
    return fr_heads_allocate(call, &job->output);
}

static fr_status linear_run(fr_call *call) {
    linear_job job = {.kernels = call->kernels};
    FR_TRY(view_operands(call, &job));
    job.scale =
        (float)fr_attention_scale(((const linear_attrs *)call->attrs)->scale, job.k.columns);
    job.band_count = fr_ceil_div(job.v.columns, BAND_COLUMNS);
    job.scratch =
        fr_call_thread_scratch(call, fr_size_mul(job.k.columns, (BAND_COLUMNS + 2) * sizeof(float)),
                               &job.scratch_stride_bytes);
    if (!job.scratch)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, job.k.batches * job.k.heads * job.band_count,
                fr_size_mul(job.k.rows + 1, 16 * job.k.columns + 100), run_bands, &job);
    return FR_OK;
}

#define LINEAR_ATTENTION_OP(op_domain, opset)                                                      \
    {                                                                                              \
        .name = "LinearAttention",                                                                 \
        .domain = (op_domain),                                                                     \
        .since_opset = (opset),                                                                    \
        .inputs = {3, INPUT_COUNT},                                                                \
        .outputs = {1, OUTPUT_COUNT},                                                              \
        .attrs_size = sizeof(linear_attrs),                                                        \
        .parse = linear_parse,                                                                     \
        .infer = linear_infer,                                                                     \
        .run = linear_run,                                                                         \
    }

const fr_op fr_op_linear_attention = LINEAR_ATTENTION_OP(NULL, 27);
const fr_op fr_op_ms_linear_attention = LINEAR_ATTENTION_OP(FR_DOMAIN_MICROSOFT, 1);
