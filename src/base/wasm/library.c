#include "base/library.h"

fr_status fr_library_load(const fr_library *library, void *functions, fr_error *err) {
    (void)functions;
    return fr_fail(err, FR_NOT_IMPLEMENTED,
                   "needs the library %s, which the WebAssembly build cannot load", library->name);
}
