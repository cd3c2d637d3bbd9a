/* onnxruntime's EmbedLayerNormalization: BERT's word, position and segment embeddings, summed and
 * normalised, and the number of ones in each row of the mask. */
#include <string.h>

#include "ops/nn/normalizer.h"
#include "ops/registry.h"
#include "tensor/convert.h"

enum { WORD_IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, SCALE, SHIFT, MASK, POSITION_IDS };
enum { Y, MASK_INDEX, SUM };

typedef struct lookup {
    const char *name;
    int ids, table;
} lookup;

static const lookup lookups[] = {{"word", WORD_IDS, WORDS},
                                 {"position", POSITION_IDS, POSITIONS},
                                 {"segment", SEGMENT_IDS, SEGMENTS}};

typedef struct embed_job {
    fr_normalizer normalizer;
    const fr_value *const *inputs;
    size_t length;
    float epsilon;
    const void *scale, *shift;
    void *y, *sum;
    char *scratch; /* two rows for each thread */
    size_t scratch_stride;
} embed_job;

static fr_status embed_parse(fr_parser *parser, void *attrs) {
    *(float *)attrs = fr_attr_float(parser, "epsilon", 1e-12F);
    fr_attr_ignore(parser, "mask_index_type");
    const fr_node *node = parser->node;
    for (int i = WORDS; i <= SHIFT; i++)
        if (!fr_node_input(node, i) && (i != SEGMENTS || fr_node_input(node, SEGMENT_IDS)))
            return fr_fail(parser->err, FR_INVALID_GRAPH, "the required input %d is missing", i);
    if (fr_node_input(node, SEGMENTS) && !fr_node_input(node, SEGMENT_IDS))
        return fr_fail(parser->err, FR_INVALID_GRAPH, "has segment embeddings but no segment ids");
    return FR_OK;
}

static fr_status expect_tokens(fr_inference *inference, int input) {
    const fr_info *ids = inference->inputs[input], *words = inference->inputs[WORD_IDS];
    FR_TRY(fr_expect_dtype(inference, input, FR_INDICES));
    FR_TRY(fr_expect_rank(inference, input, 2, 2));
    if (!ids)
        return FR_OK;
    const bool is_shared = input == POSITION_IDS && fr_dim_or(ids->dims[0], 1) == 1;
    if (fr_dim_differ(ids->dims[1], words->dims[1]) ||
        (!is_shared && fr_dim_differ(ids->dims[0], words->dims[0])))
        return fr_bad_shape(inference, "input %d has shape %s, but the word ids have %s", input,
                            fr_info_shape_text(ids).text, fr_info_shape_text(words).text);
    return FR_OK;
}

static fr_status expect_table(fr_inference *inference, int input) {
    const fr_info *table = inference->inputs[input], *words = inference->inputs[WORDS];
    FR_TRY(fr_expect_dtype(inference, input, FR_FLOATS));
    FR_TRY(fr_expect_rank(inference, input, 2, 2));
    if (table && fr_dim_differ(table->dims[1], words->dims[1]))
        return fr_bad_shape(inference, "input %d has shape %s, but the word embeddings have %s",
                            input, fr_info_shape_text(table).text, fr_info_shape_text(words).text);
    return FR_OK;
}

static fr_status embed_infer(fr_inference *inference) {
    for (size_t i = 0; i < FR_COUNT_OF(lookups); i++) {
        FR_TRY(expect_tokens(inference, lookups[i].ids));
        FR_TRY(expect_table(inference, lookups[i].table));
    }
    FR_TRY(expect_tokens(inference, MASK));
    const fr_info *ids = inference->inputs[WORD_IDS], *words = inference->inputs[WORDS];
    FR_TRY(fr_expect_float_vector(inference, SCALE, words->dims[1]));
    FR_TRY(fr_expect_float_vector(inference, SHIFT, words->dims[1]));
    fr_info *outputs = inference->outputs;
    fr_info_set_like(&outputs[Y], words->dtype, ids);
    outputs[Y].dims[outputs[Y].rank++] = words->dims[1];
    outputs[SUM] = outputs[Y];
    fr_info_set_tensor(&outputs[MASK_INDEX], FR_INT32, 1);
    outputs[MASK_INDEX].dims[0] = ids->dims[0];
    return FR_OK;
}

/* Only position ids may be omitted, and then count up along the sequence. */
static int64_t id_at(const fr_value *const *inputs, int input, size_t token) {
    const fr_value *ids = inputs[input];
    return ids ? fr_value_int(ids, token % ids->count) : (int64_t)token % inputs[WORD_IDS]->dims[1];
}

