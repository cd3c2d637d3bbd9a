#include "dlfcn.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#define LONGEST_PATH 32767

static _Thread_local char failure[1024];

static void note_failure(const char *path) {
    const DWORD code = GetLastError();
    const DWORD flags =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    wchar_t wide[128];
    char words[3 * ARRAYSIZE(wide)];
    const DWORD length = FormatMessageW(flags, NULL, code, 0, wide, ARRAYSIZE(wide), NULL);
    const int size =
        WideCharToMultiByte(CP_UTF8, 0, wide, (int)length, words, sizeof words, NULL, NULL);
    snprintf(failure, sizeof failure, "%.600s: %.*s(error %lu)", path, size, words, code);
}

/* `room` holds two paths. */
static HMODULE load(const char *path, wchar_t *room) {
    wchar_t *wide = room, *full = room + LONGEST_PATH;
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide, LONGEST_PATH))
        return NULL;
    if (!strpbrk(path, "/\\:"))
        return LoadLibraryExW(wide, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    const DWORD length = GetFullPathNameW(wide, LONGEST_PATH, full, NULL);
    const DWORD places = LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
    return length && length < LONGEST_PATH ? LoadLibraryExW(full, NULL, places) : NULL;
}

void *dlopen(const char *path, int flags) {
    (void)flags;
    HMODULE library = NULL;
    if (!path) {
        GetModuleHandleExW(0, NULL, &library);
        return library;
    }
    wchar_t *room = malloc(2 * sizeof(wchar_t[LONGEST_PATH]));
    library = room ? load(path, room) : NULL;
    if (!library)
        note_failure(path);
    free(room);
    return library;
}

void *dlsym(void *library, const char *name) {
    return (void *)GetProcAddress(library, name);
}

int dlclose(void *library) {
    return !FreeLibrary(library);
}

const char *dlerror(void) {
    return failure;
}
