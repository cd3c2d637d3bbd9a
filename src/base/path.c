/* The part of file.h that is the same on every system. */
#include <string.h>

#include "base/file.h"

fr_status fr_file_write(const char *path, const fr_string *parts, size_t part_count,
                        fr_error *err) {
    return fr_files_write(&(fr_file_contents){path, parts, part_count}, 1, err);
}

const char *fr_path_folder(fr_arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    return slash == path ? "/" : fr_arena_text(arena, path, (size_t)(slash - path));
}
