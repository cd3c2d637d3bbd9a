/* Topological order, by a depth-first search with its own stack: chains can be very long. */
#include "graph/graph.h"

enum { UNSEEN, OPEN, PLACED };

typedef struct sorter {
    fr_graph *graph;
    fr_arena arena;
    FR_VECTOR(fr_node *) stack;
    fr_error *err;
} sorter;

/* Pushes the producers, in the graph being sorted, of what `node` or its subgraphs read. */
static fr_status push_producers(sorter *s, const fr_node *node) {
    for (int i = node->input_count; i-- > 0;) {
        fr_node *producer = node->inputs[i].edge ? node->inputs[i].edge->producer : NULL;
        if (!producer || producer->graph != s->graph || producer->mark == PLACED)
            continue;
        if (producer->mark == OPEN)
            return fr_fail(s->err, FR_FAIL, "the graph has a cycle through node '%s' (%s)",
                           producer->name, producer->op_type);
        if (!FR_PUSH(&s->arena, &s->stack, producer))
            return fr_out_of_memory(s->err);
    }
    FR_EACH_SUBGRAPH (subgraph, node) {
        FR_EACH_NODE (inner, subgraph)
            FR_TRY(push_producers(s, inner));
        FR_TRY(push_producers(s, &subgraph->sink));
    }
    return FR_OK;
}

/* Moves all that `root` waits for to just before it. */
static fr_status place(sorter *s, fr_node *root) {
    if (!FR_PUSH(&s->arena, &s->stack, root))
        return fr_out_of_memory(s->err);
    while (s->stack.count) {
        fr_node *node = s->stack.items[s->stack.count - 1];
        if (node->mark == UNSEEN) {
            node->mark = OPEN;
            FR_TRY(push_producers(s, node));
            continue;
        }
        if (node->mark == OPEN && node != root)
            fr_node_move(node, s->graph, root);
        node->mark = PLACED;
        s->stack.count--;
    }
    return FR_OK;
}

fr_status fr_graph_sort(fr_graph *graph, fr_error *err) {
    sorter s = {.graph = graph, .arena = fr_arena_make(graph->model->arena.allocator), .err = err};
    FR_EACH_NODE (node, graph)
        node->mark = UNSEEN;
    fr_status status = FR_OK;
    for (fr_node *node = graph->first; node && status == FR_OK; node = node->next)
        status = place(&s, node);
    fr_arena_deinit(&s.arena);
    FR_TRY(status);
    FR_EACH_NODE (node, graph)
        FR_EACH_SUBGRAPH (subgraph, node)
            FR_TRY(fr_graph_sort(subgraph, err));
    return FR_OK;
}
