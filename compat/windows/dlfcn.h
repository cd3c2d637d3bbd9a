/* POSIX's dynamic loader, on that of Windows. Paths are UTF-8. A name without a folder is sought
 * beside the program, in the folders given to AddDllDirectory, and in System32. */
#ifndef FERRULE_COMPAT_DLFCN_H
#define FERRULE_COMPAT_DLFCN_H

#define RTLD_NOW 0
#define RTLD_LOCAL 0

void *dlopen(const char *path, int flags);
void *dlsym(void *library, const char *name);
int dlclose(void *library);

/* Why the calling thread's last dlopen failed. */
const char *dlerror(void);

#endif
