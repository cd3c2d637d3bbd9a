/* Fills in a model's description: metadata, operator counts, and the types of its ports. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "formats/elements.h"
#include "formats/loader.h"

#define NEWEST_IR_VERSION 13

static fr_arena *arena_of(fr_loader *l) {
    return &l->model->description->arena;
}

static fr_status keep(fr_loader *l, fr_string text, const char **copy) {
    *copy = fr_text_copy(arena_of(l), text);
    return *copy ? FR_OK : fr_out_of_memory(l->err);
}

fr_status fr_describe_model(fr_loader *l, const fr_model_header *header) {
    fr_model_info *info = &l->model->description->info;
    info->ir_version = header->ir_version;
    info->model_version = header->model_version;
    if (info->ir_version > NEWEST_IR_VERSION)
        fr_log(l->settings->logger, FR_LOG_WARNING,
               "the model has IR version %" PRId64 "; the newest that is known is %d",
               info->ir_version, NEWEST_IR_VERSION);
    FR_TRY(keep(l, header->producer_name, &info->producer_name));
    FR_TRY(keep(l, header->producer_version, &info->producer_version));
    FR_TRY(keep(l, header->domain, &info->domain));
    FR_TRY(keep(l, header->description, &info->description));
    FR_TRY(keep(l, header->graph_name, &info->graph_name));
    return keep(l, header->graph_description, &info->graph_description);
}

fr_status fr_describe_property(fr_loader *l, fr_string key, fr_string value) {
    fr_property property;
    FR_TRY(keep(l, key, &property.key));
    FR_TRY(keep(l, value, &property.value));
    return FR_PUSH(arena_of(l), &l->properties, property) ? FR_OK : fr_out_of_memory(l->err);
}

fr_status fr_describe_opset(fr_loader *l, fr_string domain, int64_t version) {
    fr_opset opset = {.version = version};
    FR_TRY(keep(l, fr_canonical_domain(domain), &opset.domain));
    return FR_PUSH(arena_of(l), &l->opsets, opset) ? FR_OK : fr_out_of_memory(l->err);
}

/* The item that a table of tables holds under a name, made zeroed if it is new. */
static void *entry(fr_loader *l, fr_table *table, fr_string name, size_t item_bytes) {
    void **slot = table ? fr_table_slot(table, &l->scratch, name.data, name.size) : NULL;
    if (slot && !*slot)
        *slot = fr_arena_array(&l->scratch, 1, item_bytes);
    return slot ? *slot : NULL;
}

fr_status fr_describe_operator_use(fr_loader *l, fr_string domain, fr_string op_type) {
    domain = fr_canonical_domain(domain);
    fr_table *by_name = entry(l, &l->operators_by_domain, domain, sizeof *by_name);
    fr_operator_count *uses = entry(l, by_name, op_type, sizeof *uses);
    if (!uses)
        return fr_out_of_memory(l->err);
    if (uses->count++)
        return FR_OK;
    FR_TRY(keep(l, domain, &uses->domain));
    FR_TRY(keep(l, op_type, &uses->name));
    return FR_PUSH(&l->scratch, &l->operators, uses) ? FR_OK : fr_out_of_memory(l->err);
}

fr_status fr_describe_port(fr_loader *l, fr_port_role role, fr_string name, const fr_port *type) {
    fr_port port = *type;
    FR_TRY(keep(l, name, &port.name));
    return FR_PUSH(arena_of(l), &l->model->description->ports[role], port)
               ? FR_OK
               : fr_out_of_memory(l->err);
}

static int commonest_first(const void *left, const void *right) {
    const fr_operator_count *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    const int by_name = strcmp(a->name, b->name);
    return by_name ? by_name : strcmp(a->domain, b->domain);
}

fr_status fr_describe_finish(fr_loader *l) {
    fr_model_info *info = &l->model->description->info;
    fr_operator_count *operators = FR_NEW(arena_of(l), fr_operator_count, l->operators.count);
    if (!operators)
        return fr_out_of_memory(l->err);
    for (size_t i = 0; i < l->operators.count; i++)
        operators[i] = *l->operators.items[i];
    qsort(operators, l->operators.count, sizeof *operators, commonest_first);
    info->operators = operators;
    info->operator_count = l->operators.count;
    info->properties = l->properties.items;
    info->property_count = l->properties.count;
    info->opsets = l->opsets.items;
    info->opset_count = l->opsets.count;
    return FR_OK;
}

static fr_status spell(fr_loader *l, fr_port *type, const char *outer, const char *key,
                       const char *inner) {
    type->type = fr_arena_format(arena_of(l), "%s(%s%s%s)", outer, key, *key ? "," : "", inner);
    return type->type ? FR_OK : fr_out_of_memory(l->err);
}

fr_status fr_type_set_tensor(fr_loader *l, fr_port *type, int64_t dtype) {
    *type = FR_UNKNOWN_TYPE;
    if (dtype == FR_UNDEFINED)
        return FR_OK;
    type->kind = FR_TENSOR;
    FR_TRY(fr_dtype_from_file(dtype, &type->dtype, l->err));
    return spell(l, type, "tensor", "", fr_dtype_name(type->dtype));
}

fr_status fr_type_set_rank(fr_loader *l, fr_port *type, size_t rank) {
    type->rank = (int)rank;
    type->dims = FR_NEW(arena_of(l), int64_t, rank);
    type->dim_names = FR_NEW(arena_of(l), const char *, rank);
    type->dim_denotations = FR_NEW(arena_of(l), const char *, rank);
    return rank <= INT_MAX && type->dims && type->dim_names && type->dim_denotations
               ? FR_OK
               : fr_out_of_memory(l->err);
}

fr_status fr_type_set_dim(fr_loader *l, fr_port *type, size_t axis, int64_t size, fr_string name,
                          fr_string denotation) {
    ((int64_t *)type->dims)[axis] = FR_MAX(size, -1);
    if (denotation.size)
        FR_TRY(keep(l, denotation, (const char **)&type->dim_denotations[axis]));
    return size < 0 && name.size ? keep(l, name, (const char **)&type->dim_names[axis]) : FR_OK;
}

/* A container of something unknown stays unknown. */
static fr_status wrap(fr_loader *l, fr_port *type, fr_kind kind, const char *key) {
    const fr_port inner = *type;
    *type = FR_UNKNOWN_TYPE;
    if (inner.kind == FR_NONE)
        return FR_OK;
    type->kind = kind;
    type->dtype = inner.dtype;
    type->key_dtype = inner.key_dtype;
    return spell(l, type, kind == FR_MAP ? "map" : "seq", key, inner.type);
}

fr_status fr_type_wrap_in_sequence(fr_loader *l, fr_port *type) {
    return wrap(l, type, FR_SEQUENCE, "");
}

fr_status fr_type_wrap_in_map(fr_loader *l, fr_port *type, int64_t key_dtype) {
    FR_TRY(fr_dtype_from_file(key_dtype, &type->key_dtype, l->err));
    return wrap(l, type, FR_MAP, fr_dtype_name(type->key_dtype));
}

fr_status fr_type_wrap_in_optional(fr_loader *l, fr_port *type) {
    type->is_optional = true;
    return type->kind == FR_NONE ? FR_OK : spell(l, type, "optional", "", type->type);
}
