/* Which nodes run on the device. */
#include <string.h>

#include "ops/elementwise/function.h"
#include "providers/cpu/cpu.h"
#include "providers/gpu/lowering.h"

/* Shapes, and what is worked out from them, have no more elements than this. */
#define MOST_SHAPE_ELEMENTS 64

const fr_gpu_lowering *fr_gpu_lowering_of(const fr_op *op) {
    static const fr_gpu_lowering *const families[] = {
        fr_gpu_elementwise_lowerings, fr_gpu_movement_lowerings,  fr_gpu_indexing_lowerings,
        fr_gpu_reduce_lowerings,      fr_gpu_normalize_lowerings, fr_gpu_product_lowerings,
        fr_gpu_window_lowerings,      fr_gpu_resize_lowerings};
    for (size_t i = 0; i < FR_COUNT_OF(families); i++)
        for (const fr_gpu_lowering *lowering = families[i]; lowering->op; lowering++)
            if (lowering->op == op)
                return lowering;
    return fr_is_real_function(op) ? &fr_gpu_function_lowering : NULL;
}

static const fr_gpu_lowering *lowering_on(const fr_gpu_backend *backend, const fr_op *op) {
    return backend->library ? backend->library->lowering_of(op) : fr_gpu_lowering_of(op);
}

const fr_gpu_lowering *fr_gpu_lowering_for(const fr_node *node) {
    return fr_gpu_owns(node) ? lowering_on(fr_gpu_backend_of(node->provider), node->op)
                             : fr_gpu_lowering_of(node->op);
}

bool fr_gpu_takes_operator(const fr_op *op, bool only_gathers) {
    const fr_gpu_lowering *lowering = fr_gpu_lowering_of(op);
    return lowering && !(only_gathers && lowering->scatters);
}

static bool reads_shape_only(const fr_node *node) {
    return fr_op_has(node->op, FR_OP_READS_SHAPE_ONLY);
}

static bool is_host_input(const fr_node *node, const fr_gpu_lowering *lowering, int input) {
    return fr_op_reads_for_shape(node->op, input) ||
           (lowering && input < 32 && lowering->host_inputs & FR_INPUT(input));
}

static bool can_hold(const fr_gpu_backend *backend, const fr_edge *edge) {
    return !edge ||
           (edge->info.kind == FR_TENSOR && fr_dtype_in(edge->info.dtype, backend->dtypes));
}

static bool has_line(const char *lines, const char *wanted) {
    for (size_t size; *lines; lines += size + (lines[size] != '\0')) {
        size = strcspn(lines, "\n");
        if (size && strncmp(lines, wanted, size) == 0 && !wanted[size])
            return true;
    }
    return false;
}

static bool has_oversized_weight(const fr_gpu_backend *backend, const fr_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const fr_value *weight = fr_node_input(node, i) ? fr_node_input(node, i)->constant : NULL;
        if (weight && fr_value_bytes(weight) > backend->most_tensor_bytes)
            return true;
    }
    return false;
}

/* A node that only reads a shape is taken for now, so that it follows its input's layout. */
const char *fr_gpu_objection(const fr_provider *provider, const fr_node *node) {
    static const char unfit_type[] = "the device does not compute it in this type";
    const fr_gpu_backend *backend = fr_gpu_backend_of(provider);
    if (has_line(((const fr_gpu_provider *)provider)->cpu_node_names, node->name))
        return "the provider's options name it";
    if (reads_shape_only(node))
        return NULL;
    const fr_gpu_lowering *lowering = lowering_on(backend, node->op);
    if (!lowering || (backend->only_gathers && lowering->scatters))
        return "the provider has no kernel for the operator";
    if (node->outputs[0] && node->outputs[0]->info.dtype == FR_UNDEFINED)
        return "the rank or type of an input is not known before the run";
    for (int i = 0; i < node->input_count; i++)
        if (!is_host_input(node, lowering, i) && !can_hold(backend, fr_node_input(node, i)))
            return unfit_type;
    for (int i = 0; i < node->output_count; i++)
        if (!can_hold(backend, node->outputs[i]))
            return unfit_type;
    if (lowering->dtypes && !fr_dtype_in(fr_node_input(node, 0)->info.dtype, lowering->dtypes))
        return unfit_type;
    if (has_oversized_weight(backend, node))
        return "a weight is above the device's limit for a tensor";
    if (lowering->map && node->input_count > backend->most_buffers - 2)
        return "it has more inputs than a kernel can read";
    const char *reason = lowering->object ? lowering->object(backend, node) : NULL;
    return reason || !backend->library ? reason : backend->library->object(provider, node);
}

static bool is_small(const fr_edge *edge) {
    const int64_t count = edge ? fr_info_count(&edge->info) : 0;
    return count >= 0 && count <= MOST_SHAPE_ELEMENTS;
}

static bool is_heavy(const fr_node *node) {
    const fr_gpu_lowering *lowering = fr_gpu_lowering_of(node->op);
    return lowering && lowering->is_heavy;
}

/* ---- Islands: connected groups of the provider's nodes ---- */

typedef struct island {
    size_t parent;
    bool has_heavy_work, borders_cpu;
} island;

typedef struct islands {
    fr_arena arena;
    FR_VECTOR(island) items; /* a node's mark is its place here */
    const fr_provider *provider;
    const fr_logger *logger;
    size_t node_count, cpu_count;
} islands;

static size_t root_of(islands *all, size_t index) {
    island *items = all->items.items;
    while (items[index].parent != index)
        index = items[index].parent = items[items[index].parent].parent;
    return index;
}

static island *island_of(islands *all, const fr_node *node) {
    return &all->items.items[root_of(all, node->mark)];
}

