/* What the command needs from the operating system. */
#ifndef FERRULE_CLI_SYSTEM_H
#define FERRULE_CLI_SYSTEM_H

#include <stdio.h>

#include "ferrule.h"

/* These three end the program when memory runs out. `allocate` zeroes. */
void *allocate(size_t count, size_t item_size) __attribute__((returns_nonnull));
void *reallocate(void *memory, size_t count, size_t item_size) __attribute__((returns_nonnull));
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Has the console show UTF-8 until the program ends. */
void prepare_console(void);

double monotonic_seconds(void);

/* The most memory that this process has had resident. */
int64_t peak_memory_bytes(void);

const char *file_name_of(const char *path);

/* Whether a file of this name would be a device in any folder, as "aux.npy" is on Windows. */
bool names_a_device(const char *name);

/* Creates a folder and those above it, unless they exist. Reports a failure. */
bool make_folder(const char *path);

/* Has `write` fill the file. After a failure, which is reported, an existing file is whole. */
bool write_file(const char *path, void (*write)(FILE *stream, const void *data), const void *data);

/* Between these two, the first Ctrl-C only terminates the runs that have these options, so that the
 * command can tidy up. The second then lets that signal end the program, as shells expect. */
void catch_interrupt(fr_run_options *options);
void deliver_interrupt(void);
bool was_interrupted(void);

#endif
