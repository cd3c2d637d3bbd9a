/* Properties are fields at the top level of a ModelProto, where order does not matter. So the copy
 * is the file's bytes around the properties that go, followed by those that come. */
#include "formats/properties.h"

#include "base/file.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/onnx.h"
#include "formats/ort/ort.h"
#include "formats/protobuf.h"
#include "formats/source.h"

/* Two loaders, which find external data as they would for the original and for its copy. */
typedef struct copier {
    fr_loader original, copy;
    fr_arena *arena;
    fr_error *err;
    FR_VECTOR(fr_string) parts;
} copier;

/* Of a data file that `l` has opened. */
static fr_status resolve_data(copier *c, const fr_loader *l, fr_string location,
                              const char **path) {
    const char *folder = fr_path_folder(c->arena, l->path);
    *path = folder ? fr_arena_format(c->arena, "%s/%.*s", folder, (int)location.size, location.data)
                   : NULL;
    return *path ? fr_path_resolve(c->arena, *path, path, c->err) : fr_out_of_memory(c->err);
}

/* Another model's data often has the same name, and would load without complaint. */
static fr_status compare_data(copier *c, fr_string location) {
    const fr_source *wanted, *found;
    const char *wanted_path, *found_path, *target;
    FR_TRY(fr_source_open_external(&c->original, location, &wanted));
    FR_TRY(fr_source_open_external(&c->copy, location, &found));
    FR_TRY(resolve_data(c, &c->original, location, &wanted_path));
    FR_TRY(resolve_data(c, &c->copy, location, &found_path));
    if (fr_path_resolve(c->arena, c->copy.path, &target, &(fr_error){0}) == FR_OK &&
        (strcmp(target, wanted_path) == 0 || strcmp(target, found_path) == 0))
        return fr_fail(c->err, FR_INVALID_ARGUMENT, "it would be overwritten");
    if (strcmp(wanted_path, found_path) != 0 &&
        !fr_text_equal((fr_string){wanted->bytes, wanted->size},
                       (fr_string){found->bytes, found->size}))
        return fr_fail(c->err, FR_FAIL, "'%s' differs from the model's '%s'", found_path,
                       wanted_path);
    return FR_OK;
}

static fr_status check_tensor(void *context, fr_string tensor) {
    copier *c = context;
    const fr_string location = fr_onnx_external_entry(tensor, "location");
    if (!fr_pb_int(tensor, TENSOR_IS_EXTERNAL, false) ||
        fr_table_get(&c->copy.data_files, location.data, location.size))
        return FR_OK;
    return fr_loader_blame(&c->copy, "external data", location, compare_data(c, location));
}

static bool is_dropped(const fr_property_edit *edit, fr_string entry) {
    const fr_string key = fr_pb_bytes(entry, ENTRY_KEY);
    for (size_t i = 0; i < edit->count; i++)
        if (fr_text_is(key, edit->properties[i].key))
            return true;
    return !edit->keeps_others;
}

static bool add_part(copier *c, fr_string part) {
    return part.data && FR_PUSH(c->arena, &c->parts, part);
}

static bool add_kept_fields(copier *c, fr_string model, const fr_property_edit *edit) {
    for (fr_string field; fr_pb_next_field(&model, &field);) {
        const fr_string entry = fr_pb_bytes(field, MODEL_METADATA);
        if (!(entry.data && is_dropped(edit, entry)) && !add_part(c, field))
            return false;
    }
    return true;
}

static bool add_property(copier *c, fr_property property) {
    const fr_string key = fr_text_of(property.key), value = fr_text_of(property.value);
    const fr_string key_header = fr_pb_header(c->arena, ENTRY_KEY, key.size);
    const fr_string value_header = fr_pb_header(c->arena, ENTRY_VALUE, value.size);
    const size_t size = key_header.size + key.size + value_header.size + value.size;
    return add_part(c, fr_pb_header(c->arena, MODEL_METADATA, size)) && add_part(c, key_header) &&
           add_part(c, key) && add_part(c, value_header) && add_part(c, value);
}

static fr_status plan_copy(copier *c, fr_string model, const fr_property_edit *edit) {
    if (fr_ort_recognises(model))
        return fr_fail(c->err, FR_NOT_IMPLEMENTED,
                       "'%s' is in the ORT format; set the metadata of the ONNX model, and convert "
                       "that again",
                       c->original.path);
    FR_TRY(fr_onnx_visit_tensors(model, check_tensor, c));
    bool is_whole = add_kept_fields(c, model, edit);
    for (size_t i = 0; i < edit->count && is_whole; i++)
        is_whole = add_property(c, edit->properties[i]);
    return is_whole ? FR_OK : fr_out_of_memory(c->err);
}

fr_status fr_properties_write(fr_model *model, const char *path, const char *out_path,
                              const fr_property_edit *edit, fr_error *err) {
    const fr_read_settings settings = {.allocator = model->arena.allocator};
    const fr_loader loader = {.model = model,
                              .settings = &settings,
                              .err = err,
                              .scratch = fr_arena_make(settings.allocator)};
    copier c = {.original = loader, .copy = loader, .arena = &model->arena, .err = err};
    c.original.path = path;
    c.copy.path = out_path;
    const fr_source *file = model->sources.items[0];
    const fr_status status = plan_copy(&c, (fr_string){file->bytes, file->size}, edit);
    fr_arena_deinit(&c.original.scratch);
    fr_arena_deinit(&c.copy.scratch);
    if (status == FR_OK)
        return fr_file_write(out_path, c.parts.items, c.parts.count, err);
    fr_error_prefix(err, "cannot write '%s'", out_path);
    return status;
}
