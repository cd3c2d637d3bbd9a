/* FlatBuffers, written into a rope; flatbuffer.h draws the layout. What a table refers to is
 * written before it. Distances wrap past 2 GB, so the caller checks the rope's size at the end. */
#ifndef FR_FORMATS_FLATBUFFER_WRITER_H
#define FR_FORMATS_FLATBUFFER_WRITER_H

#include "formats/rope.h"

/* Where something starts, counted from the end of the buffer; 0 for nothing. */
typedef uint32_t fr_fb_ref;

typedef struct fr_fb_field {
    uint8_t size_bytes; /* 0 for a field that is absent */
    bool is_ref;
    int64_t bits;
} fr_fb_field;

static inline fr_fb_field fr_fb_scalar(int64_t bits, uint8_t size_bytes) {
    return (fr_fb_field){size_bytes, false, bits};
}

static inline fr_fb_field fr_fb_link(fr_fb_ref target) {
    return (fr_fb_field){target ? sizeof target : 0, true, target};
}

fr_fb_ref fr_fb_put_scalars(fr_rope *out, const void *items, size_t count, size_t item_bytes);
fr_fb_ref fr_fb_put_string(fr_rope *out, fr_string string);

/* `refs` is NULL if the rope has failed. */
fr_fb_ref fr_fb_put_list(fr_rope *out, const fr_fb_ref *refs, size_t count);

/* The fields are in the schema's order, and are 16 at most. */
fr_fb_ref fr_fb_put_table(fr_rope *out, const fr_fb_field *fields, size_t count);
#define FR_FB_TABLE(out, fields) fr_fb_put_table(out, fields, FR_COUNT_OF(fields))

void fr_fb_put_root(fr_rope *out, fr_fb_ref root, const char identifier[4]);

#endif
