#include "ops/parser.h"

#include <inttypes.h>
#include <string.h>

#define REJECT(parser, ...)                                                                        \
    do {                                                                                           \
        if ((parser)->status == FR_OK)                                                             \
            (parser)->status = fr_fail((parser)->err, FR_INVALID_GRAPH, __VA_ARGS__);              \
    } while (0)

static void *checked(fr_parser *parser, void *memory) {
    if (!memory && parser->status == FR_OK)
        parser->status = fr_out_of_memory(parser->err);
    return memory;
}

static const fr_attribute *find(fr_parser *parser, const char *name, fr_attribute_type type) {
    static const char *const type_names[] = {[FR_ATTRIBUTE_INT] = "an integer",
                                             [FR_ATTRIBUTE_FLOAT] = "a float",
                                             [FR_ATTRIBUTE_STRING] = "a string",
                                             [FR_ATTRIBUTE_INTS] = "a list of integers",
                                             [FR_ATTRIBUTE_FLOATS] = "a list of floats",
                                             [FR_ATTRIBUTE_STRINGS] = "a list of strings",
                                             [FR_ATTRIBUTE_TENSOR] = "a tensor",
                                             [FR_ATTRIBUTE_GRAPH] = "a graph",
                                             [FR_ATTRIBUTE_TYPE] = "a type"};
    fr_attribute *attribute = fr_node_attribute(parser->node, name);
    if (!attribute)
        return NULL;
    attribute->was_read = true;
    if (attribute->type == type)
        return attribute;
    REJECT(parser, "attribute '%s' must be %s, but is %s", name, type_names[type],
           type_names[attribute->type]);
    return NULL;
}

bool fr_attr_has(const fr_parser *parser, const char *name) {
    return fr_node_attribute(parser->node, name) != NULL;
}

void fr_attr_require(fr_parser *parser, const char *name) {
    if (!fr_attr_has(parser, name))
        REJECT(parser, "the required attribute '%s' is missing", name);
}

void fr_attr_ignore(fr_parser *parser, const char *name) {
    fr_attribute *attribute = fr_node_attribute(parser->node, name);
    if (attribute)
        attribute->was_read = true;
}

int64_t fr_attr_int(fr_parser *parser, const char *name, int64_t fallback) {
    const fr_attribute *attribute = find(parser, name, FR_ATTRIBUTE_INT);
    return attribute ? attribute->i : fallback;
}

int64_t fr_attr_int_in(fr_parser *parser, const char *name, int64_t fallback, int64_t least,
                       int64_t most) {
    const int64_t value = fr_attr_int(parser, name, fallback);
    if (value == fallback && !fr_attr_has(parser, name))
        return fallback;
    if (value >= least && value <= most)
        return value;
    REJECT(parser, "attribute '%s' must be from %" PRId64 " to %" PRId64 ", but is %" PRId64, name,
           least, most, value);
    return fallback;
}

bool fr_attr_bool(fr_parser *parser, const char *name, bool fallback) {
    return fr_attr_int(parser, name, fallback) != 0;
}

fr_dtype fr_attr_dtype(fr_parser *parser, const char *name, fr_dtype fallback) {
    return (fr_dtype)fr_attr_int_in(parser, name, fallback, FR_FLOAT32, FR_DTYPE_COUNT - 1);
}

float fr_attr_float(fr_parser *parser, const char *name, float fallback) {
    const fr_attribute *attribute = find(parser, name, FR_ATTRIBUTE_FLOAT);
    return attribute ? attribute->f : fallback;
}

static const char *keep_text(fr_parser *parser, fr_string text) {
    return checked(parser, fr_arena_text(parser->arena, text.data, text.size));
}

const char *fr_attr_string(fr_parser *parser, const char *name, const char *fallback) {
    const fr_attribute *attribute = find(parser, name, FR_ATTRIBUTE_STRING);
    const char *text = attribute ? keep_text(parser, attribute->s) : NULL;
    return text ? text : fallback;
}

int fr_attr_choice(fr_parser *parser, const char *name, const char *choices, int fallback) {
    const char *text = fr_attr_string(parser, name, NULL);
    if (!text)
        return fallback;
    const char *choice = choices;
    for (int index = 0; *choice; index++) {
        const size_t size = strcspn(choice, "|");
        if (size == strlen(text) && memcmp(choice, text, size) == 0)
            return index;
        choice += size + (choice[size] == '|');
    }
    REJECT(parser, "attribute '%s' must be one of %s, but is '%s'", name, choices, text);
    return fallback;
}

fr_ints fr_attr_ints(fr_parser *parser, const char *name) {
    const fr_attribute *list = find(parser, name, FR_ATTRIBUTE_INTS);
    if (!list)
        return (fr_ints){0};
    const int64_t *items =
        checked(parser, fr_arena_copy(parser->arena, list->ints, list->count * sizeof *items));
    return (fr_ints){items, items ? list->count : 0};
}

fr_floats fr_attr_floats(fr_parser *parser, const char *name) {
    const fr_attribute *list = find(parser, name, FR_ATTRIBUTE_FLOATS);
    if (!list)
        return (fr_floats){0};
    const float *items =
        checked(parser, fr_arena_copy(parser->arena, list->floats, list->count * sizeof *items));
    return (fr_floats){items, items ? list->count : 0};
}

static fr_string *keep_strings(fr_parser *parser, const fr_string *strings, size_t count) {
    fr_string *kept = checked(parser, FR_NEW(parser->arena, fr_string, count));
    for (size_t i = 0; kept && i < count; i++) {
        kept[i] = (fr_string){keep_text(parser, strings[i]), strings[i].size};
        if (!kept[i].data)
            return NULL;
    }
    return kept;
}

fr_strings fr_attr_strings(fr_parser *parser, const char *name) {
    const fr_attribute *list = find(parser, name, FR_ATTRIBUTE_STRINGS);
    const fr_string *items = list ? keep_strings(parser, list->strings, list->count) : NULL;
    return (fr_strings){items, items ? list->count : 0};
}

const fr_value *fr_attr_tensor(fr_parser *parser, const char *name) {
    const fr_attribute *attribute = find(parser, name, FR_ATTRIBUTE_TENSOR);
    if (!attribute)
        return NULL;
    fr_value *kept = checked(parser, fr_arena_copy(parser->arena, attribute->tensor, sizeof *kept));
    if (!kept)
        return NULL;
    kept->buffer = NULL;
    kept->data =
        kept->dtype == FR_STRING
            ? keep_strings(parser, kept->data, kept->count)
            : checked(parser, fr_arena_copy(parser->arena, kept->data, fr_value_bytes(kept)));
    return kept->data ? kept : NULL;
}

const fr_port *fr_attr_type(fr_parser *parser, const char *name) {
    const fr_attribute *attribute = find(parser, name, FR_ATTRIBUTE_TYPE);
    return attribute ? attribute->port : NULL;
}

const fr_graph *fr_attr_graph(fr_parser *parser, const char *name, int *index) {
    fr_attr_require(parser, name);
    const fr_attribute *attribute = find(parser, name, FR_ATTRIBUTE_GRAPH);
    if (!attribute)
        return NULL;
    int position = 0;
    FR_EACH_SUBGRAPH (subgraph, parser->node) {
        if (subgraph == attribute->graph && index)
            *index = position;
        position++;
    }
    return attribute->graph;
}
