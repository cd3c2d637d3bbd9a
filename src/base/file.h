/* Whole files, read and written, and their paths. Every message names the path. */
#ifndef FR_BASE_FILE_H
#define FR_BASE_FILE_H

#include "base/arena.h"
#include "base/status.h"

/* The contents of a file, read-only. */
typedef struct fr_file {
    const char *bytes; /* never NULL */
    size_t size;
    const fr_allocator *allocator;
    size_t allocated_bytes; /* 0 if the file is mapped */
} fr_file;

/* Maps the file, or reads it if it cannot be mapped (a pipe). Fails with FR_NO_SUCH_FILE, with
 * FR_INVALID_ARGUMENT for a directory, or with FR_FAIL. */
fr_status fr_file_open(const char *path, const fr_allocator *allocator, fr_file *file,
                       fr_error *err);
void fr_file_close(fr_file *file);

/* Lets the system drop a range from memory; it is read again if touched. */
void fr_file_evict(const fr_file *file, const void *begin, size_t size);

/* Writes the parts one after another. A failure leaves an existing file whole. */
fr_status fr_file_write(const char *path, const fr_string *parts, size_t part_count, fr_error *err);

typedef struct fr_file_contents {
    const char *path;
    const fr_string *parts;
    size_t part_count;
} fr_file_contents;

/* The same for files that belong together: none is replaced until all are written. */
fr_status fr_files_write(const fr_file_contents *files, size_t count, fr_error *err);

/* What parts the names in a path, and what else no name can contain. */
#ifdef _WIN32
#define FR_PATH_SEPARATORS "/\\"
#define FR_DRIVE_MARKS ":"
#else
#define FR_PATH_SEPARATORS "/"
#define FR_DRIVE_MARKS ""
#endif

/* The absolute path of something that exists, free of links and dots, and with forward slashes. */
fr_status fr_path_resolve(fr_arena *arena, const char *path, const char **resolved, fr_error *err);

/* The folder that holds `path`, or NULL when out of memory. */
const char *fr_path_folder(fr_arena *arena, const char *path);

/* What follows the last separator, or the drive. */
const char *fr_path_name(const char *path);

/* NULL if the variable is unset or empty. Not in WebAssembly. */
const char *fr_path_from_environment(fr_arena *arena, const char *variable);

/* False for directories, pipes and devices. */
bool fr_path_is_plain_file(const char *path);

/* Makes a folder and its missing parents, for this user alone. One that exists is left as it is.
 * Not in WebAssembly. */
fr_status fr_folder_create(fr_arena *arena, const char *path, fr_error *err);

#endif
