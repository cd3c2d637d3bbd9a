#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define FIRST_READ_BYTES ((size_t)64 << 10)

/* Protobuf's own limit, which also ends the reading of an endless device. */
#define LONGEST_STREAM_BYTES ((size_t)2 << 30)

static fr_status fail_on(const char *action, const char *path, int code, fr_error *err) {
    const fr_status status = code == ENOENT || code == ENOTDIR ? FR_NO_SUCH_FILE
                             : code == EISDIR                  ? FR_INVALID_ARGUMENT
                                                               : FR_FAIL;
    return fr_fail(err, status, "cannot %s '%.800s': %s", action, path, strerror(code));
}

/* The static functions that return an int return 0 or a value of errno. */
static int grow(fr_file *file) {
    if (file->allocated_bytes >= LONGEST_STREAM_BYTES)
        return EFBIG;
    const size_t larger = FR_MAX(file->allocated_bytes * 2, FIRST_READ_BYTES);
    char *bytes = fr_allocate(file->allocator, larger);
    if (!bytes)
        return ENOMEM;
    memcpy(bytes, file->bytes, file->size);
    if (file->allocated_bytes)
        fr_release(file->allocator, (void *)file->bytes, file->allocated_bytes);
    file->bytes = bytes;
    file->allocated_bytes = larger;
    return 0;
}

static int read_to_end(int descriptor, fr_file *file) {
    for (;;) {
        const int code = file->size == file->allocated_bytes ? grow(file) : 0;
        if (code)
            return code;
        const ssize_t count =
            read(descriptor, (char *)file->bytes + file->size, file->allocated_bytes - file->size);
        if (count > 0)
            file->size += (size_t)count;
        else if (count == 0)
            return 0;
        else if (errno != EINTR)
            return errno;
    }
}

static int map_or_read(int descriptor, fr_file *file) {
    struct stat facts;
    size_t size;
    if (fstat(descriptor, &facts) != 0)
        return errno;
    if (S_ISDIR(facts.st_mode))
        return EISDIR;
    if (!fr_size_from(facts.st_size, &size))
        return EFBIG;
    const void *mapping = S_ISREG(facts.st_mode) && size
                              ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                              : MAP_FAILED;
    if (mapping == MAP_FAILED)
        return read_to_end(descriptor, file);
    file->bytes = mapping;
    file->size = size;
    return 0;
}

fr_status fr_file_open(const char *path, const fr_allocator *allocator, fr_file *file,
                       fr_error *err) {
    *file = (fr_file){.bytes = "", .allocator = allocator};
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail_on("open", path, errno, err);
    const int code = map_or_read(descriptor, file);
    close(descriptor);
    if (!code)
        return FR_OK;
    fr_file_close(file);
    return fail_on("read", path, code, err);
}

void fr_file_close(fr_file *file) {
    if (file->allocated_bytes)
        fr_release(file->allocator, (void *)file->bytes, file->allocated_bytes);
    else if (file->size)
        munmap((void *)file->bytes, file->size);
    *file = (fr_file){.bytes = ""};
}

void fr_file_evict(const fr_file *file, const void *begin, size_t size) {
    if (file->allocated_bytes || !size)
        return;
    /* Pages shared with a neighbouring range go too: the mapping is never written to. */
    const size_t lead = (uintptr_t)begin % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)begin - lead, size + lead, MADV_DONTNEED);
}

static int write_all(int descriptor, fr_string part) {
    while (part.size) {
        const ssize_t count = write(descriptor, part.data, part.size);
        if (count >= 0)
            part = (fr_string){part.data + count, part.size - (size_t)count};
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static int write_and_close(int descriptor, const fr_string *parts, size_t part_count) {
    int code = 0;
    for (size_t i = 0; i < part_count && !code; i++)
        code = write_all(descriptor, parts[i]);
    return close(descriptor) != 0 && !code ? errno : code;
}

/* A file that is written, but not yet in its place. */
typedef struct draft {
    char temporary[PATH_MAX]; /* empty if there is nothing to put in place */
    char target[PATH_MAX];
} draft;

/* `existing` describes the file that is replaced, whose permissions carry over; it may be NULL. */
static int write_beside(draft *d, const struct stat *existing, const fr_file_contents *file) {
    const char *slash = strrchr(d->target, '/');
    if ((size_t)snprintf(d->temporary, sizeof d->temporary, "%.*s.ferrule-%ld-%" PRId64 ".tmp",
                         slash ? (int)(slash + 1 - d->target) : 0, d->target, (long)getpid(),
                         fr_clock_ns()) >= sizeof d->temporary)
        return ENAMETOOLONG;
    const int descriptor = open(d->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return errno;
    if (existing)
        fchmod(descriptor, existing->st_mode & 0777);
    const int code = write_and_close(descriptor, file->parts, file->part_count);
    if (code)
        unlink(d->temporary);
    return code;
}

static int write_draft(draft *d, const fr_file_contents *file) {
    struct stat facts;
    if (stat(file->path, &facts) != 0)
        return errno == ENAMETOOLONG || (size_t)snprintf(d->target, sizeof d->target, "%s",
                                                         file->path) >= sizeof d->target
                   ? ENAMETOOLONG
                   : write_beside(d, NULL, file);
    /* A link stays a link, and a pipe or a device is written to, not replaced. */
    if (S_ISREG(facts.st_mode) && realpath(file->path, d->target))
        return write_beside(d, &facts, file);
    d->temporary[0] = '\0';
    const int descriptor = open(file->path, O_WRONLY | O_CLOEXEC);
    return descriptor < 0 ? errno : write_and_close(descriptor, file->parts, file->part_count);
}

/* Each draft is written on the way down, and put in its place on the way back. */
fr_status fr_files_write(const fr_file_contents *files, size_t count, fr_error *err) {
    if (!count)
        return FR_OK;
    draft d;
    const int code = write_draft(&d, files);
    if (code)
        return fail_on("write", files->path, code, err);
    fr_status status = fr_files_write(files + 1, count - 1, err);
    if (status == FR_OK && d.temporary[0] && rename(d.temporary, d.target) != 0)
        status = fail_on("write", files->path, errno, err);
    if (status != FR_OK && d.temporary[0])
        unlink(d.temporary);
    return status;
}

fr_status fr_path_resolve(fr_arena *arena, const char *path, const char **resolved, fr_error *err) {
    char target[PATH_MAX];
    if (!realpath(path, target))
        return fail_on("open", path, errno, err);
    *resolved = fr_arena_string(arena, target);
    return *resolved ? FR_OK : fr_out_of_memory(err);
}

bool fr_path_is_plain_file(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode);
}

const char *fr_path_from_environment(fr_arena *arena, const char *variable) {
    (void)arena;
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

fr_status fr_folder_create(fr_arena *arena, const char *path, fr_error *err) {
    char *part = fr_arena_string(arena, path);
    if (!part)
        return fr_out_of_memory(err);
    for (char *slash = strchr(part, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(part, S_IRWXU); /* a failure that matters fails the last one too */
        *slash = '/';
    }
    return mkdir(path, S_IRWXU) == 0 || errno == EEXIST ? FR_OK
                                                        : fail_on("create", path, errno, err);
}
