/* A model is not trusted with the rest of the disk: it could hand out any file as its weights. */
#include "formats/source.h"

#include "base/file.h"
#include "formats/identify.h"

typedef struct file_source {
    fr_source source; /* first, so that its pointer converts back */
    fr_file file;
} file_source;

static void evict_range(const fr_source *source, const void *begin, size_t size) {
    fr_file_evict(&((const file_source *)source)->file, begin, size);
}

static void close_file(fr_source *source) {
    fr_file_close(&((file_source *)source)->file);
}

fr_status fr_source_open(fr_model *model, const char *path, const fr_source **source,
                         fr_error *err) {
    file_source *opened = FR_NEW(&model->arena, file_source, 1);
    if (!opened)
        return fr_out_of_memory(err);
    FR_TRY(fr_file_open(path, model->arena.allocator, &opened->file, err));
    opened->source = (fr_source){opened->file.bytes, opened->file.size, evict_range, close_file};
    *source = &opened->source;
    return fr_model_add_source(model, &opened->source) ? FR_OK : fr_out_of_memory(err);
}

void fr_source_evict_all(const fr_model *model) {
    for (size_t i = 0; i < model->sources.count; i++) {
        const fr_source *source = model->sources.items[i];
        if (source->evict)
            source->evict(source, source->bytes, source->size);
    }
}

bool fr_location_stays_inside(const char *location) {
    int depth = 0;
    for (const char *part = location; *part && depth >= 0;
         part += strspn(part, FR_PATH_SEPARATORS)) {
        const fr_string name = {part, strcspn(part, FR_PATH_SEPARATORS)};
        depth += fr_text_is(name, "..") ? -1 : !fr_text_is(name, ".");
        part += name.size;
    }
    return depth > 0 && !strspn(location, FR_PATH_SEPARATORS) && !strpbrk(location, FR_DRIVE_MARKS);
}

/* Both paths are resolved. */
static bool is_within(const char *path, const char *folder) {
    const size_t size = strlen(folder);
    return strncmp(path, folder, size) == 0 && (path[size] == '/' || folder[size - 1] == '/');
}

/* A Hugging Face cache keeps links in REPO/snapshots/... to the files in REPO/blobs. */
static bool is_blob_of_snapshot(const char *path, const char *folder) {
    for (const char *at = folder; (at = strstr(at, "/snapshots/")); at++) {
        const size_t size = (size_t)(at - folder);
        if (strncmp(path, folder, size) == 0 && is_within(path + size, "/blobs"))
            return true;
    }
    return false;
}

/* Where the model is itself a link, its data may be beside the file that it links to. */
static fr_status check_confined(fr_loader *l, const char *path, const char *folder) {
    FR_TRY(fr_path_resolve(&l->scratch, folder, &folder, l->err));
    if (is_within(path, folder) || is_blob_of_snapshot(path, folder))
        return FR_OK;
    const char *model;
    if (l->path && fr_path_resolve(&l->scratch, l->path, &model, l->err) == FR_OK) {
        const char *real_folder = fr_path_folder(&l->scratch, model);
        if (!real_folder)
            return fr_out_of_memory(l->err);
        if (is_within(path, real_folder))
            return FR_OK;
    }
    return fr_fail(l->err, FR_FAIL, "it links to '%s', outside the model's folder '%s'", path,
                   folder);
}

static fr_status count_once(fr_loader *l, fr_string key, const fr_source *source) {
    void **slot = fr_table_slot(&l->opened_files, &l->scratch, key.data, key.size);
    if (!slot)
        return fr_out_of_memory(l->err);
    if (!*slot)
        fr_loader_count_bytes(l, source->size);
    *slot = (void *)source;
    return FR_OK;
}

static fr_status open_confined(fr_loader *l, fr_string location, const fr_source **source) {
    const char *folder = l->settings->external_data_folder;
    if (!folder || !*folder) {
        if (!l->path)
            return fr_fail(l->err, FR_FAIL,
                           "a model given as bytes has no folder to look in; load it by its path, "
                           "set the option external_data_folder, or supply the file "
                           "(in JavaScript, through externalData)");
        folder = fr_path_folder(&l->scratch, l->path);
    }
    const char *name = fr_text_copy(&l->scratch, location);
    const char *path = folder && name ? fr_arena_format(&l->scratch, "%s/%s", folder, name) : NULL;
    if (!path)
        return fr_out_of_memory(l->err);
    if (strlen(name) != location.size || !fr_location_stays_inside(name))
        return fr_fail(l->err, FR_FAIL, "its path must be relative and inside the model's folder");
    if (fr_path_resolve(&l->scratch, path, &path, l->err) != FR_OK) {
        fr_error_append(l->err, "; the model needs this file beside it");
        return l->err->status = FR_FAIL;
    }
    FR_TRY(check_confined(l, path, folder));
    if (!fr_path_is_plain_file(path))
        return fr_fail(l->err, FR_FAIL, "'%s' is not a regular file", path);
    /* A file has many names, but is opened and counted once. */
    *source = fr_table_get(&l->opened_files, path, strlen(path));
    if (!*source)
        FR_TRY(fr_source_open(l->model, path, source, l->err));
    FR_TRY(count_once(l, fr_text_of(path), *source));
    if (fr_text_starts_with((fr_string){(*source)->bytes, (*source)->size}, FR_GIT_LFS_MAGIC))
        return fr_fail(l->err, FR_FAIL, "it is " FR_GIT_LFS_VERDICT);
    return FR_OK;
}

fr_string fr_location_key(fr_string location) {
    while (fr_text_starts_with(location, "./"))
        location = fr_text_after(location, 2);
    return location;
}

fr_status fr_source_open_external(fr_loader *l, fr_string location, const fr_source **source) {
    const fr_string key = fr_location_key(location);
    *source = fr_table_get(&l->settings->external_files, key.data, key.size);
    if (*source)
        return count_once(l, key, *source);
    void **slot = fr_table_slot(&l->data_files, &l->scratch, location.data, location.size);
    if (!slot)
        return fr_out_of_memory(l->err);
    *source = *slot;
    if (!*source)
        FR_TRY(open_confined(l, location, source));
    *slot = (void *)*source;
    return FR_OK;
}
