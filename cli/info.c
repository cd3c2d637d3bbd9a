/* `ferrule info`: what a model file says about itself. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "json.h"
#include "system.h"
#include "text.h"

static const struct section {
    fr_port_role role;
    const char *title;
    const char *key;
} sections[] = {
    {FR_PORT_INPUT, "Inputs", "inputs"},
    {FR_PORT_OVERRIDABLE, "Inputs with a default", "overridable_initializers"},
    {FR_PORT_OUTPUT, "Outputs", "outputs"},
};
enum { SECTION_COUNT = sizeof sections / sizeof *sections };

/* ---- Text ---- */

/* An empty field is left out. A long one, such as a vocabulary, is cut. */
static void print_field(const char *name, int width, const char *value) {
    enum { LONGEST_BYTES = 160 };
    const size_t size = strlen(value);
    if (!size)
        return;
    size_t shown = size < LONGEST_BYTES ? size : LONGEST_BYTES;
    while (shown && (value[shown] & 0xC0) == 0x80)
        shown--; /* to the start of a character */
    print_label(name, width);
    put_bytes(stdout, value, shown);
    if (shown < size)
        printf("... (%zu bytes; --json has all)", size);
    putchar('\n');
}

static void print_header(const fr_model_info *info) {
    enum { WIDTH = 11 };
    puts("Model");
    char *producer = format_text("%s%s%s", info->producer_name,
                                 info->producer_version[0] ? " " : "", info->producer_version);
    print_field("producer", WIDTH, producer);
    free(producer);
    print_field("graph", WIDTH, info->graph_name);
    print_field("domain", WIDTH, info->domain);
    print_field("description", WIDTH, info->description);
    if (info->model_version != INT64_MAX) {
        print_label("version", WIDTH);
        printf("%" PRId64 "\n", info->model_version);
    }
    print_label("IR version", WIDTH);
    printf("%" PRId64 "\n", info->ir_version);
    print_label("opsets", WIDTH);
    for (size_t i = 0; i < info->opset_count; i++) {
        fputs(i ? ", " : "", stdout);
        put_text(stdout, info->opsets[i].domain[0] ? info->opsets[i].domain : "ai.onnx");
        printf(" %" PRId64, info->opsets[i].version);
    }
    putchar('\n');
}

static void print_port_type(const fr_port *port) {
    if (port->kind != FR_TENSOR || port->rank < 0) {
        fputs(port->type, stdout);
        return;
    }
    printf("%s[", fr_dtype_name(port->dtype));
    for (int axis = 0; axis < port->rank; axis++) {
        fputs(axis ? "," : "", stdout);
        if (port->dims[axis] >= 0)
            printf("%" PRId64, port->dims[axis]);
        else
            put_text(stdout, port->dim_names[axis] ? port->dim_names[axis] : "?");
    }
    fputs(port->is_optional ? "], optional" : "]", stdout);
}

static void print_ports(const fr_model_info *info, const struct section *section) {
    const size_t count = fr_model_port_count(info, section->role);
    int width = 0;
    for (size_t i = 0; i < count; i++)
        width = widen_for(width, fr_model_port(info, section->role, i)->name);
    if (count)
        printf("\n%s\n", section->title);
    for (size_t i = 0; i < count; i++) {
        const fr_port *port = fr_model_port(info, section->role, i);
        print_label(port->name, width);
        print_port_type(port);
        putchar('\n');
    }
}

static void print_properties(const fr_model_info *info) {
    int width = 0;
    for (size_t i = 0; i < info->property_count; i++)
        width = widen_for(width, info->properties[i].key);
    if (info->property_count)
        puts("\nMetadata");
    for (size_t i = 0; i < info->property_count; i++) {
        const fr_property *property = &info->properties[i];
        print_field(property->key, width, property->value[0] ? property->value : "(empty)");
    }
}

