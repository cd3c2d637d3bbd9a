#include "base/windows/dlls.h"

#include <wchar.h>

#include "base/file.h"
#include "base/windows/names.h"

#define LONGEST_PATH 32767

/* What the DLL itself needs may lie beside it. */
static HMODULE load_path(const wchar_t *path) {
    const DWORD places = LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
    return path ? LoadLibraryExW(path, NULL, places) : NULL;
}

static const wchar_t *beside_own_module(fr_arena *arena, const wchar_t *name) {
    static const char anchor;
    const DWORD by_address =
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    HMODULE own;
    wchar_t *path = fr_wide_buffer(arena, LONGEST_PATH + wcslen(name));
    if (!path || !GetModuleHandleExA(by_address, &anchor, &own) ||
        !GetModuleFileNameW(own, path, LONGEST_PATH))
        return NULL;
    wchar_t *slash = wcsrchr(path, L'\\');
    if (!slash)
        return NULL;
    wmemcpy(slash + 1, name, wcslen(name) + 1);
    return path;
}

static HMODULE load_name(fr_arena *arena, const wchar_t *name) {
    HMODULE dll = NULL;
    if (!name || GetModuleHandleExW(0, name, &dll))
        return dll;
    dll = load_path(beside_own_module(arena, name));
    return dll ? dll : LoadLibraryExW(name, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
}

void *fr_dll_open(const char *file) {
    fr_arena arena = fr_arena_make(&fr_system_allocator);
    DWORD mode = 0;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode); /* no dialogue for a damaged file */
    HMODULE dll = fr_path_name(file) == file ? load_name(&arena, fr_wide_text(&arena, file))
                                             : load_path(fr_wide_path(&arena, file));
    SetThreadErrorMode(mode, NULL);
    fr_arena_deinit(&arena);
    return dll;
}

const void *fr_dll_symbol(void *dll, const char *name) {
    return (const void *)GetProcAddress(dll, name);
}

void fr_dll_close(void *dll) {
    FreeLibrary(dll);
}
