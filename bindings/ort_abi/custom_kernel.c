/* The callbacks of ferrule.h: choosing a node's OrtCustomOp, and the life of its kernel.
 *
 * Ferrule may learn an input's type only when it runs, as after a node of unknown rank. Such a node
 * gets a kernel from each operator that could fit, and each run takes the first that does. */
#include <stdio.h>
#include <stdlib.h>

#include "custom.h"
#include "custom_guard.h"
#include "value.h"

typedef struct candidate {
    OrtKernelInfo info;
    void *kernel;
    OrtStatus *failure; /* of creating the kernel; it counts if the candidate is chosen */
} candidate;

typedef struct node_state {
    const fr_custom_node *node;
    OrtKeyValuePairs config;
    OrtValue **constants;
    size_t count;
    candidate candidates[];
} node_state;

static fr_status copy_status(const OrtStatus *status, fr_error *err) {
    if (status)
        snprintf(err->message, sizeof err->message, "%s", ort_GetErrorMessage(status));
    return (fr_status)ort_GetErrorCode(status);
}

static fr_status take_status(OrtStatus *status, fr_error *err) {
    const fr_status code = copy_status(status, err);
    ort_ReleaseStatus(status);
    return code;
}

/* ---- Choosing ---- */

typedef struct search {
    ort_custom_walk walk;
    const fr_custom_node *node;
    int since_opset; /* the newest that the node's opset allows */
    bool is_over;
} search;

static search start_search(const OrtSessionOptions *options, const fr_custom_node *node) {
    search s = {{.options = options}, node, .since_opset = INT32_MIN};
    ort_custom_walk walk = s.walk;
    while (ort_custom_walk_next_named(&walk, node->domain, node->operator_name)) {
        const int since_opset = ort_custom_since_opset(walk.op);
        if (since_opset <= node->opset && since_opset > s.since_opset)
            s.since_opset = since_opset;
    }
    return s;
}

static bool is_sure_to_fit(const OrtCustomOp *op, const fr_custom_node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !node->inputs[i]->dtype && ort_custom_input(op, i).dtype)
            return false;
    return true;
}

/* The next operator that a run might take, or NULL. */
static const OrtCustomOp *next_candidate(search *s, fr_error *objection) {
    while (!s->is_over &&
           ort_custom_walk_next_named(&s->walk, s->node->domain, s->node->operator_name)) {
        const OrtCustomOp *op = s->walk.op;
        if (ort_custom_since_opset(op) == s->since_opset &&
            ort_custom_fits(op, s->node, NULL, objection)) {
            s->is_over = is_sure_to_fit(op, s->node);
            return op;
        }
    }
    return NULL;
}

static fr_status infer(void *options, fr_custom_node *node, fr_error *err) {
    search s = start_search(options, node);
    const OrtCustomOp *op = next_candidate(&s, err);
    if (!op)
        return FR_INVALID_GRAPH;
    return next_candidate(&s, err) ? FR_OK : take_status(ort_custom_infer(op, node), err);
}

/* ---- Kernels ---- */

static OrtStatus *create_kernel(void *context) {
    candidate *c = context;
    const OrtCustomOp *op = c->info.op;
    const OrtApi *api = ort_api_base.GetApi(FR_ORT_API_VERSION);
    if (op->version >= FIRST_VERSION_WITH_STATUSES && op->CreateKernelV2)
        return op->CreateKernelV2(op, api, &c->info, &c->kernel);
    c->kernel = op->CreateKernel(op, api, &c->info);
    return NULL;
}

static void destroy(void *state) {
    node_state *n = state;
    for (const candidate *c = n->candidates; c < n->candidates + n->count; c++) {
        if (!c->failure && c->info.op->KernelDestroy)
            c->info.op->KernelDestroy(c->kernel);
        ort_ReleaseStatus(c->failure);
    }
    for (size_t i = 0; n->constants && i < n->node->input_count; i++)
        ort_ReleaseValue(n->constants[i]);
    free(n->constants);
    ort_pairs_deinit(&n->config);
    free(n);
}

static OrtStatus *gather_facts(node_state *n, const OrtSessionOptions *options) {
    n->constants = calloc(n->node->input_count + 1, sizeof(OrtValue *));
    if (!n->constants)
        return ort_out_of_memory();
    for (size_t i = 0; i < n->node->input_count; i++)
        if (n->node->inputs[i] && n->node->inputs[i]->constant)
            TRY(ort_value_borrow(n->node->inputs[i]->constant, &n->constants[i]));
    return ort_pairs_add_all(&n->config, &options->config);
}

/* Fails unless there is a kernel. */
static fr_status create_kernels(node_state *n, search *s, size_t count, fr_error *err) {
    bool has_kernel = false;
    for (; n->count < count; n->count++) {
        candidate *c = &n->candidates[n->count];
        c->info = (OrtKernelInfo){n->node, next_candidate(s, err), &n->config, n->constants};
        c->failure = ort_guard(create_kernel, c);
        has_kernel |= !c->failure;
    }
    return has_kernel ? FR_OK : copy_status(n->candidates[0].failure, err);
}

static fr_status create(void *options, const fr_custom_node *node, void **state, fr_error *err) {
    search s = start_search(options, node);
    size_t count = 0;
    for (search counting = s; next_candidate(&counting, err);)
        count++;
    if (!count)
        return FR_INVALID_GRAPH;
    node_state *n = calloc(1, sizeof *n + count * sizeof *n->candidates);
    if (!n)
        return take_status(ort_out_of_memory(), err);
    n->node = node;
    fr_status status = take_status(gather_facts(n, options), err);
    if (status == FR_OK)
        status = create_kernels(n, &s, count, err);
    if (status == FR_OK)
        *state = n;
    else
        destroy(n);
    return status;
}

static fr_status run(void *state, fr_custom_call *call, fr_error *err) {
    const node_state *n = state;
    for (const candidate *c = n->candidates; c < n->candidates + n->count; c++)
        if (ort_custom_fits(c->info.op, n->node, call->inputs, err))
            return c->failure ? copy_status(c->failure, err)
                              : take_status(ort_custom_compute(c->info.op, c->kernel, call), err);
    return FR_INVALID_ARGUMENT;
}

fr_custom_operator ort_custom_definition(const OrtSessionOptions *options) {
    return (fr_custom_operator){.size = sizeof(fr_custom_operator),
                                .max_inputs = SIZE_MAX,
                                .max_outputs = SIZE_MAX,
                                .user_data = (void *)options,
                                .infer = infer,
                                .create = create,
                                .run = run,
                                .destroy = destroy};
}
