/* The model as a graph, from loading until the program is built.
 *
 * Nodes are joined by edges, each with one producer and a list of uses. One model has one space of
 * edges: a subgraph uses outer edges directly, so use counts are exact and moving a node between
 * graphs renames nothing. Edges have dense ids, for side tables. Everything lives in the model's
 * arena; functions that make something return NULL or false when out of memory. */
#ifndef FR_GRAPH_GRAPH_H
#define FR_GRAPH_GRAPH_H

#include "base/deadline.h"
#include "graph/attribute.h"
#include "graph/description.h"
#include "tensor/info.h"

typedef struct fr_model fr_model;
typedef struct fr_graph fr_graph;
typedef struct fr_node fr_node;
typedef struct fr_edge fr_edge;

/* One input of a node. */
typedef struct fr_use {
    fr_edge *edge; /* NULL for an omitted optional input */
    fr_node *node;
    struct fr_use *previous, *next; /* among the uses of the edge */
} fr_use;

struct fr_edge {
    size_t id;
    const char *name;  /* for messages; not unique */
    fr_node *producer; /* NULL for a graph's input and for a constant */
    fr_use *uses;
    size_t use_count;
    fr_info info;
    fr_dtype declared_dtype; /* a hint for custom operators, read only if there are any */
    /* A constant's value. The elements of a large one may be an unaligned view of the model's
     * bytes, and then info.value is NULL: see fr_edge_load. */
    fr_value *constant;
    fr_value *default_value; /* of an overridable input; may be such a view too */
};

struct fr_node {
    fr_graph *graph; /* NULL once removed */
    fr_node *previous, *next;
    const char *name; /* the user's; never empty once loaded */
    const char *domain, *op_type;
    int opset; /* the version of its domain that it is written in */
    int input_count, output_count;
    fr_use *inputs;
    fr_edge **outputs; /* NULL for an omitted optional output */
    FR_VECTOR(fr_attribute) attributes;

    const struct fr_op *op; /* with `attrs`, set by fr_node_resolve */
    void *attrs;
    const struct fr_provider *provider; /* set by partitioning */
    size_t mark;                        /* for the algorithm that is running */
};

struct fr_graph {
    fr_model *model;
    fr_node *owner;        /* whose attribute it is; NULL for the main graph */
    fr_node *first, *last; /* in an order of execution */
    FR_VECTOR(fr_edge *) inputs;
    fr_node sink; /* in no list; its inputs are the graph's outputs */
    /* The types that the file gives a subgraph's inputs and outputs: hints, which nothing checks.
     */
    FR_VECTOR(fr_port) declared_inputs, declared_outputs;
};

/* Bytes that constants may view. */
typedef struct fr_source {
    const char *bytes;
    size_t size;
    /* Either may be NULL. `evict` drops a range from memory, to be read again if touched. */
    void (*evict)(const struct fr_source *source, const void *begin, size_t size);
    void (*close)(struct fr_source *source);
} fr_source;

struct fr_model {
    fr_arena arena;
    fr_arena lasting; /* what the program inherits: parsed attributes */
    fr_heap heap;     /* for the elements of constants */
    fr_symbols symbols;
    FR_VECTOR(fr_edge *) edges;     /* by id */
    FR_VECTOR(fr_source *) sources; /* by address, highest first */
    /* The main graph's inputs are the description's inputs followed by its overridable ones, and
     * its outputs are the description's outputs. */
    fr_description *description;
    fr_graph *graph;
    fr_deadline *deadline; /* for loading it; may be NULL */
    size_t size_bytes;     /* of its files, and of what the caller supplies in their place */
    /* What constant folding has used of its allowances. */
    uint64_t folded_bytes, folded_cost;
    /* While the model is optimised for a file: the opset that new nodes must belong to. Else 0. */
    int saved_opset;
    bool is_seeded; /* whether random operators without a seed derive theirs from `next_seed` */
    uint64_t next_seed;
};

