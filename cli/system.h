/* What the command needs from the operating system. */
#ifndef FERRULE_CLI_SYSTEM_H
#define FERRULE_CLI_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* These two end the program when memory runs out. `allocate` zeroes. */
void *allocate(size_t count, size_t item_size) __attribute__((returns_nonnull));
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

double monotonic_seconds(void);

/* The most memory that this process has had resident. */
int64_t peak_memory_bytes(void);

/* Creates a folder and those above it, unless they exist. Reports a failure. */
bool make_folder(const char *path);

#endif
