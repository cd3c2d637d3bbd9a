/* The part of file.h that is the same on every system. */
#include <string.h>

#include "base/file.h"

fr_status fr_file_write(const char *path, const fr_string *parts, size_t part_count,
                        fr_error *err) {
    return fr_files_write(&(fr_file_contents){path, parts, part_count}, 1, err);
}

const char *fr_path_name(const char *path) {
    for (const char *c = path; *c; c++)
        if (strchr(FR_PATH_SEPARATORS FR_DRIVE_MARKS, *c))
            path = c + 1;
    return path;
}

const char *fr_path_folder(fr_arena *arena, const char *path) {
    const size_t size = (size_t)(fr_path_name(path) - path);
    if (!size || !strchr(FR_PATH_SEPARATORS, path[size - 1]))
        return fr_arena_format(arena, "%.*s.", (int)size, path);
    /* A root keeps its separator: "C:" is the current folder of that drive. */
    const bool is_root = size == 1 || strchr(FR_DRIVE_MARKS, path[size - 2]);
    return fr_arena_text(arena, path, size - !is_root);
}
