/* Chooses the writer for a model, and which weights go into a data file. */
#include <inttypes.h>

#include "base/file.h"
#include "formats/onnx/onnx.h"
#include "formats/ort/ort.h"
#include "formats/source.h"

/* The most that Google's libraries read, of protobuf and FlatBuffers alike. */
#define LARGEST_FILE_BYTES ((uint64_t)INT32_MAX)

/* Whatever its case, and whatever the locale. */
static bool is_ort_extension(const char *dot) {
    return strlen(dot) == 4 && (dot[1] | 0x20) == 'o' && (dot[2] | 0x20) == 'r' &&
           (dot[3] | 0x20) == 't';
}

fr_format fr_format_of(const char *path, fr_format chosen) {
    const char *extension = strrchr(path, '.');
    if (chosen != FR_FORMAT_BY_NAME)
        return chosen;
    return extension && is_ort_extension(extension) ? FR_FORMAT_ORT : FR_FORMAT_ONNX;
}

/* Aligned, so that readers may use them where they lie. */
static fr_status move_weights_out(fr_export *e, fr_parts *data) {
    static const char zeros[FR_ALIGNMENT];
    uint64_t offset = 0;
    for (size_t i = 0; i < e->weights.count; i++) {
        fr_weight *weight = &e->weights.items[i];
        if (weight->stored.size < FR_MAX(e->settings->least_external_bytes, 1))
            continue;
        const fr_string padding = {zeros, (size_t)(0 - offset) % sizeof zeros};
        weight->is_external = true;
        weight->offset = offset + padding.size;
        offset = weight->offset + weight->stored.size;
        if (!FR_PUSH(&e->scratch, data, padding) || !FR_PUSH(&e->scratch, data, weight->stored))
            return fr_out_of_memory(e->err);
    }
    return FR_OK;
}

static fr_status name_data_file(fr_export *e, const char *path, const char **data_path) {
    const char *own_name = fr_path_name(path);
    e->data_name = *e->settings->data_name ? e->settings->data_name
                                           : fr_arena_format(&e->scratch, "%s.data", own_name);
    *data_path = e->data_name ? fr_arena_format(&e->scratch, "%.*s%s", (int)(own_name - path), path,
                                                e->data_name)
                              : NULL;
    if (!*data_path)
        return fr_out_of_memory(e->err);
    if (!fr_location_stays_inside(e->data_name) ||
        fr_text_is(fr_location_key(fr_text_of(e->data_name)), own_name))
        return fr_fail(e->err, FR_INVALID_ARGUMENT,
                       "its data file must be another file inside its folder, named by a relative "
                       "path, not '%.256s'",
                       e->data_name);
    return FR_OK;
}

/* Makes the rope afresh if the weights have to go elsewhere. */
static fr_status encode_onnx(fr_export *e, const char *path, fr_rope *out, fr_file_contents *data) {
    if (!*e->settings->data_name) {
        fr_onnx_write(e, out);
        if (out->size <= LARGEST_FILE_BYTES)
            return FR_OK;
        *out = (fr_rope){.arena = out->arena};
    }
    fr_parts parts = {0};
    FR_TRY(name_data_file(e, path, &data->path));
    FR_TRY(move_weights_out(e, &parts));
    data->parts = parts.items;
    data->part_count = parts.count;
    fr_onnx_write(e, out);
    return FR_OK;
}

static fr_status encode(fr_export *e, const char *path, fr_file_contents *model,
                        fr_file_contents *data) {
    const bool is_ort = fr_format_of(path, e->settings->format) == FR_FORMAT_ORT;
    fr_rope out = {.arena = &e->scratch};
    FR_TRY(fr_export_plan(e));
    FR_TRY(is_ort ? fr_ort_write(e, &out) : encode_onnx(e, path, &out, data));
    if (out.size > LARGEST_FILE_BYTES)
        return fr_fail(e->err, FR_FAIL,
                       "it takes %" PRIu64 " bytes, but the format allows 2 GB; %s", out.size,
                       is_ort ? "save it as ONNX" : "lower optimized_model_data_threshold");
    FR_TRY(fr_rope_finish(&out, e->err));
    *model = (fr_file_contents){path, out.parts.items, out.parts.count};
    return FR_OK;
}

fr_status fr_model_write(fr_model *model, const char *path, const fr_write_settings *settings,
                         fr_error *err) {
    fr_export e = {.model = model,
                   .settings = settings,
                   .err = err,
                   .scratch = fr_arena_make(model->arena.allocator)};
    fr_file_contents files[2] = {0};
    fr_status status = encode(&e, path, &files[0], &files[1]);
    if (status != FR_OK)
        fr_error_prefix(err, "cannot write '%.800s'", path);
    else
        status = fr_files_write(files, files[1].part_count ? 2 : 1, err);
    fr_arena_deinit(&e.scratch);
    fr_source_evict_all(model);
    return status;
}
