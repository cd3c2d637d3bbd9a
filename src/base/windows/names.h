/* Between Ferrule's UTF-8 and the UTF-16 of Windows. A function that returns NULL leaves the cause
 * for GetLastError. */
#ifndef FR_BASE_WINDOWS_NAMES_H
#define FR_BASE_WINDOWS_NAMES_H

#include <windows.h>

#include "base/arena.h"
#include "base/status.h"

/* ERROR_DIRECTORY_NOT_SUPPORTED, which MinGW lacks. */
#define FR_IS_A_DIRECTORY 336

wchar_t *fr_wide_buffer(fr_arena *arena, size_t length);
wchar_t *fr_wide_text(fr_arena *arena, const char *text);
char *fr_utf8_text(fr_arena *arena, const wchar_t *text);

/* Absolute, and with the prefix that lifts the limit of 260 characters where that is needed. */
wchar_t *fr_wide_path(fr_arena *arena, const char *path);

/* Of an open file or folder: absolute, free of links, and with that prefix. */
wchar_t *fr_final_path(fr_arena *arena, HANDLE handle);

/* Fails with "cannot ACTION 'PATH': " and the system's words for the code. */
fr_status fr_fail_on_path(const char *action, const char *path, DWORD code, fr_error *err);

#endif
