/* The system's dynamic loader. */
#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

/* Returns the first symbol that is missing, or NULL. */
static const char *bind_symbols(void *handle, const fr_library_symbol *symbols, char *functions) {
    for (const fr_library_symbol *symbol = symbols; symbol->name; symbol++) {
        const void *address = dlsym(handle, symbol->name);
        if (!address)
            return symbol->name;
        memcpy(functions + symbol->offset, (const void *)&address, sizeof address);
    }
    return NULL;
}

fr_status fr_library_load(const fr_library *library, void *functions, fr_error *err) {
    const char *unfit_file = NULL, *missing = NULL;
    for (const char *const *file = library->files; *file; file++) {
        void *handle = dlopen(*file, RTLD_NOW | RTLD_LOCAL);
        if (!handle)
            continue;
        missing = bind_symbols(handle, library->symbols, functions);
        if (!missing)
            return FR_OK;
        unfit_file = *file;
        dlclose(handle);
    }
    if (unfit_file)
        return fr_fail(err, FR_NOT_IMPLEMENTED,
                       "needs the library %s, but %s lacks %s; install a newer one (%s)",
                       library->name, unfit_file, missing, library->packages);
    return fr_fail(err, FR_NOT_IMPLEMENTED,
                   "needs the library %s, but %s could not be loaded; install it (%s)",
                   library->name, library->files[0], library->packages);
}
