/* Chooses the reader for a model's bytes. */
#include "formats/model.h"

#include "formats/onnx/onnx.h"
#include "formats/source.h"

static fr_status read_contents(fr_builder *b, fr_string contents) {
    b->size_bytes = contents.size;
    if (!contents.size)
        return fr_fail(b->err, FR_INVALID_ARGUMENT, "it is empty");
    FR_TRY(fr_onnx_check(contents, b->err));
    FR_TRY(fr_onnx_read(b, contents));
    return fr_builder_finish(b);
}

static fr_status read_file(fr_builder *b) {
    const fr_source *source;
    FR_TRY(fr_source_open(b->model, b->path, &source, b->err));
    return read_contents(b, (fr_string){source->bytes, source->size});
}

/* `contents` counts only if there is no path. */
static fr_status read_model(const char *path, fr_string contents, const fr_read_settings *settings,
                            fr_model **model, fr_error *err) {
    fr_builder b = {.model = fr_model_create(settings->allocator),
                    .settings = settings,
                    .path = path,
                    .err = err,
                    .scratch = fr_arena_make(settings->allocator)};
    const fr_status status = !b.model ? fr_out_of_memory(err)
                             : path   ? read_file(&b)
                                      : read_contents(&b, contents);
    fr_arena_deinit(&b.scratch);
    if (status != FR_OK)
        fr_model_destroy(b.model);
    *model = status == FR_OK ? b.model : NULL;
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
