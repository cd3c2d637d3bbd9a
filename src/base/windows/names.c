#include "base/windows/names.h"

#include <string.h>
#include <wchar.h>

/* The limit for a folder, which must leave room for a short name. */
#define LONGEST_PLAIN_PATH (MAX_PATH - 13)

static void *or_no_memory(void *memory) {
    if (!memory)
        SetLastError(ERROR_NOT_ENOUGH_MEMORY);
    return memory;
}

wchar_t *fr_wide_buffer(fr_arena *arena, size_t length) {
    return or_no_memory(FR_NEW(arena, wchar_t, length + 1));
}

wchar_t *fr_wide_text(fr_arena *arena, const char *text) {
    const int size = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    wchar_t *wide = size ? fr_wide_buffer(arena, (size_t)size) : NULL;
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, size);
    return wide;
}

char *fr_utf8_text(fr_arena *arena, const wchar_t *text) {
    const int size =
        WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, text, -1, NULL, 0, NULL, NULL);
    char *narrow = size ? or_no_memory(FR_NEW(arena, char, (size_t)size)) : NULL;
    if (narrow)
        WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, size, NULL, NULL);
    return narrow;
}

static wchar_t *join(fr_arena *arena, const wchar_t *first, const wchar_t *second) {
    const size_t first_length = wcslen(first), second_length = wcslen(second);
    wchar_t *joined = fr_wide_buffer(arena, first_length + second_length);
    if (joined) {
        wmemcpy(joined, first, first_length);
        wmemcpy(joined + first_length, second, second_length);
    }
    return joined;
}

/* A second call that needs more room than the first named has met a change in between. */
static wchar_t *if_filled(wchar_t *buffer, DWORD length, DWORD room) {
    if (length > room)
        SetLastError(ERROR_INSUFFICIENT_BUFFER);
    return length && length <= room ? buffer : NULL;
}

wchar_t *fr_wide_path(fr_arena *arena, const char *path) {
    if (!*path) {
        SetLastError(ERROR_PATH_NOT_FOUND);
        return NULL;
    }
    const wchar_t *wide = fr_wide_text(arena, path);
    const DWORD room = wide ? GetFullPathNameW(wide, 0, NULL, NULL) : 0;
    wchar_t *full = room ? fr_wide_buffer(arena, room) : NULL;
    if (!full || !if_filled(full, GetFullPathNameW(wide, room + 1, full, NULL), room))
        return NULL;
    if (wcslen(full) <= LONGEST_PLAIN_PATH || wcsncmp(full, L"\\\\?\\", 4) == 0 ||
        wcsncmp(full, L"\\\\.\\", 4) == 0)
        return full;
    return full[0] == L'\\' ? join(arena, L"\\\\?\\UNC", full + 1) : join(arena, L"\\\\?\\", full);
}

wchar_t *fr_final_path(fr_arena *arena, HANDLE handle) {
    const DWORD room = GetFinalPathNameByHandleW(handle, NULL, 0, VOLUME_NAME_DOS);
    wchar_t *path = room ? fr_wide_buffer(arena, room) : NULL;
    return path
               ? if_filled(path, GetFinalPathNameByHandleW(handle, path, room + 1, VOLUME_NAME_DOS),
                           room)
               : NULL;
}

static fr_status status_of(DWORD code) {
    switch (code) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME: return FR_NO_SUCH_FILE;
    case FR_IS_A_DIRECTORY:
    case ERROR_NO_UNICODE_TRANSLATION: return FR_INVALID_ARGUMENT;
    default: return FR_FAIL;
    }
}

fr_status fr_fail_on_path(const char *action, const char *path, DWORD code, fr_error *err) {
    const fr_status status = fr_fail(err, status_of(code), "cannot %s '%.800s': ", action, path);
    if (code == FR_IS_A_DIRECTORY || code == ERROR_NO_UNICODE_TRANSLATION) {
        fr_error_append(err,
                        code == FR_IS_A_DIRECTORY ? "it is a directory" : "its name is not UTF-8");
        return status;
    }
    wchar_t wide[256];
    char words[3 * FR_COUNT_OF(wide)];
    const DWORD flags =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    const DWORD length = FormatMessageW(flags, NULL, code, 0, wide, FR_COUNT_OF(wide), NULL);
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, (int)length, words, sizeof words, NULL, NULL);
    while (size && strchr(" .\r\n", words[size - 1]))
        size--;
    if (size)
        fr_error_append(err, "%.*s", size, words);
    else
        fr_error_append(err, "error %lu", code);
    return status;
}