static void join(islands *all, const fr_node *a, const fr_node *b) {
    island *kept = island_of(all, a), *joined = island_of(all, b);
    kept->has_heavy_work |= joined->has_heavy_work;
    kept->borders_cpu |= joined->borders_cpu;
    joined->parent = kept->parent;
}

static bool find_islands(islands *all, fr_graph *graph) {
    FR_EACH_NODE (node, graph) {
        node->mark = all->items.count;
        if (!FR_PUSH(&all->arena, &all->items, (island){node->mark, is_heavy(node), false}))
            return false;
        for (int i = 0; i < node->input_count && !reads_shape_only(node); i++) {
            const fr_node *producer =
                fr_node_input(node, i) ? fr_node_input(node, i)->producer : NULL;
            if (!producer)
                continue;
            if (fr_gpu_owns(node) && fr_gpu_owns(producer))
                join(all, node, producer);
            else
                island_of(all, fr_gpu_owns(node) ? node : producer)->borders_cpu = true;
        }
        FR_EACH_SUBGRAPH (subgraph, node)
            if (!find_islands(all, subgraph))
                return false;
    }
    return true;
}

static void drop_islands(islands *all, fr_graph *graph) {
    FR_EACH_NODE (node, graph) {
        const island *own = island_of(all, node);
        const char *reason = fr_gpu_objection(all->provider, node);
        if (!reason && own->borders_cpu && !own->has_heavy_work)
            reason = "it lies among the CPU's nodes, and copies would cost more than it does";
        if (reason) {
            node->provider = &fr_cpu_provider;
            fr_log(all->logger, FR_LOG_INFO, "provider %s declines node '%s' (%s): %s",
                   all->provider->name, node->name, node->op_type, reason);
        }
        all->node_count++;
        all->cpu_count += reason != NULL;
        FR_EACH_SUBGRAPH (subgraph, node)
            drop_islands(all, subgraph);
    }
}

fr_status fr_gpu_drop_islands(const fr_provider *provider, fr_model *model, const fr_logger *logger,
                              fr_error *err) {
    islands all = {
        .arena = fr_arena_make(model->arena.allocator), .provider = provider, .logger = logger};
    const bool has_memory = find_islands(&all, model->graph);
    if (has_memory) {
        drop_islands(&all, model->graph);
        fr_log(logger, FR_LOG_INFO, "provider %s takes %zu of %zu nodes, on %s", provider->name,
               all.node_count - all.cpu_count, all.node_count, provider->device->name);
    }
    fr_arena_deinit(&all.arena);
    return has_memory ? FR_OK : fr_out_of_memory(err);
}

/* ---- Shape arithmetic ---- */

typedef struct edge_facts {
    bool follows_from_shapes; /* and from constants */
    bool follows_from_host;   /* from those, and from a few numbers that were fed or the CPU made */
    bool gives_shapes;
} edge_facts;

static bool outputs_are_small(const fr_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (!is_small(node->outputs[i]))
            return false;
    return true;
}

static edge_facts trace_inputs(const fr_node *node, const edge_facts *facts) {
    edge_facts all = {true, true, false};
    for (int i = 0; i < node->input_count && !reads_shape_only(node); i++) {
        const fr_edge *input = fr_node_input(node, i);
        if (!input || input->constant)
            continue;
        all.follows_from_shapes &= facts[input->id].follows_from_shapes;
        all.follows_from_host &= facts[input->id].follows_from_host ||
                                 (!fr_gpu_owns(input->producer) && is_small(input));
    }
    return is_heavy(node) ? (edge_facts){0} : all;
}

static void trace_forwards(fr_graph *graph, edge_facts *facts) {
    FR_EACH_NODE (node, graph) {
        const edge_facts traced = node->op->advance ? (edge_facts){0} : trace_inputs(node, facts);
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                facts[node->outputs[i]->id] = traced;
        if (reads_shape_only(node) || (traced.follows_from_shapes && outputs_are_small(node)))
            node->provider = &fr_cpu_provider;
        FR_EACH_SUBGRAPH (subgraph, node)
            trace_forwards(subgraph, facts);
    }
}

static bool should_give_shapes(const fr_node *node, const edge_facts *facts) {
    for (int i = 0; i < node->output_count; i++) {
        const fr_edge *output = node->outputs[i];
        if (output && facts[output->id].gives_shapes && facts[output->id].follows_from_host)
            return true;
    }
    return false;
}

/* The condition of an If or a Loop counts as a shape: the host must have it to go on. */
static void trace_backwards(fr_graph *graph, edge_facts *facts) {
    for (fr_node *node = graph->last; node; node = node->previous) {
        FR_EACH_SUBGRAPH (subgraph, node)
            trace_backwards(subgraph, facts);
        const bool gives_shapes = should_give_shapes(node, facts);
        if (gives_shapes)
            node->provider = &fr_cpu_provider;
        const fr_gpu_lowering *lowering = fr_gpu_lowering_for(node);
        for (int i = 0; i < node->input_count && !reads_shape_only(node); i++) {
            const fr_edge *input = fr_node_input(node, i);
            if (input && (gives_shapes || is_host_input(node, lowering, i) ||
                          (node->op->advance && is_small(input))))
                facts[input->id].gives_shapes = true;
        }
    }
}

fr_status fr_gpu_keep_shapes_on_host(fr_model *model, fr_error *err) {
    edge_facts *facts = FR_NEW(&model->arena, edge_facts, model->edges.count);
    if (!facts)
        return fr_out_of_memory(err);
    trace_forwards(model->graph, facts);
    trace_backwards(model->graph, facts);
    return FR_OK;
}
