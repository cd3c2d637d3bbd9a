/* The bytes of a file, written from its end to its start: both protobuf and FlatBuffers put a size
 * or a distance before what it measures. Long runs are borrowed, so weights are not copied. Running
 * out of memory is remembered, and reported by fr_rope_finish. */
#ifndef FR_FORMATS_ROPE_H
#define FR_FORMATS_ROPE_H

#include "base/status.h"
#include "formats/text.h"

typedef FR_VECTOR(fr_string) fr_parts;

/* Starts zeroed but for its arena. */
typedef struct fr_rope {
    fr_arena *arena;
    fr_parts parts; /* the last of the file first */
    uint64_t size;
    size_t room; /* the free bytes before the newest part */
    bool has_failed;
} fr_rope;

/* A long run must outlive the rope. */
void fr_rope_prepend(fr_rope *rope, const void *bytes, size_t size);

/* Scratch memory, or NULL after a failure. */
void *fr_rope_allocate(fr_rope *rope, size_t count, size_t item_bytes);

/* Puts the parts in the file's order. */
fr_status fr_rope_finish(fr_rope *rope, fr_error *err);

#endif
