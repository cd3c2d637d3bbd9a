#include "base/file.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/thread.h"
#include "base/windows/names.h"

#include <aclapi.h>

#define FIRST_READ_BYTES ((size_t)64 << 10)

/* Protobuf's own limit, which also ends the reading of an endless device. */
#define LONGEST_STREAM_BYTES ((size_t)2 << 30)

/* A single transfer has a size of 32 bits, and on a network drive a lower limit. */
#define LARGEST_TRANSFER_BYTES ((size_t)16 << 20)

/* As on other systems, a file that is open can still be renamed or deleted. */
#define SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

/* The static functions that return a DWORD return 0 or a code of GetLastError. */
static DWORD code_unless(bool has_succeeded) {
    if (has_succeeded)
        return 0;
    const DWORD code = GetLastError();
    return code ? code : ERROR_GEN_FAILURE;
}

static DWORD open_wide(const wchar_t *path, DWORD access, HANDLE *handle) {
    /* Without access, the point is to ask about it, and it may be a folder. */
    *handle = CreateFileW(path, access, SHARE_ALL, NULL, OPEN_EXISTING,
                          access ? 0 : FILE_FLAG_BACKUP_SEMANTICS, NULL);
    const DWORD code = code_unless(*handle != INVALID_HANDLE_VALUE);
    if (code != ERROR_ACCESS_DENIED)
        return code;
    const DWORD attributes = GetFileAttributesW(path);
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY)
               ? FR_IS_A_DIRECTORY
               : code;
}

static DWORD open_existing(const char *path, DWORD access, HANDLE *handle) {
    fr_arena arena = fr_arena_make(&fr_system_allocator);
    const wchar_t *wide = fr_wide_path(&arena, path);
    const DWORD code = wide ? open_wide(wide, access, handle) : code_unless(false);
    fr_arena_deinit(&arena);
    return code;
}

static bool is_plain_file(HANDLE handle) {
    BY_HANDLE_FILE_INFORMATION facts;
    return GetFileType(handle) == FILE_TYPE_DISK && GetFileInformationByHandle(handle, &facts) &&
           !(facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY);
}

/* ---- Reading ---- */

static DWORD grow(fr_file *file) {
    if (file->allocated_bytes >= LONGEST_STREAM_BYTES)
        return ERROR_FILE_TOO_LARGE;
    const size_t larger = FR_MAX(file->allocated_bytes * 2, FIRST_READ_BYTES);
    char *bytes = fr_allocate(file->allocator, larger);
    if (!bytes)
        return ERROR_NOT_ENOUGH_MEMORY;
    memcpy(bytes, file->bytes, file->size);
    if (file->allocated_bytes)
        fr_release(file->allocator, (void *)file->bytes, file->allocated_bytes);
    file->bytes = bytes;
    file->allocated_bytes = larger;
    return 0;
}

static DWORD read_to_end(HANDLE handle, fr_file *file) {
    for (;;) {
        DWORD count = 0, code = file->size == file->allocated_bytes ? grow(file) : 0;
        const size_t room = FR_MIN(file->allocated_bytes - file->size, LARGEST_TRANSFER_BYTES);
        if (!code)
            code = code_unless(
                ReadFile(handle, (char *)file->bytes + file->size, (DWORD)room, &count, NULL));
        if (code || !count)
            return code == ERROR_BROKEN_PIPE || code == ERROR_HANDLE_EOF ? 0 : code;
        file->size += count;
    }
}

static bool map(HANDLE handle, fr_file *file) {
    LARGE_INTEGER size;
    if (!is_plain_file(handle) || !GetFileSizeEx(handle, &size) || !size.QuadPart)
        return false;
    HANDLE mapping = CreateFileMappingW(handle, NULL, PAGE_READONLY, 0, 0, NULL);
    if (!mapping)
        return false;
    const void *view = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, (size_t)size.QuadPart);
    CloseHandle(mapping);
    if (!view)
        return false;
    file->bytes = view;
    file->size = (size_t)size.QuadPart;
    return true;
}

fr_status fr_file_open(const char *path, const fr_allocator *allocator, fr_file *file,
                       fr_error *err) {
    *file = (fr_file){.bytes = "", .allocator = allocator};
    HANDLE handle;
    DWORD code = open_existing(path, GENERIC_READ, &handle);
    if (code)
        return fr_fail_on_path("open", path, code, err);
    code = map(handle, file) ? 0 : read_to_end(handle, file);
    CloseHandle(handle);
    if (!code)
        return FR_OK;
    fr_file_close(file);
    return fr_fail_on_path("read", path, code, err);
}

