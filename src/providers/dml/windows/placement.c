/* Which nodes DirectML runs, and which of them together. */
#include "ops/elementwise/function.h"
#include "ops/node.h"
#include "ops/registry.h"
#include "providers/dml/windows/lowering.h"

/* Stands in a trial for a size that is not known. Common windows fit in it. */
#define LIKELY_SIZE 16

/* Of an input on the host that a trial makes up. */
#define MOST_INVENTED_ELEMENTS (1 << 16)

const fr_gpu_lowering *fr_dml_lowering_of(const fr_op *op) {
    static const fr_dml_lowering *const families[] = {
        fr_dml_elementwise_lowerings, fr_dml_movement_lowerings, fr_dml_product_lowerings,
        fr_dml_reduce_lowerings, fr_dml_window_lowerings};
    for (size_t i = 0; i < FR_COUNT_OF(families); i++)
        for (const fr_dml_lowering *lowering = families[i]; lowering->base.op; lowering++)
            if (lowering->base.op == op)
                return &lowering->base;
    return fr_is_real_function(op) ? &fr_dml_function_lowering.base : NULL;
}

static const fr_dml_lowering *lowering_for(const fr_node *node) {
    return (const fr_dml_lowering *)fr_dml_lowering_of(node->op);
}

/* ---- Trials ---- */

typedef struct trial {
    const fr_node *node;
    fr_arena arena;
    fr_value inputs[FR_GPU_MOST_OPERANDS], outputs[FR_GPU_MOST_OPERANDS];
    fr_info input_infos[FR_GPU_MOST_OPERANDS], output_infos[FR_GPU_MOST_OPERANDS];
    const fr_info *given_infos[FR_GPU_MOST_OPERANDS];
    const fr_value *given[FR_GPU_MOST_OPERANDS];
    fr_value *wanted[FR_GPU_MOST_OPERANDS];
    fr_error err;
} trial;

static bool fits_device(const fr_value *tensor) {
    return fr_value_bytes(tensor) <= INT32_MAX;
}

/* What the host reads is zeros, unless it is known. Zeros would not do for a shape. */
static bool invent_input(trial *t, int input, const fr_info *info) {
    fr_value *tensor = &t->inputs[input];
    int64_t dims[FR_MAX_RANK];
    for (int axis = 0; axis < info->rank; axis++)
        dims[axis] = fr_dim_is_number(info->dims[axis]) ? info->dims[axis].bits : LIKELY_SIZE;
    if (info->rank == FR_UNKNOWN_RANK ||
        fr_value_describe(tensor, info->dtype, dims, info->rank, &t->err) != FR_OK)
        return false;
    fr_info_from_value(&t->input_infos[input], tensor);
    t->input_infos[input].value = info->value;
    t->given_infos[input] = &t->input_infos[input];
    t->given[input] = info->value ? info->value : tensor;
    if (info->value || !(lowering_for(t->node)->base.host_inputs & FR_INPUT(input)))
        return fits_device(tensor) && (info->value || !fr_op_reads_for_shape(t->node->op, input));
    if (tensor->count <= MOST_INVENTED_ELEMENTS)
        tensor->data = fr_arena_array(&t->arena, tensor->count, fr_dtype_size(tensor->dtype));
    return tensor->data != NULL;
}

/* False if no shapes come of it that give the node work. */
static bool invent_operands(trial *t) {
    const fr_node *node = t->node;
    for (int i = 0; i < node->input_count; i++)
        if (fr_node_input(node, i) && !invent_input(t, i, &fr_node_input(node, i)->info))
            return false;
    fr_inference inference = {node->op,           node->attrs,    node->input_count,
                              node->output_count, t->given_infos, t->output_infos,
                              .err = &t->err};
    if (fr_inference_run(&inference) != FR_OK)
        return false;
    bool has_work = false;
    for (int i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        t->wanted[i] = &t->outputs[i];
        if (fr_info_to_value(&t->output_infos[i], t->wanted[i], &t->err) != FR_OK ||
            !fits_device(t->wanted[i]))
            return false;
        has_work |= t->wanted[i]->count > 0;
    }
    return has_work;
}

/* Any other failure is left for a run to report, since it may be due to the shapes. */
static bool is_refused(trial *t, fr_dml_device *device) {
    const fr_node *node = t->node;
    fr_dml_job job = {device,
                      .call = {node->op, node->attrs, node->input_count, node->output_count,
                               t->given, t->wanted, .scratch = &t->arena, .err = &t->err},
                      .variant = lowering_for(node)->base.variant};
    return invent_operands(t) && lowering_for(node)->describe(&job) == FR_NOT_IMPLEMENTED;
}

const char *fr_dml_objection(const fr_provider *provider, const fr_node *node) {
    if (!lowering_for(node)->describe || node->input_count > FR_GPU_MOST_OPERANDS ||
        node->output_count > FR_GPU_MOST_OPERANDS)
        return NULL;
    fr_arena *lasting = &node->graph->model->arena;
    trial t = {node, .arena = fr_arena_make(lasting->allocator)};
    const bool fails = is_refused(&t, (fr_dml_device *)provider->device);
    fr_arena_deinit(&t.arena);
    if (!fails)
        return NULL;
    const char *reason = fr_arena_string(lasting, t.err.message);
    return reason ? reason : "DirectML cannot compile it";
}

/* ---- Fusion ---- */

static bool is_waiting(const fr_node *node) {
    return fr_gpu_owns(node) && !fr_gpu_step_of(node);
}

/* The waiting node that alone reads the result, if it keeps the shape. Else NULL. */
static fr_node *follower_of(const fr_node *node) {
    for (int i = 1; i < node->output_count; i++)
        if (node->outputs[i])
            return NULL;
    const fr_edge *result = node->outputs[0];
    fr_node *next = result ? fr_edge_sole_user(result) : NULL;
    return is_waiting(next) && next->graph == node->graph && next->outputs[0] &&
                   fr_info_same_shape(&result->info, &next->outputs[0]->info)
               ? next
               : NULL;
}

static bool is_activation(const fr_node *node) {
    if (!node || !fr_dtype_in(node->outputs[0]->info.dtype, FR_DML_REALS))
        return false;
    for (int i = 1; node->op == &fr_op_clip && i < node->input_count; i++) {
        const fr_edge *bound = fr_node_input(node, i);
        if (bound && !(bound->constant && bound->info.value))
            return false;
    }
    return node->op->as_activation != NULL;
}

/* A tail's input of one element stays on the host, and so cannot be an addend. */
static bool adds_tensor(const fr_node *node) {
    return node && node->op == &fr_op_add && fr_info_count(&fr_node_input(node, 0)->info) != 1 &&
           fr_info_count(&fr_node_input(node, 1)->info) != 1;
}

/* The last node of a chain becomes its step, and the others go. */
fr_status fr_dml_fuse(fr_graph *graph, fr_error *err) {
    for (fr_node *node = graph->first, *previous = NULL; node;
         node = previous ? previous->next : graph->first) {
        fr_node *chain[3] = {node};
        int count = 1;
        if (is_waiting(node) && lowering_for(node)->takes_activation) {
            if (node->op == &fr_op_matmul && adds_tensor(follower_of(node)))
                chain[count++] = follower_of(node);
            fr_node *next = follower_of(chain[count - 1]);
            if (is_activation(next))
                chain[count++] = next;
        }
        if (count > 1)
            FR_TRY(fr_gpu_make_chain_step(chain, count, err));
        else
            previous = node;
    }
    return FR_OK;
}
