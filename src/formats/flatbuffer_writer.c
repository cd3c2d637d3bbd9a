#include "formats/flatbuffer_writer.h"

#define MOST_FIELDS 16

/* That of the widest element, so that readers may use vectors where they lie. */
#define VECTOR_ALIGNMENT 16

/* Pads so that `size` more bytes would start at a multiple of `alignment`. */
static void align(fr_rope *out, size_t size, size_t alignment) {
    static const char zeros[VECTOR_ALIGNMENT];
    fr_rope_prepend(out, zeros, (size_t)(0 - out->size - size) % alignment);
}

static fr_fb_ref put_scalar(fr_rope *out, uint64_t bits, size_t size_bytes) {
    align(out, size_bytes, size_bytes);
    fr_rope_prepend(out, &bits, size_bytes);
    return (fr_fb_ref)out->size;
}

static fr_fb_ref put_distance(fr_rope *out, fr_fb_ref target) {
    align(out, sizeof target, sizeof target);
    return put_scalar(out, out->size + sizeof target - target, sizeof target);
}

fr_fb_ref fr_fb_put_scalars(fr_rope *out, const void *items, size_t count, size_t item_bytes) {
    align(out, count * item_bytes, VECTOR_ALIGNMENT);
    fr_rope_prepend(out, items, count * item_bytes);
    return put_scalar(out, count, sizeof(uint32_t));
}

fr_fb_ref fr_fb_put_string(fr_rope *out, fr_string string) {
    align(out, string.size + 1, sizeof(uint32_t));
    fr_rope_prepend(out, "", 1);
    fr_rope_prepend(out, string.data, string.size);
    return put_scalar(out, string.size, sizeof(uint32_t));
}

fr_fb_ref fr_fb_put_list(fr_rope *out, const fr_fb_ref *refs, size_t count) {
    for (size_t i = count; refs && i-- > 0;)
        put_distance(out, refs[i]);
    return put_scalar(out, count, sizeof(uint32_t));
}

fr_fb_ref fr_fb_put_table(fr_rope *out, const fr_fb_field *fields, size_t count) {
    const fr_fb_ref end = (fr_fb_ref)out->size;
    fr_fb_ref places[MOST_FIELDS] = {0};
    for (size_t i = 0; i < count; i++)
        if (fields[i].size_bytes)
            places[i] = fields[i].is_ref
                            ? put_distance(out, (fr_fb_ref)fields[i].bits)
                            : put_scalar(out, (uint64_t)fields[i].bits, fields[i].size_bytes);
    /* The vtable lies right before its table. */
    uint16_t vtable[2 + MOST_FIELDS] = {(uint16_t)((2 + count) * sizeof(uint16_t))};
    const fr_fb_ref table = put_scalar(out, vtable[0], sizeof(int32_t));
    vtable[1] = (uint16_t)(table - end);
    for (size_t i = 0; i < count; i++)
        vtable[2 + i] = fields[i].size_bytes ? (uint16_t)(table - places[i]) : 0;
    fr_rope_prepend(out, vtable, vtable[0]);
    return table;
}

void fr_fb_put_root(fr_rope *out, fr_fb_ref root, const char identifier[4]) {
    align(out, 4 + sizeof root, VECTOR_ALIGNMENT);
    fr_rope_prepend(out, identifier, 4);
    put_distance(out, root);
}
