/* Files are the host's: Node's file system, or a page's downloads. */
#include "base/file.h"

#include "base/wasm/host.h"

#define PATH_BYTES 4096

static fr_status explain(fr_status status, const char *action, const char *path,
                         const fr_host_reason *reason, fr_error *err) {
    return status == FR_OK
               ? FR_OK
               : fr_fail(err, status, "cannot %s '%.800s': %s", action, path, reason->text);
}

fr_status fr_file_open(const char *path, const fr_allocator *allocator, fr_file *file,
                       fr_error *err) {
    *file = (fr_file){.bytes = ""};
    fr_host_reason reason;
    size_t size;
    FR_TRY(explain(fr_host_file_size(path, &size, &reason), "open", path, &reason, err));
    if (!size)
        return FR_OK;
    char *bytes = fr_allocate(allocator, size);
    if (!bytes)
        return fr_out_of_memory(err);
    *file = (fr_file){bytes, size, allocator, size};
    const fr_status status = fr_host_read_file(path, bytes, size, &reason);
    if (status != FR_OK)
        fr_file_close(file);
    return explain(status, "read", path, &reason, err);
}

void fr_file_close(fr_file *file) {
    if (file->allocated_bytes)
        fr_release(file->allocator, (void *)file->bytes, file->allocated_bytes);
    *file = (fr_file){.bytes = ""};
}

void fr_file_evict(const fr_file *file, const void *begin, size_t size) {
    (void)file, (void)begin, (void)size;
}

/* Each file is drafted on the way down, and settled on the way back. */
fr_status fr_files_write(const fr_file_contents *files, size_t count, fr_error *err) {
    if (!count)
        return FR_OK;
    fr_host_reason reason;
    FR_TRY(explain(fr_host_draft_file(files->path, files->parts, files->part_count, &reason),
                   "write", files->path, &reason, err));
    const fr_status others = fr_files_write(files + 1, count - 1, err);
    const fr_status status = fr_host_settle_file(files->path, others == FR_OK, &reason);
    FR_TRY(others);
    return explain(status, "write", files->path, &reason, err);
}

fr_status fr_path_resolve(fr_arena *arena, const char *path, const char **resolved, fr_error *err) {
    char target[PATH_BYTES];
    fr_host_reason reason;
    FR_TRY(explain(fr_host_resolve_path(path, target, sizeof target, &reason), "open", path,
                   &reason, err));
    *resolved = fr_arena_string(arena, target);
    return *resolved ? FR_OK : fr_out_of_memory(err);
}

bool fr_path_is_plain_file(const char *path) {
    return fr_host_is_plain_file(path);
}