static void print_operators(const fr_model_info *info) {
    size_t node_count = 0;
    for (size_t i = 0; i < info->operator_count; i++)
        node_count += info->operators[i].count;
    printf("\nOperators (%zu node%s)\n", node_count, node_count == 1 ? "" : "s");
    for (size_t i = 0; i < info->operator_count; i++) {
        const fr_operator_count *op = &info->operators[i];
        printf("%7zu  ", op->count);
        print_operator(op);
        putchar('\n');
    }
}

static void print_info(const fr_model_info *info) {
    print_header(info);
    for (size_t i = 0; i < SECTION_COUNT; i++)
        print_ports(info, &sections[i]);
    print_properties(info);
    print_operators(info);
}

/* ---- JSON ---- */

static void write_shape(json *out, const fr_port *port) {
    if (port->rank < 0) {
        json_literal(out, "shape", "null");
        return;
    }
    json_open(out, "shape", '[');
    for (int axis = 0; axis < port->rank; axis++) {
        if (port->dims[axis] >= 0)
            json_integer(out, NULL, port->dims[axis]);
        else if (port->dim_names[axis])
            json_string(out, NULL, port->dim_names[axis]);
        else
            json_literal(out, NULL, "null");
    }
    json_close(out, ']');
}

static void write_ports(json *out, const fr_model_info *info, const struct section *section) {
    json_open(out, section->key, '[');
    for (size_t i = 0; i < fr_model_port_count(info, section->role); i++) {
        const fr_port *port = fr_model_port(info, section->role, i);
        json_open(out, NULL, '{');
        json_string(out, "name", port->name);
        json_string(out, "type", port->type);
        write_shape(out, port);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_operators(json *out, const fr_model_info *info) {
    json_open(out, "opsets", '[');
    for (size_t i = 0; i < info->opset_count; i++) {
        json_open(out, NULL, '{');
        json_string(out, "domain", info->opsets[i].domain);
        json_integer(out, "version", info->opsets[i].version);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_open(out, "operators", '[');
    for (size_t i = 0; i < info->operator_count; i++) {
        json_open(out, NULL, '{');
        json_string(out, "domain", info->operators[i].domain);
        json_string(out, "name", info->operators[i].name);
        json_integer(out, "count", (int64_t)info->operators[i].count);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_info(json *out, const fr_model_info *info) {
    json_open(out, NULL, '{');
    json_string(out, "producer_name", info->producer_name);
    json_string(out, "producer_version", info->producer_version);
    json_string(out, "domain", info->domain);
    json_string(out, "description", info->description);
    json_string(out, "graph_name", info->graph_name);
    json_string(out, "graph_description", info->graph_description);
    json_integer(out, "ir_version", info->ir_version);
    if (info->model_version == INT64_MAX)
        json_literal(out, "model_version", "null");
    else
        json_integer(out, "model_version", info->model_version);
    for (size_t i = 0; i < SECTION_COUNT; i++)
        write_ports(out, info, &sections[i]);
    json_open(out, "metadata", '{');
    for (size_t i = 0; i < info->property_count; i++)
        json_string(out, info->properties[i].key, info->properties[i].value);
    json_close(out, '}');
    write_operators(out, info);
    json_close(out, '}');
}

static bool execute_info(const arguments *args) {
    fr_model_info *info = NULL;
    fr_error err;
    if (!succeeded(fr_model_info_load(args->model, &info, &err), &err))
        return false;
    if (args->wants_json)
        write_info(&(json){0}, info);
    else
        print_info(info);
    fr_model_info_destroy(info);
    return true;
}

const command info_command = {
    .id = COMMAND_INFO,
    .name = "info",
    .operands = "MODEL",
    .summary = "Print a model's inputs, outputs, metadata and operator counts",
    .details = "Print a model's inputs, outputs, metadata and operator counts, as they are in the "
               "file. The model is not prepared to run, so its operators need not be supported.",
    .execute = execute_info,
};
