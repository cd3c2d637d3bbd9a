/* Chooses the reader for a model's bytes. */
#include "formats/model.h"

#include "formats/identify.h"
#include "formats/onnx/onnx.h"
#include "formats/ort/ort.h"
#include "formats/source.h"

/* Writers put the IR version first. */
static bool starts_like_onnx(fr_string contents) {
    return contents.data[0] == '\x08';
}

/* What a file is says more than where its parsing stopped. */
static fr_status check_onnx(fr_string contents, fr_error *err) {
    const bool is_tensor = fr_onnx_is_tensor(contents);
    if (!is_tensor && fr_onnx_check(contents, err) == FR_OK)
        return FR_OK;
    const char *verdict = is_tensor ? "an ONNX tensor (a TensorProto), such as a model's test data"
                                    : fr_identify(contents);
    if (verdict)
        return fr_fail(err, FR_INVALID_PROTOBUF, "it is not an ONNX model: it looks like %s",
                       verdict);
    if (!starts_like_onnx(contents)) {
        fr_error_set(err, err->status, "it is not an ONNX or ORT model: it starts with the bytes");
        for (size_t i = 0; i < FR_MIN(contents.size, 8); i++)
            fr_error_append(err, " %02x", (uint8_t)contents.data[i]);
    }
    return err->status;
}

static fr_status read_any_format(fr_loader *l, fr_string contents) {
    l->size_bytes = contents.size;
    l->model->deadline = l->settings->deadline;
    fr_loader_count_bytes(l, contents.size);
    if (!contents.size)
        return fr_fail(l->err, FR_INVALID_ARGUMENT, "it is empty");
    if (fr_ort_recognises(contents)) {
        FR_TRY(fr_ort_read(l, contents));
    } else {
        FR_TRY(check_onnx(contents, l->err));
        FR_TRY(fr_onnx_read(l, contents));
    }
    /* The system has brought in the weights around each header that was read. */
    fr_source_evict_all(l->model);
    return fr_loader_finish(l);
}

static fr_status read_contents(fr_loader *l, fr_string contents) {
    const fr_status status = read_any_format(l, contents);
    if (status != FR_OK && l->path)
        fr_error_prefix(l->err, "cannot load '%s'", l->path);
    else if (status != FR_OK)
        fr_error_prefix(l->err, "cannot load the model");
    return status;
}

static fr_status read_file(fr_loader *l) {
    const fr_source *source;
    const fr_status status = fr_source_open(l->model, l->path, &source, l->err);
    if (status == FR_INVALID_ARGUMENT)
        return fr_fail(l->err, FR_INVALID_PROTOBUF,
                       "cannot load '%.800s': it is a directory; name the .onnx or .ort file in it",
                       l->path);
    FR_TRY(status);
    return read_contents(l, (fr_string){source->bytes, source->size});
}

/* `contents` counts only if there is no path. */
static fr_status read_model(const char *path, fr_string contents, const fr_read_settings *settings,
                            fr_model **model, fr_error *err) {
    fr_loader l = {.model = fr_model_create(settings->allocator),
                   .settings = settings,
                   .path = path,
                   .err = err,
                   .scratch = fr_arena_make(settings->allocator)};
    const fr_status status = !l.model ? fr_out_of_memory(err)
                             : path   ? read_file(&l)
                                      : read_contents(&l, contents);
    fr_arena_deinit(&l.scratch);
    if (status != FR_OK)
        fr_model_destroy(l.model);
    *model = status == FR_OK ? l.model : NULL;
    return status;
}

fr_status fr_model_read_file(const char *path, const fr_read_settings *settings, fr_model **model,
                             fr_error *err) {
    return read_model(path, (fr_string){0}, settings, model, err);
}

fr_status fr_model_read_bytes(const void *bytes, size_t size, const fr_read_settings *settings,
                              fr_model **model, fr_error *err) {
    return read_model(NULL, (fr_string){bytes, size}, settings, model, err);
}
