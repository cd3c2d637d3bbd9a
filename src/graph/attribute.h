/* A node's attributes, as the file has them. */
#ifndef FR_GRAPH_ATTRIBUTE_H
#define FR_GRAPH_ATTRIBUTE_H

#include "tensor/value.h"

typedef enum fr_attribute_type {
    FR_ATTRIBUTE_INT,
    FR_ATTRIBUTE_FLOAT,
    FR_ATTRIBUTE_STRING,
    FR_ATTRIBUTE_INTS,
    FR_ATTRIBUTE_FLOATS,
    FR_ATTRIBUTE_STRINGS,
    FR_ATTRIBUTE_TENSOR, /* sparse ones are made dense */
    FR_ATTRIBUTE_GRAPH,
    FR_ATTRIBUTE_TYPE
} fr_attribute_type;

typedef struct fr_attribute {
    const char *name;
    fr_attribute_type type;
    bool was_read;
    size_t count; /* of a list */
    union {
        int64_t i;
        float f;
        fr_string s;
        const int64_t *ints;
        const float *floats;
        const fr_string *strings;
        const fr_value *tensor; /* borrows its elements, which may be unaligned */
        struct fr_graph *graph;
        const fr_port *port; /* a type; its name is empty */
    };
} fr_attribute;

static inline fr_attribute fr_int_attribute(const char *name, int64_t value) {
    return (fr_attribute){.name = name, .type = FR_ATTRIBUTE_INT, .i = value};
}

static inline fr_attribute fr_float_attribute(const char *name, float value) {
    return (fr_attribute){.name = name, .type = FR_ATTRIBUTE_FLOAT, .f = value};
}

static inline fr_attribute fr_ints_attribute(const char *name, const int64_t *ints, size_t count) {
    return (fr_attribute){.name = name, .type = FR_ATTRIBUTE_INTS, .count = count, .ints = ints};
}

/* `text` must outlive the model. */
fr_attribute fr_string_attribute(const char *name, const char *text);

/* Views a number or a text as a scalar, and a list as a vector. Not for a graph or a type. */
fr_value fr_attribute_as_tensor(const fr_attribute *attribute);

#endif
