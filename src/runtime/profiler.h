/* Collects timed events from any number of threads, and writes them as ONNX Runtime's trace: a JSON
 * array in Chrome's trace event format. */
#ifndef FR_RUNTIME_PROFILER_H
#define FR_RUNTIME_PROFILER_H

#include "base/log.h"
#include "runtime/program.h"

typedef struct fr_profiler fr_profiler;

/* The file will be `prefix`, an underscore, the time and ".json". NULL when out of memory. */
fr_profiler *fr_profiler_create(const fr_allocator *allocator, const char *prefix);
void fr_profiler_destroy(fr_profiler *profiler);

/* False for NULL, and once the profile is written. */
bool fr_profiler_is_on(const fr_profiler *profiler);
int64_t fr_profiler_start_wall_ns(const fr_profiler *profiler);

/* Times are fr_clock_ns's. A phase ends now, and does nothing for a NULL profiler. Events beyond
 * the limit, or for which there is no memory, are dropped and counted. */
void fr_profile_phase(fr_profiler *profiler, const char *name, int64_t start_ns);
void fr_profile_step(fr_profiler *profiler, const fr_step_event *event, const char *provider_name);

/* Gives "" if the profile was written already. */
fr_status fr_profiler_write(fr_profiler *profiler, const fr_logger *logger, const char **path,
                            fr_error *err);

#endif
