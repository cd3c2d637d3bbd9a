/* Assembling a model from what a file says, whatever its format.
 *
 * Files join nodes by name, in any order. So a reader gives each graph a scope, and then
 *   1. defines the constants,  2. adds the inputs,  3. declares the outputs of all nodes,
 *   4. adds the nodes, looking up their inputs,  5. sets the outputs. */
#ifndef FR_FORMATS_LOADER_H
#define FR_FORMATS_LOADER_H

#include "formats/model.h"
#include "formats/text.h"

/* An initializer that could not be read. */
typedef struct fr_flaw {
    const fr_edge *edge;
    const char *message;
} fr_flaw;

typedef struct fr_loader {
    fr_model *model;
    const fr_read_settings *settings;
    const char *path;  /* NULL for a model given as bytes */
    size_t size_bytes; /* of the model without its external data */
    fr_error *err;
    fr_arena scratch; /* lasts while the model is read */
    int depth;
    size_t sparse_bytes; /* of the sparse tensors so far, once dense */

    FR_VECTOR(fr_property) properties;
    FR_VECTOR(fr_opset) opsets;
    FR_VECTOR(fr_operator_count *) operators;
    fr_table operators_by_domain;
    fr_table data_files, opened_files; /* by location, and by real path or supplied name */
    fr_table replaced;                 /* the names of the added initializers that were used */
    FR_VECTOR(fr_edge *) overridable_inputs;
    FR_VECTOR(fr_flaw) flaws;
    fr_edge omitted; /* what the name of a function's omitted input stands for */
} fr_loader;

/* The names of one graph, or of one call of a function. Starts zeroed but for its first fields. */
typedef struct fr_scope {
    fr_graph *graph;
    const struct fr_scope *outer; /* where names that are not here are looked up, or NULL */
    bool is_call;
    fr_table edges;
    fr_table reserved; /* edges that names take when they are defined: a caller's outputs */
} fr_scope;

/* What a file says of a node apart from its connections and attributes. */
typedef struct fr_node_header {
    fr_string name, domain, op_type;
    int64_t opset;
    size_t input_count, output_count;
} fr_node_header;

/* Spells "ai.onnx" as "". */
static inline fr_string fr_canonical_domain(fr_string domain) {
    return fr_text_is(domain, "ai.onnx") ? fr_text_of("") : domain;
}

/* ---- Bookkeeping: loader.c ---- */

/* Stores a copy of an item under a name, in scratch memory, in place of any other. */
fr_status fr_loader_remember(fr_loader *l, fr_table *table, fr_string name, const void *item,
                             size_t item_bytes);

/* Adds to the model's size, in proportion to which it may use memory. */
void fr_loader_count_bytes(fr_loader *l, size_t size_bytes);

/* Bounds a reader's recursion. */
fr_status fr_loader_descend(fr_loader *l);

static inline fr_status fr_loader_ascend(fr_loader *l, fr_status status) {
    l->depth--;
    return status;
}

/* These pass a status on; after a failure, they say where it happened. */
static inline fr_status fr_loader_blame(fr_loader *l, const char *kind, fr_string name,
                                        fr_status status) {
    if (status != FR_OK)
        fr_error_prefix(l->err, "%s '%.*s'", kind, FR_TEXT_ARGS(name));
    return status;
}

fr_status fr_loader_blame_node(fr_loader *l, fr_string name, fr_string op_type, fr_status status);

/* Completes the description and sorts the graph. */
fr_status fr_loader_finish(fr_loader *l);

/* ---- Attributes, which get their name when they are added: loader.c ---- */

/* Of int64_t or float, by their size. */
fr_attribute fr_numbers_attribute(size_t item_bytes, const void *items, size_t count);
fr_status fr_loader_string_attribute(fr_loader *l, fr_string text, fr_attribute *attribute);

/* The caller fills in `strings`. */
fr_status fr_loader_strings_attribute(fr_loader *l, size_t count, fr_string **strings,
                                      fr_attribute *attribute);

/* An empty subgraph of `owner`, and its scope. */
fr_status fr_loader_graph_attribute(fr_loader *l, const fr_scope *outer, fr_node *owner,
                                    fr_scope *inner, fr_attribute *attribute);

/* For a type of attribute that no operator has, such as a list of graphs: fails, unless only the
 * description is wanted. */
