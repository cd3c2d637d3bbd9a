/* Runs for a host that must not block, which the WebAssembly modules export.
 *
 * `fr_run_begin` and `fr_run_resume` leave `*run` NULL once it has ended, well or not. Otherwise it
 * is paused, and its device has work: the host resumes it when that is done, or else abandons it.
 * The other arguments are those of fr_session_run_on, and must last until the end. */
#ifndef FR_SESSION_RUN_H
#define FR_SESSION_RUN_H

#include "ferrule.h"

typedef struct fr_run fr_run;

fr_status fr_run_begin(fr_session *session, const fr_run_options *options, const fr_feed *feeds,
                       size_t feed_count, const char *const *output_names,
                       const char *const *output_devices, size_t output_count, fr_value **outputs,
                       fr_run **run, fr_error *err);
fr_status fr_run_resume(fr_run **run, fr_error *err);
void fr_run_abandon(fr_run **run);

#endif
