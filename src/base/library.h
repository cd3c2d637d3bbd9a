/* Optional shared libraries, found at run time. Their users declare the few functions that they
 * call, so Ferrule builds without the headers and starts without the libraries. */
#ifndef FR_BASE_LIBRARY_H
#define FR_BASE_LIBRARY_H

#include "base/status.h"

/* A function, and the place of its pointer in the user's structure. */
typedef struct fr_library_symbol {
    const char *name;
    size_t offset;
} fr_library_symbol;

typedef struct fr_library {
    const char *name;                 /* as people know it: "PCRE2" */
    const char *packages;             /* how to get it: "Debian: libpcre2-8-0, Homebrew: pcre2" */
    const char *const *files;         /* to try in order; ends with NULL */
    const fr_library_symbol *symbols; /* ends with a NULL name */
} fr_library;

/* Fills the function pointers in `functions` from the first file that has all the symbols, or fails
 * with FR_NOT_IMPLEMENTED and says what to install. The library then stays until the process ends,
 * so there is nothing to close, and loading it again is cheap. Any thread may call this. */
fr_status fr_library_load(const fr_library *library, void *functions, fr_error *err);

#endif