fr_status fr_loader_refuse_attribute(fr_loader *l, int64_t type, fr_attribute *stand_in);

/* Copies the name, and lists of numbers, which need not be aligned. */
fr_status fr_loader_add_attribute(fr_loader *l, fr_node *node, fr_string name,
                                  fr_attribute attribute);

/* ---- Names, edges and nodes: scope.c ---- */

/* Only the main graph's ports are described. Those of a subgraph are left to inference. */
static inline bool fr_scope_is_main(const fr_scope *scope) {
    return !scope->graph->owner;
}

/* What the caller has added in place of a constant, which then need only be described; or NULL. */
const fr_value *fr_scope_replacement(const fr_loader *l, const fr_scope *scope, fr_string name);

/* Takes over the value's reference. Of two constants with one name, the later wins. */
fr_status fr_scope_define_constant(fr_loader *l, fr_scope *scope, fr_string name, fr_value *value);

/* The same, after reading the value gave `status`. As in ONNX Runtime, a failure counts only if the
 * initializer turns out to be used, and then as FR_FAIL. */
fr_status fr_scope_define_initializer(fr_loader *l, fr_scope *scope, fr_string name,
                                      fr_status status, fr_value *value);

fr_status fr_scope_add_input(fr_loader *l, fr_scope *scope, fr_string name, const fr_port *type);

/* Makes the edge for a node's output, unless the name is empty. */
fr_status fr_scope_declare(fr_loader *l, fr_scope *scope, fr_string name);

/* Gives a function's input or output the caller's edge, which may be NULL. */
fr_status fr_scope_bind_input(fr_loader *l, fr_scope *scope, fr_string name, fr_edge *edge);
fr_status fr_scope_bind_output(fr_loader *l, fr_scope *scope, fr_string name, fr_edge *edge);

/* The edge is NULL for what is omitted, as by an empty name. */
fr_status fr_scope_find(fr_loader *l, const fr_scope *scope, fr_string name, fr_edge **edge);

/* Notes the element type that the file gives a value of this scope. What makes no sense is ignored.
 */
void fr_scope_note_dtype(const fr_scope *scope, fr_string name, int64_t dtype);

fr_status fr_scope_add_node(fr_loader *l, fr_scope *scope, const fr_node_header *header,
                            fr_node **node);
fr_status fr_scope_connect_input(fr_loader *l, const fr_scope *scope, fr_node *node, int index,
                                 fr_string name);
fr_status fr_scope_connect_output(fr_loader *l, const fr_scope *scope, fr_node *node, int index,
                                  fr_string name);

fr_status fr_scope_set_output_count(fr_loader *l, fr_scope *scope, size_t count);
fr_status fr_scope_set_output(fr_loader *l, fr_scope *scope, int index, fr_string name,
                              const fr_port *type);

/* ---- The description: describe.c ---- */

typedef struct fr_model_header {
    fr_string producer_name, producer_version, domain, description, graph_name, graph_description;
    int64_t ir_version, model_version;
} fr_model_header;

fr_status fr_describe_model(fr_loader *l, const fr_model_header *header);
fr_status fr_describe_property(fr_loader *l, fr_string key, fr_string value);
fr_status fr_describe_opset(fr_loader *l, fr_string domain, int64_t version);
fr_status fr_describe_operator_use(fr_loader *l, fr_string domain, fr_string op_type);
fr_status fr_describe_port(fr_loader *l, fr_port_role role, fr_string name, const fr_port *type);
fr_status fr_describe_finish(fr_loader *l);

/* A type is made from the inside out: a tensor, its dimensions, then the containers around it. */
#define FR_UNKNOWN_TYPE ((fr_port){.name = "", .type = "", .rank = FR_UNKNOWN_RANK})
fr_status fr_type_set_tensor(fr_loader *l, fr_port *type, int64_t dtype);
fr_status fr_type_set_rank(fr_loader *l, fr_port *type, size_t rank);
fr_status fr_type_set_dim(fr_loader *l, fr_port *type, size_t axis, int64_t size, fr_string name,
                          fr_string denotation);
fr_status fr_type_wrap_in_sequence(fr_loader *l, fr_port *type);
fr_status fr_type_wrap_in_map(fr_loader *l, fr_port *type, int64_t key_dtype);
fr_status fr_type_wrap_in_optional(fr_loader *l, fr_port *type);

#endif
