/* The dynamic loader of Windows, as library.c needs it. */
#ifndef FR_BASE_WINDOWS_DLLS_H
#define FR_BASE_WINDOWS_DLLS_H

/* `file` is a path, or a name. A name is sought among the DLLs that are loaded, beside the module
 * that holds Ferrule, beside the program, in the folders given to AddDllDirectory, and in System32.
 * The current folder and PATH, where others may plant a DLL, are not searched. NULL on failure. */
void *fr_dll_open(const char *file);

const void *fr_dll_symbol(void *dll, const char *name);
void fr_dll_close(void *dll);

#endif