/* The loop's body may remove the current node, and may insert before it or right after it; nodes so
 * inserted are not visited. It must not remove a later node. */
#define FR_EACH_NODE(node, graph)                                                                  \
    for (fr_node *node = (graph)->first, *node##_next; node && (node##_next = node->next, true);   \
         node = node##_next)

#define FR_EACH_USE(use, edge) for (fr_use *use = (edge)->uses; use; use = use->next)

#define FR_EACH_SUBGRAPH(subgraph, node)                                                           \
    for (fr_graph *subgraph = fr_node_subgraph_after(node, NULL); subgraph;                        \
         subgraph = fr_node_subgraph_after(node, subgraph))

/* ---- Models and graphs ---- */

/* Has an empty description and an empty main graph. */
fr_model *fr_model_create(const fr_allocator *allocator);
void fr_model_destroy(fr_model *model);

/* The model then closes it, even after a failure. */
bool fr_model_add_source(fr_model *model, fr_source *source);

/* Lets the system drop the pages behind a value that views a source. */
void fr_model_evict(const fr_model *model, const fr_value *value);

fr_graph *fr_graph_create(fr_model *model, fr_node *owner);

static inline int fr_graph_output_count(const fr_graph *graph) {
    return graph->sink.input_count;
}

static inline fr_edge *fr_graph_output(const fr_graph *graph, int index) {
    return graph->sink.inputs[index].edge;
}

/* Orders the nodes, in subgraphs too, keeping their order where it is valid. Fails on a cycle. */
fr_status fr_graph_sort(fr_graph *graph, fr_error *err);

/* ---- Edges ---- */

/* Nothing is known about it. `name` must outlive the model. */
fr_edge *fr_edge_create(fr_model *model, const char *name);

/* Makes an edge a constant that shares `value`, cutting it off from its producer. */
bool fr_edge_set_constant(fr_model *model, fr_edge *edge, const fr_value *value);

/* Makes a constant's elements aligned, copying them if need be, and so sets info.value. */
fr_status fr_edge_load(fr_model *model, fr_edge *edge, fr_error *err);

/* Frees the elements of a constant that nothing uses. */
void fr_edge_discard_if_unused(fr_model *model, fr_edge *edge);

void fr_edge_replace_uses(fr_edge *edge, fr_edge *replacement);

/* The one node that uses the edge, once; NULL if there are more or it is a graph's output. */
fr_node *fr_edge_sole_user(const fr_edge *edge);

/* ---- Nodes ---- */

/* Adds a node before `successor`, or at the end if that is NULL. It has no name or operator, and
 * its inputs and outputs are all omitted. */
fr_node *fr_node_create(fr_graph *graph, fr_node *successor, int input_count, int output_count);

/* Disconnects the node's inputs, those inside its subgraphs too, and unlinks it. */
void fr_node_remove(fr_node *node);

void fr_node_move(fr_node *node, fr_graph *graph, fr_node *successor);

/* NULL if omitted or past the end. */
static inline fr_edge *fr_node_input(const fr_node *node, int index) {
    return index < node->input_count ? node->inputs[index].edge : NULL;
}

void fr_node_set_input(fr_node *node, int index, fr_edge *edge);
bool fr_node_set_input_count(fr_node *node, int count);

/* Makes the node the edge's producer, in place of any other. */
void fr_node_set_output(fr_node *node, int index, fr_edge *edge);

/* NULL if absent. */
fr_attribute *fr_node_attribute(const fr_node *node, const char *name);

/* Adds an attribute, or replaces the one of its name. Copies lists of ints and floats. */
bool fr_node_set_attribute(fr_node *node, fr_attribute attribute);

fr_graph *fr_node_subgraph_after(const fr_node *node, const fr_graph *previous);

/* Puts the node's name and operator before the message. */
void fr_node_blame(const fr_node *node, fr_error *err);

#endif
