/* The system's dynamic loader. */
#include "base/library.h"

#include <string.h>

#ifdef _WIN32
#include "base/windows/dlls.h"

#define EXTENSION ".dll"
#define open_file fr_dll_open
#define find_symbol fr_dll_symbol
#define close_file fr_dll_close
#else
#include <dlfcn.h>

#ifdef __APPLE__
#define EXTENSION ".dylib"
#else
#define EXTENSION ".so"
#endif
#define open_file(file) dlopen(file, RTLD_NOW | RTLD_LOCAL)
#define find_symbol dlsym
#define close_file dlclose
#endif

/* For a message: the first file that is meant for this system. */
static const char *likeliest(const char *const *files) {
    for (const char *const *file = files; *file; file++)
        if (strstr(*file, EXTENSION))
            return *file;
    return files[0];
}

/* Returns the first symbol that is missing, or NULL. */
static const char *bind_symbols(void *handle, const fr_library_symbol *symbols, char *functions) {
    for (const fr_library_symbol *symbol = symbols; symbol->name; symbol++) {
        const void *address = find_symbol(handle, symbol->name);
        if (!address)
            return symbol->name;
        memcpy(functions + symbol->offset, (const void *)&address, sizeof address);
    }
    return NULL;
}

fr_status fr_library_load(const fr_library *library, void *functions, fr_error *err) {
    const char *unfit_file = NULL, *missing = NULL;
    for (const char *const *file = library->files; *file; file++) {
        void *handle = open_file(*file);
        if (!handle)
            continue;
        missing = bind_symbols(handle, library->symbols, functions);
        if (!missing)
            return FR_OK;
        unfit_file = *file;
        close_file(handle);
    }
    if (unfit_file)
        return fr_fail(err, FR_NOT_IMPLEMENTED,
                       "needs the library %s, but %s lacks %s; install a newer one (%s)",
                       library->name, unfit_file, missing, library->packages);
    return fr_fail(err, FR_NOT_IMPLEMENTED,
                   "needs the library %s, but %s could not be loaded; install it (%s)",
                   library->name, likeliest(library->files), library->packages);
}
