/* GroupNormalization; InstanceNormalization, where each channel is a group; and onnxruntime's
 * GroupNorm, which may be channels-last and end in SiLU. */
#include "ops/builder.h"
#include "ops/nn/attributes.h"
#include "ops/nn/normalizer.h"
#include "ops/registry.h"

/* The tensor seen as [batch, groups, planes, plane]; each plane has its scale and bias. */
typedef struct group_norm_job {
    fr_normalizer normalizer;
    size_t groups, planes, plane;
    float epsilon;
    const void *x, *scale, *bias;
    void *y;
} group_norm_job;

static fr_status group_norm_parse(fr_parser *parser, void *attrs) {
    fr_group_norm_attrs *norm = attrs;
    norm->epsilon = fr_attr_float(parser, "epsilon", 1e-5F);
    if (parser->op == &fr_op_instance_norm)
        return FR_OK;
    const char *groups_name = parser->op->domain ? "groups" : "num_groups";
    fr_attr_require(parser, groups_name);
    norm->groups = fr_attr_int_in(parser, groups_name, 1, 1, INT64_MAX);
    if (parser->op->domain) {
        fr_attr_require(parser, "activation");
        norm->has_silu = fr_attr_int_in(parser, "activation", 0, 0, 1);
        norm->is_channels_last = fr_attr_bool(parser, "channels_last", true);
    } else if (parser->opset >= 21) {
        fr_attr_ignore(parser, "stash_type"); /* statistics are kept in float64 anyway */
    } else {
        norm->scales_groups = true;
    }
    return FR_OK;
}

static fr_status group_norm_infer(fr_inference *inference) {
    const fr_group_norm_attrs *norm = inference->attrs;
    FR_TRY(fr_expect_rank(inference, 0, 2, FR_MAX_RANK));
    const fr_dim channels = inference->inputs[0]->dims[1];
    if (norm->groups && fr_dim_or(channels, 0) % norm->groups != 0)
        return fr_bad_shape(inference, "%" PRId64 " channels do not divide into %" PRId64 " groups",
                            channels.bits, norm->groups);
    for (int i = 1; i <= 2; i++)
        FR_TRY(fr_expect_float_vector(inference, i,
                                      norm->scales_groups ? fr_dim_of(norm->groups) : channels));
    return fr_infer_like_float_input(inference);
}

static void normalize_groups(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const group_norm_job *job = context;
    const fr_normalizer *n = &job->normalizer;
    const size_t length = job->planes * job->plane;
    for (size_t item = begin; item < end; item++) {
        fr_moments moments = {0};
        fr_moments_add(n, &moments, fr_normalizer_at(n, job->x, item * length), length, true);
        const fr_rescaling standard = fr_standardizing(&moments, job->epsilon);
        for (size_t i = 0; i < job->planes; i++) {
            const size_t parameter = item % job->groups * job->planes + i;
            const size_t offset = item * length + i * job->plane;
            const fr_rescaling rescaling = {
                standard.center, standard.factor * fr_normalizer_get(n, job->scale, parameter),
                fr_normalizer_get(n, job->bias, parameter)};
            fr_normalizer_rescale(n, fr_normalizer_at(n, job->y, offset),
                                  fr_normalizer_at(n, job->x, offset), job->plane, &rescaling, NULL,
                                  NULL);
        }
    }
}

static fr_status group_norm_run(fr_call *call) {
    const fr_group_norm_attrs *norm = call->attrs;
    const fr_value *x = call->inputs[0];
    const size_t batch = (size_t)x->dims[0], parameters = call->inputs[1]->count;
    group_norm_job job = {.normalizer = fr_normalizer_for(call, x->dtype),
                          .groups = norm->groups ? (size_t)norm->groups : parameters,
                          .plane = x->count / batch / parameters,
                          .epsilon = norm->epsilon};
    job.planes = parameters / job.groups;
    bool ok = true;
    job.x = fr_normalizer_read(&job.normalizer, call, 0, &ok);
    job.scale = fr_normalizer_read(&job.normalizer, call, 1, &ok);
    job.bias = fr_normalizer_read(&job.normalizer, call, 2, &ok);
    job.y = fr_normalizer_write(&job.normalizer, call, 0, &ok);
    if (!ok)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, batch * job.groups, job.planes * (job.plane / 2 + 20) + 60,
                normalize_groups, &job);
    return FR_OK;
}

static fr_status microsoft_group_norm_expand(fr_builder *b, const fr_node *node) {
    static const int64_t to_first[] = {0, 3, 1, 2}, to_last[] = {0, 2, 3, 1};
    const fr_group_norm_attrs *norm = node->attrs;
    fr_edge *y = fr_node_input(node, 0);
    if (norm->is_channels_last)
        y = FR_BUILD(b, "Transpose", {y}, {fr_ints_attribute("perm", to_first, 4)});
    y = FR_BUILD(b, "GroupNormalization", {y, fr_node_input(node, 1), fr_node_input(node, 2)},
                 {fr_int_attribute("num_groups", norm->groups),
                  fr_float_attribute("epsilon", norm->epsilon)});
    if (norm->is_channels_last)
        y = FR_BUILD(b, "Transpose", {y}, {fr_ints_attribute("perm", to_last, 4)});
    if (norm->has_silu)
        y = FR_BUILD(b, "Mul", {y, FR_BUILD(b, "Sigmoid", {y})});
    return fr_build_output(b, 0, y);
}

#define GROUP_NORM_OP(op_name, opset)                                                              \
    {                                                                                              \
        .name = (op_name),                                                                         \
        .since_opset = (opset),                                                                    \
        .inputs = {3, 3},                                                                          \
        .outputs = {1, 1},                                                                         \
        .traits = FR_OP_IN_PLACE,                                                                  \
        .attrs_size = sizeof(fr_group_norm_attrs),                                                 \
        .parse = group_norm_parse,                                                                 \
        .infer = group_norm_infer,                                                                 \
        .run = group_norm_run,                                                                     \
    }

const fr_op fr_op_instance_norm = GROUP_NORM_OP("InstanceNormalization", 1);
const fr_op fr_op_group_norm = GROUP_NORM_OP("GroupNormalization", 18);

const fr_op fr_op_microsoft_group_norm = {
    .name = "GroupNorm",
    .domain = FR_DOMAIN_MICROSOFT,
    .since_opset = 1,
    .inputs = {3, 3},
    .outputs = {1, 1},
    .attrs_size = sizeof(fr_group_norm_attrs),
    .parse = group_norm_parse,
    .expand = microsoft_group_norm_expand,
};