static fr_status check_ids(fr_call *call, const lookup *from) {
    const fr_value *table = call->inputs[from->table];
    for (size_t token = 0; table && token < call->inputs[WORD_IDS]->count; token++) {
        const int64_t id = id_at(call->inputs, from->ids, token);
        if (id < 0 || id >= table->dims[0])
            return fr_bad_data(call, "%s id %" PRId64 " is out of range for %" PRId64 " embeddings",
                               from->name, id, table->dims[0]);
    }
    return FR_OK;
}

/* Narrow tables are widened a row at a time, into `room`. */
static const void *embedding(const embed_job *job, const lookup *from, size_t token, void *room) {
    const fr_value *table = job->inputs[from->table];
    const size_t offset = (size_t)id_at(job->inputs, from->ids, token) * job->length;
    const char *row = (const char *)table->data + offset * fr_dtype_size(table->dtype);
    if (table->dtype == job->normalizer.dtype)
        return row;
    fr_convert(room, job->normalizer.dtype, row, table->dtype, job->length);
    return room;
}

static void embed_tokens(const void *context, size_t begin, size_t end, size_t thread) {
    const embed_job *job = context;
    const fr_normalizer *n = &job->normalizer;
    void *own_sum = job->scratch + thread * job->scratch_stride;
    void *room = fr_normalizer_at(n, own_sum, job->length);
    for (size_t token = begin; token < end; token++) {
        void *sum = job->sum ? fr_normalizer_at(n, job->sum, token * job->length) : own_sum;
        const void *so_far = embedding(job, &lookups[0], token, sum);
        for (size_t i = 1; i < FR_COUNT_OF(lookups) && job->inputs[lookups[i].table]; i++) {
            fr_normalizer_add(n, sum, so_far, embedding(job, &lookups[i], token, room),
                              job->length);
            so_far = sum;
        }
        if (!job->y)
            continue;
        fr_moments moments = {0};
        fr_moments_add(n, &moments, sum, job->length, true);
        const fr_rescaling rescaling = fr_standardizing(&moments, job->epsilon);
        fr_normalizer_rescale(n, fr_normalizer_at(n, job->y, token * job->length), sum, job->length,
                              &rescaling, job->scale, job->shift);
    }
}

static void count_mask(fr_value *counts, const fr_value *mask) {
    int32_t *data = memset(counts->data, 0, fr_value_bytes(counts));
    for (size_t i = 0; mask && i < mask->count; i++)
        data[i / (size_t)mask->dims[1]] += fr_value_int(mask, i) == 1;
}

static fr_status embed_run(fr_call *call) {
    for (size_t i = 0; i < FR_COUNT_OF(lookups); i++)
        FR_TRY(check_ids(call, &lookups[i]));
    if (call->outputs[MASK_INDEX])
        count_mask(call->outputs[MASK_INDEX], call->inputs[MASK]);

    embed_job job = {.normalizer = fr_normalizer_for(call, call->inputs[WORDS]->dtype),
                     .inputs = call->inputs,
                     .length = call->inputs[SCALE]->count,
                     .epsilon = *(const float *)call->attrs};
    const fr_normalizer *n = &job.normalizer;
    job.scratch = fr_call_thread_scratch(call, fr_size_mul(job.length, 2 * n->element_size),
                                         &job.scratch_stride);
    bool ok = job.scratch != NULL;
    job.scale = fr_normalizer_read(n, call, SCALE, &ok);
    job.shift = fr_normalizer_read(n, call, SHIFT, &ok);
    job.y = fr_normalizer_write(n, call, Y, &ok);
    job.sum = fr_normalizer_write(n, call, SUM, &ok);
    if (!ok)
        return fr_out_of_memory(call->err);
    if (job.y || job.sum)
        fr_parallel(call->pool, call->inputs[WORD_IDS]->count, 2 * job.length + 100, embed_tokens,
                    &job);
    return FR_OK;
}

const fr_op fr_op_embed_layer_norm = {
    .name = "EmbedLayerNormalization",
    .domain = FR_DOMAIN_MICROSOFT,
    .since_opset = 1,
    .inputs = {1, POSITION_IDS + 1}, /* `parse` checks the required ones after the segment ids */
    .outputs = {1, SUM + 1},
    .attrs_size = sizeof(float),
    .parse = embed_parse,
    .infer = embed_infer,
    .run = embed_run,
};
