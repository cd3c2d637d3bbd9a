/* FlatBuffers, read in place.
 *
 *     table:   int32 distance back to its vtable, then its fields
 *     vtable:  uint16 size, uint16 size of the table, uint16 place of each field (0 if absent)
 *     vector:  uint32 count, then the items; a string is a vector of bytes
 *
 * A table, vector or string inside another is a uint32 distance forward to it. Whatever lies
 * outside the buffer reads as absent and marks the buffer as damaged, so a reader checks once, at
 * its end. Many references may share one target, so the work that a buffer can cause is limited. */
#ifndef FR_FORMATS_FLATBUFFER_H
#define FR_FORMATS_FLATBUFFER_H

#include "formats/text.h"

typedef struct fr_flatbuffer {
    fr_string bytes;
    uint64_t allowance; /* the bytes that may still be visited */
    bool is_damaged;
    bool is_exhausted; /* it counts as damaged for want of allowance */
} fr_flatbuffer;

/* An absent table is at 0, and all its fields are absent. */
typedef struct fr_fb_table {
    fr_flatbuffer *buffer;
    size_t at;
} fr_fb_table;

/* An absent vector is at 0, and empty. */
typedef struct fr_fb_vector {
    fr_flatbuffer *buffer;
    size_t at, count;
} fr_fb_vector;

fr_fb_table fr_fb_open(fr_flatbuffer *buffer, fr_string bytes);

/* A field is known by its position in the schema's table, where a union takes two. */
int64_t fr_fb_int(fr_fb_table table, int field, size_t size_bytes, int64_t fallback);
float fr_fb_float(fr_fb_table table, int field);
fr_fb_table fr_fb_child(fr_fb_table table, int field);

/* The bytes of a vector of scalars, which may be unaligned. */
fr_string fr_fb_scalars(fr_fb_table table, int field, size_t item_bytes);

static inline fr_string fr_fb_string(fr_fb_table table, int field) {
    return fr_fb_scalars(table, field, 1);
}

/* A vector of tables or strings. */
fr_fb_vector fr_fb_list(fr_fb_table table, int field);
fr_fb_table fr_fb_table_at(fr_fb_vector list, size_t index);
fr_string fr_fb_string_at(fr_fb_vector list, size_t index);

#endif
