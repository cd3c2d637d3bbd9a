#include "formats/rope.h"

#define CHUNK_BYTES ((size_t)64 << 10)

/* From this size, a run is worth a write of its own. */
#define LEAST_BORROWED_BYTES (CHUNK_BYTES / 4)

void *fr_rope_allocate(fr_rope *rope, size_t count, size_t item_bytes) {
    void *items = rope->has_failed ? NULL : fr_arena_array(rope->arena, count, item_bytes);
    rope->has_failed = !items;
    return items;
}

static void start_part(fr_rope *rope, fr_string part, size_t room) {
    rope->has_failed = rope->has_failed || !FR_PUSH(rope->arena, &rope->parts, part);
    rope->room = room;
}

/* Borrowing leaves the rest of the chunk for what comes next. */
static void borrow(fr_rope *rope, fr_string run) {
    const size_t room = rope->room;
    const fr_string rest = {room ? rope->parts.items[rope->parts.count - 1].data : NULL, 0};
    start_part(rope, run, 0);
    if (room)
        start_part(rope, rest, room);
}

void fr_rope_prepend(fr_rope *rope, const void *bytes, size_t size) {
    rope->size += size;
    if (rope->has_failed || !size)
        return;
    if (size >= LEAST_BORROWED_BYTES) {
        borrow(rope, (fr_string){bytes, size});
        return;
    }
    if (size > rope->room) {
        const char *chunk = fr_rope_allocate(rope, CHUNK_BYTES, 1);
        if (chunk)
            start_part(rope, (fr_string){chunk + CHUNK_BYTES, 0}, CHUNK_BYTES);
        if (rope->has_failed)
            return;
    }
    fr_string *part = &rope->parts.items[rope->parts.count - 1];
    *part = (fr_string){part->data - size, part->size + size};
    rope->room -= size;
    memcpy((char *)part->data, bytes, size);
}

fr_status fr_rope_finish(fr_rope *rope, fr_error *err) {
    fr_string *parts = rope->parts.items;
    for (size_t first = 0, last = rope->parts.count; first + 1 < last; first++, last--) {
        const fr_string part = parts[first];
        parts[first] = parts[last - 1];
        parts[last - 1] = part;
    }
    return rope->has_failed ? fr_out_of_memory(err) : FR_OK;
}