void fr_file_close(fr_file *file) {
    if (file->allocated_bytes)
        fr_release(file->allocator, (void *)file->bytes, file->allocated_bytes);
    else if (file->size)
        UnmapViewOfFile(file->bytes);
    *file = (fr_file){.bytes = ""};
}

/* To unlock pages that are not locked takes them out of the working set. */
void fr_file_evict(const fr_file *file, const void *begin, size_t size) {
    if (!file->allocated_bytes && size)
        VirtualUnlock((void *)begin, size);
}

/* ---- Writing ---- */

static DWORD write_all(HANDLE handle, fr_string part) {
    for (DWORD count; part.size; part = (fr_string){part.data + count, part.size - count})
        if (!WriteFile(handle, part.data, (DWORD)FR_MIN(part.size, LARGEST_TRANSFER_BYTES), &count,
                       NULL))
            return code_unless(false);
    return 0;
}

static DWORD write_and_close(HANDLE handle, const fr_file_contents *file) {
    DWORD code = 0;
    for (size_t i = 0; i < file->part_count && !code; i++)
        code = write_all(handle, file->parts[i]);
    const DWORD closing = code_unless(CloseHandle(handle));
    return code ? code : closing;
}

/* A file that is written, but not yet in its place. */
typedef struct draft {
    fr_arena arena;
    const wchar_t *temporary; /* NULL if there is nothing to put in place */
    const wchar_t *target;
} draft;

static const wchar_t *name_beside_target(draft *d, const char *extension) {
    const char *target = fr_utf8_text(&d->arena, d->target);
    if (!target)
        return NULL;
    const char *name = fr_arena_format(&d->arena, "%.*s.ferrule-%" PRId64 "-%" PRId64 ".%s",
                                       (int)(fr_path_name(target) - target), target, fr_thread_id(),
                                       fr_clock_ns(), extension);
    SetLastError(ERROR_NOT_ENOUGH_MEMORY);
    return name ? fr_wide_path(&d->arena, name) : NULL;
}

/* The permissions of a file that is replaced carry over. */
static DWORD write_beside(draft *d, const fr_file_contents *file) {
    const wchar_t *temporary = name_beside_target(d, "tmp");
    if (!temporary)
        return code_unless(false);
    SECURITY_ATTRIBUTES security = {.nLength = sizeof security};
    if (GetNamedSecurityInfoW(d->target, SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, NULL, NULL,
                              NULL, NULL, &security.lpSecurityDescriptor) != ERROR_SUCCESS)
        security.lpSecurityDescriptor = NULL;
    HANDLE handle = CreateFileW(temporary, GENERIC_WRITE, 0, &security, CREATE_NEW, 0, NULL);
    const DWORD code = code_unless(handle != INVALID_HANDLE_VALUE);
    LocalFree(security.lpSecurityDescriptor);
    if (code)
        return code;
    d->temporary = temporary;
    return write_and_close(handle, file);
}

/* A link stays a link, and a pipe or a device is written to, not replaced. */
static DWORD write_draft(draft *d, const fr_file_contents *file) {
    if (!(d->target = fr_wide_path(&d->arena, file->path)))
        return code_unless(false);
    HANDLE handle;
    if (wcsncmp(d->target, L"\\\\.\\", 4) != 0) { /* to ask about a pipe would use it up */
        if (open_wide(d->target, 0, &handle))
            return write_beside(d, file);
        const bool is_plain = is_plain_file(handle);
        const wchar_t *resolved = is_plain ? fr_final_path(&d->arena, handle) : NULL;
        CloseHandle(handle);
        d->target = resolved ? resolved : d->target;
        if (is_plain)
            return write_beside(d, file);
    }
    const DWORD code = open_wide(d->target, GENERIC_WRITE, &handle);
    return code ? code : write_and_close(handle, file);
}

/* A mapped file, such as the model that is being saved over, cannot be replaced in one step. It
 * can be moved aside. */
static DWORD put_in_place(draft *d) {
    const DWORD code = code_unless(MoveFileExW(d->temporary, d->target, MOVEFILE_REPLACE_EXISTING));
    if (!code || (GetFileAttributesW(d->target) & FILE_ATTRIBUTE_READONLY))
        return code;
    const wchar_t *aside = name_beside_target(d, "old");
    if (!aside || !MoveFileExW(d->target, aside, 0))
        return code;
    if (!MoveFileExW(d->temporary, d->target, 0)) {
        MoveFileExW(aside, d->target, 0);
        return code;
    }
    DeleteFileW(aside);
    return 0;
}

