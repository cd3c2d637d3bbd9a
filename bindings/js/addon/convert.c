/* Errors, and small values on their way between JavaScript and C. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "addon.h"

typedef struct scratch_block {
    struct scratch_block *previous;
    max_align_t items[];
} scratch_block;

void *scratch_array(scratch *memory, size_t count, size_t item_bytes) {
    if (count > (SIZE_MAX - sizeof(scratch_block)) / item_bytes)
        return NULL;
    const size_t unit_count = count * item_bytes / sizeof(max_align_t) + 1;
    if (unit_count <= sizeof memory->first / sizeof(max_align_t) - memory->used_count) {
        memory->used_count += unit_count;
        return &memory->first[memory->used_count - unit_count];
    }
    scratch_block *block = calloc(1, sizeof *block + count * item_bytes);
    if (!block)
        return NULL;
    block->previous = memory->last;
    memory->last = block;
    return block->items;
}

void scratch_free(scratch *memory) {
    for (scratch_block *block; (block = memory->last); free(block))
        memory->last = block->previous;
}

fr_status fail(fr_error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    return err->status = FR_FAIL;
}

/* The failure takes the place of any exception that it left pending. */
fr_status fail_from_napi(napi_env env, fr_error *err) {
    const napi_extended_error_info *info;
    const bool is_known = napi_get_last_error_info(env, &info) == napi_ok && info->error_message;
    fail(err, "a call of Node-API failed: %s", is_known ? info->error_message : "no reason given");
    napi_value exception;
    napi_get_and_clear_last_exception(env, &exception);
    return FR_FAIL;
}

fr_status out_of_memory(fr_error *err) {
    return fail(err, "out of memory");
}

fr_status read_text(napi_env env, napi_value string, scratch *memory, fr_string *text,
                    fr_error *err) {
    size_t size;
    TRY_NAPI(napi_get_value_string_utf8(env, string, NULL, 0, &size));
    char *bytes = scratch_array(memory, size + 1, 1);
    if (!bytes)
        return out_of_memory(err);
    TRY_NAPI(napi_get_value_string_utf8(env, string, bytes, size + 1, &size));
    *text = (fr_string){bytes, size};
    return FR_OK;
}

fr_status read_name(napi_env env, napi_value string, scratch *memory, const char **name,
                    fr_error *err) {
    fr_string text = {"", 0};
    TRY(read_text(env, string, memory, &text, err));
    *name = text.data;
    return strlen(text.data) == text.size
               ? FR_OK
               : fail(err, "a name or a path has a NUL character after '%.200s'", text.data);
}

fr_status read_list(napi_env env, napi_value object, const char *field, napi_value *list,
                    uint32_t *count, fr_error *err) {
    TRY_NAPI(napi_get_named_property(env, object, field, list));
    TRY_NAPI(napi_get_array_length(env, *list, count));
    return FR_OK;
}

fr_status read_setting(napi_env env, napi_value pair, scratch *memory, fr_property *setting,
                       fr_error *err) {
    napi_value name, value;
    TRY_NAPI(napi_get_element(env, pair, 0, &name));
    TRY_NAPI(napi_get_element(env, pair, 1, &value));
    TRY(read_name(env, name, memory, &setting->key, err));
    return read_name(env, value, memory, &setting->value, err);
}
