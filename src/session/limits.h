/* Saying which limit on memory a call has met. */
#ifndef FR_SESSION_LIMITS_H
#define FR_SESSION_LIMITS_H

#include "base/memory_cap.h"
#include "base/status.h"

/* Passes a status on. If it is for want of memory, and the cap has refused some since its count was
 * `earlier_refusals`, the message names the cap: the user's if `is_chosen`, else that on loading.
 */
fr_status fr_blame_cap(const fr_memory_cap *cap, size_t earlier_refusals, bool is_chosen,
                       fr_status status, fr_error *err);

/* Passes on the status of a load, unless its allocator has ever failed. Shapes and rewrites then
 * give up quietly, which would leave a session slow for life, or end in an error that misleads. */
fr_status fr_blame_shortage(const fr_allocator *allocator, fr_status status, fr_error *err);

#endif