/* Each draft is written on the way down, and put in its place on the way back. */
fr_status fr_files_write(const fr_file_contents *files, size_t count, fr_error *err) {
    if (!count)
        return FR_OK;
    draft d = {.arena = fr_arena_make(&fr_system_allocator)};
    DWORD code = write_draft(&d, files);
    fr_status status = code ? FR_FAIL : fr_files_write(files + 1, count - 1, err);
    if (status == FR_OK && d.temporary)
        code = put_in_place(&d);
    if (code)
        status = fr_fail_on_path("write", files->path, code, err);
    if (status != FR_OK && d.temporary)
        DeleteFileW(d.temporary);
    fr_arena_deinit(&d.arena);
    return status;
}

/* ---- Paths ---- */

/* "C:/folder/file" or "//server/share/file". */
static DWORD spell_plainly(char *path, const char **plain) {
    for (char *c = path; (c = strchr(c, '\\'));)
        *c = '/';
    if (strncmp(path, "//?/UNC/", 8) == 0) {
        path += 6;
        *path = '/';
    } else if (strncmp(path, "//?/", 4) == 0) {
        path += 4;
    }
    /* Without the prefix, a name that ends in a dot or a space would mean another file. */
    for (const char *c = path; *c; c++)
        if ((*c == '.' || *c == ' ') && (c[1] == '/' || !c[1]))
            return ERROR_INVALID_NAME;
    *plain = path;
    return 0;
}

/* Some drivers, such as those of RAM disks, cannot name an open file. A path with no link in it is
 * resolved already. */
static const wchar_t *path_without_links(fr_arena *arena, const char *path) {
    wchar_t *wide = fr_wide_path(arena, path);
    for (wchar_t *end = wide ? wide + strlen("C:/") : NULL; end && *end;) {
        end += 1 + wcscspn(end + 1, L"\\");
        const wchar_t next = *end;
        *end = L'\0';
        const DWORD attributes = GetFileAttributesW(wide); /* a prefix or a server has none */
        *end = next;
        if (attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_REPARSE_POINT)) {
            SetLastError(ERROR_CANT_RESOLVE_FILENAME);
            return NULL;
        }
    }
    return wide;
}

fr_status fr_path_resolve(fr_arena *arena, const char *path, const char **resolved, fr_error *err) {
    HANDLE handle;
    DWORD code = open_existing(path, 0, &handle);
    if (code)
        return fr_fail_on_path("open", path, code, err);
    const wchar_t *wide = fr_final_path(arena, handle);
    if (!wide && GetFileType(handle) == FILE_TYPE_DISK)
        wide = path_without_links(arena, path);
    char *narrow = wide ? fr_utf8_text(arena, wide) : NULL;
    code = narrow ? spell_plainly(narrow, resolved) : code_unless(false);
    CloseHandle(handle);
    return code ? fr_fail_on_path("open", path, code, err) : FR_OK;
}

bool fr_path_is_plain_file(const char *path) {
    HANDLE handle;
    if (open_existing(path, 0, &handle))
        return false;
    const bool is_plain = is_plain_file(handle);
    CloseHandle(handle);
    return is_plain;
}

const char *fr_path_from_environment(fr_arena *arena, const char *variable) {
    const wchar_t *name = fr_wide_text(arena, variable);
    const DWORD room = name ? GetEnvironmentVariableW(name, NULL, 0) : 0;
    wchar_t *value = room ? fr_wide_buffer(arena, room) : NULL;
    const DWORD length = value ? GetEnvironmentVariableW(name, value, room) : 0;
    return length && length < room ? fr_utf8_text(arena, value) : NULL;
}

/* A new folder has the permissions of its parent, which under a user's profile are the user's. */
fr_status fr_folder_create(fr_arena *arena, const char *path, fr_error *err) {
    wchar_t *wide = fr_wide_path(arena, path);
    for (wchar_t *slash = wide; slash && (slash = wcschr(slash + 1, L'\\'));) {
        *slash = L'\0';
        CreateDirectoryW(wide, NULL); /* a failure that matters fails the last one too */
        *slash = L'\\';
    }
    const DWORD code = code_unless(wide && CreateDirectoryW(wide, NULL));
    return code && code != ERROR_ALREADY_EXISTS ? fr_fail_on_path("create", path, code, err)
                                                : FR_OK;
}
