/* A model laid out as files of either format need it: every edge and node has a name of its own,
 * and all constants are initializers of the main graph. */
#ifndef FR_FORMATS_EXPORT_H
#define FR_FORMATS_EXPORT_H

#include "formats/model.h"
#include "formats/rope.h"

/* A constant, or the default of an overridable input. */
typedef struct fr_weight {
    const fr_edge *edge;
    const fr_value *value;
    fr_string stored; /* its raw data */
    bool is_external;
    uint64_t offset; /* in the data file */
} fr_weight;

/* Starts zeroed but for its first fields. */
typedef struct fr_export {
    fr_model *model;
    const fr_write_settings *settings;
    fr_error *err;
    fr_arena scratch;

    int64_t ir_version;
    const char **edge_names;            /* by id */
    FR_VECTOR(const char *) node_names; /* by mark */
    FR_VECTOR(fr_weight) weights;
    const char *data_name; /* of the file that holds the external weights */
    fr_table taken_edge_names, taken_node_names;
} fr_export;

/* Adds an Identity node wherever a graph's output cannot bear the name that it needs. */
fr_status fr_export_plan(fr_export *e);

/* "" for what is omitted. */
static inline const char *fr_export_name(const fr_export *e, const fr_edge *edge) {
    return edge ? e->edge_names[edge->id] : "";
}

/* What the model says of a graph's input or output. */
const fr_port *fr_export_input(const fr_graph *graph, size_t index);
const fr_port *fr_export_output(const fr_graph *graph, size_t index);

/* The raw data of a tensor, which is empty for strings. Packs narrow types into the rope's arena.
 */
fr_string fr_export_elements(fr_rope *rope, const fr_value *tensor);

/* As both formats number the types. */
int fr_attribute_type_number(fr_attribute_type type);

/* The outermost layer of a type as ONNX spells it, such as "map(int64,tensor(float))". */
typedef struct fr_type_layer {
    fr_kind kind;   /* FR_NONE for an optional */
    fr_dtype dtype; /* of a tensor's elements, or a map's keys */
    const char *inner;
} fr_type_layer;
fr_type_layer fr_type_peel(const char *spelling);

#endif
