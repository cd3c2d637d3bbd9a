/* Rotary embedding as exporters spell it out, where x is cut into halves along its last axis:
 *
 *     x * cosines + Concat(-second half, first half) * sines */
#include "kernels/attention.h"
#include "ops/transformer/heads.h"
#include "providers/cpu/passes.h"

enum { X, COSINES, SINES, INPUT_COUNT };

typedef struct rotation_job {
    const fr_attention_kernels *kernels;
    fr_heads y;
    const float *inputs[INPUT_COUNT];
    fr_head_strides strides[INPUT_COUNT];
} rotation_job;

static void rotate_rows(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const rotation_job *job = context;
    const fr_heads *y = &job->y;
    for (size_t item = begin; item < end; item++) {
        const size_t head = item / y->rows;
        const float *x[INPUT_COUNT];
        for (int i = 0; i < INPUT_COUNT; i++)
            x[i] = job->inputs[i] + fr_head_offset(job->strides[i], head / y->heads,
                                                   head % y->heads, item % y->rows);
        job->kernels->rotate_halves((float *)y->data + item * y->columns, x[X], x[COSINES],
                                    x[SINES], y->columns / 2);
    }
}

static fr_status rotation_run(fr_call *call) {
    rotation_job job = {.kernels = call->kernels->attention, .y = fr_heads_of(call->outputs[0], 0)};
    for (int i = 0; i < INPUT_COUNT; i++) {
        job.inputs[i] = call->inputs[i]->data;
        job.strides[i] = fr_broadcast_head_strides(call->inputs[i]);
    }
    fr_parallel(call->pool, call->outputs[0]->count / job.y.columns, job.y.columns / 4 + 20,
                rotate_rows, &job);
    return FR_OK;
}

static fr_status rotation_infer(fr_inference *inference) {
    fr_info *y = &inference->outputs[0];
    fr_info_set_like(y, FR_FLOAT32, inference->inputs[X]);
    for (int i = COSINES; i <= SINES; i++)
        FR_TRY(fr_broadcast_into(inference, y, inference->inputs[i]->dims,
                                 inference->inputs[i]->rank));
    return FR_OK;
}

static const fr_op rotation_op = {.name = "Rotation",
                                  .domain = FR_DOMAIN_PRIVATE,
                                  .inputs = {INPUT_COUNT, INPUT_COUNT},
                                  .outputs = {1, 1},
                                  .infer = rotation_infer,
                                  .run = rotation_run};

/* ---- The rewrite ---- */

/* The producer of an input, if it is this operator and feeds nothing else. */
static const fr_node *part(const fr_node *user, int input, const char *op_type) {
    const fr_node *node = user ? fr_private_producer(user, fr_node_input(user, input)) : NULL;
    return fr_is_placed_with(user, node) && fr_node_is(node, op_type) ? node : NULL;
}

/* The length of the last axis, or 0. */
static int64_t width_of(const fr_edge *edge) {
    const fr_info *info = &edge->info;
    return info->rank >= 1 && info->rank <= 4 ? fr_dim_or(info->dims[info->rank - 1], 0) : 0;
}

static bool takes_half(const fr_node *slice, const fr_edge *x, int half) {
    fr_known_list starts, axes, steps;
    const int64_t width = width_of(x);
    return slice && fr_node_input(slice, 0) == x && width_of(slice->outputs[0]) == width / 2 &&
           fr_read_list(slice, "starts", 1, &starts) && fr_read_list(slice, "axes", 3, &axes) &&
           fr_read_list(slice, "steps", 4, &steps) && starts.count == 1 && axes.count == 1 &&
           fr_axis(axes.items[0], 4) == 3 && (steps.count < 0 || steps.items[0] == 1) &&
           starts.items[0] + (starts.items[0] < 0 ? width : 0) == half * (width / 2);
}

/* Fills in the inputs, given the two products and where the second has its Concat. */
static bool match(const fr_node *plain, const fr_node *turned, int side, fr_edge **inputs) {
    const fr_node *concat = part(turned, side, "Concat");
    const fr_node *first = concat && concat->input_count == 2 ? part(concat, 1, "Slice") : NULL;
    if (!plain || !first)
        return false;
    fr_edge *x = inputs[X] = fr_node_input(first, 0);
    inputs[COSINES] = fr_other_input(plain, x);
    inputs[SINES] = fr_node_input(turned, !side);
    const int64_t width = width_of(x);
    return x->info.rank == 4 && x->info.dtype == FR_FLOAT32 && width && width % 2 == 0 &&
           (fr_node_input(plain, 0) == x || fr_node_input(plain, 1) == x) &&
           width_of(concat->outputs[0]) == width && width_of(inputs[COSINES]) == width &&
           width_of(inputs[SINES]) == width && takes_half(first, x, 0) &&
           takes_half(part(part(concat, 0, "Neg"), 0, "Slice"), x, 1);
}

fr_status fr_cpu_fuse_rotation(fr_node *node, fr_error *err) {
    if (!fr_cpu_owns(node->graph, node) || !fr_node_is(node, "Add") || node->opset < 7)
        return FR_OK;
    fr_recipe recipe = {.op = &rotation_op};
    for (int order = 0; order < 4; order++) {
        if (!match(part(node, order / 2, "Mul"), part(node, !(order / 2), "Mul"), order % 2,
                   recipe.inputs))
            continue;
        fr_builder b = fr_builder_at(node, err);
        fr_edge *y = fr_build(&b, &recipe);
        FR_TRY(b.status);
        y->info = node->outputs[0]->info; /* so that later nodes' symbols still relate to it */
        fr_node_bypass(node, y);
        break;
    }
    return FR_OK;
}
