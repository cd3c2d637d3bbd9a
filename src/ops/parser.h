/* Reading a node's attributes. The first mistake (a wrong type, a missing required attribute) is
 * remembered and fails the node afterwards, so a `parse` function need not check each call. An
 * attribute that nothing read is an error too. Whatever is returned lives as long as the session.
 */
#ifndef FR_OPS_PARSER_H
#define FR_OPS_PARSER_H

#include "graph/graph.h"

typedef struct fr_parser {
    const struct fr_op *op;
    const fr_node *node;
    int opset;
    fr_arena *arena; /* lasts as long as the session */
    fr_status status;
    fr_error *err;
} fr_parser;

/* `items` is NULL if the attribute is absent. */
typedef struct fr_ints {
    const int64_t *items;
    size_t count;
} fr_ints;

typedef struct fr_floats {
    const float *items;
    size_t count;
} fr_floats;

typedef struct fr_strings {
    const fr_string *items; /* each is also terminated */
    size_t count;
} fr_strings;

bool fr_attr_has(const fr_parser *parser, const char *name);
void fr_attr_require(fr_parser *parser, const char *name);

/* For an attribute that is understood and has no bearing on the result. */
void fr_attr_ignore(fr_parser *parser, const char *name);

int64_t fr_attr_int(fr_parser *parser, const char *name, int64_t fallback);
int64_t fr_attr_int_in(fr_parser *parser, const char *name, int64_t fallback, int64_t least,
                       int64_t most);
bool fr_attr_bool(fr_parser *parser, const char *name, bool fallback);
fr_dtype fr_attr_dtype(fr_parser *parser, const char *name, fr_dtype fallback);
float fr_attr_float(fr_parser *parser, const char *name, float fallback);
const char *fr_attr_string(fr_parser *parser, const char *name, const char *fallback);

/* The position of a string among `choices`, which reads "constant|reflect|edge". */
int fr_attr_choice(fr_parser *parser, const char *name, const char *choices, int fallback);

fr_ints fr_attr_ints(fr_parser *parser, const char *name);
fr_floats fr_attr_floats(fr_parser *parser, const char *name);
fr_strings fr_attr_strings(fr_parser *parser, const char *name);

/* NULL if absent. */
const fr_value *fr_attr_tensor(fr_parser *parser, const char *name);

/* These two live only as long as the graph. A subgraph is required; `index`, which may be NULL,
 * receives its number for fr_turn.next. */
const fr_port *fr_attr_type(fr_parser *parser, const char *name);
const fr_graph *fr_attr_graph(fr_parser *parser, const char *name, int *index);

#endif
