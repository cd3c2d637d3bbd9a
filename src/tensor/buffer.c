#include "tensor/buffer.h"

#include "base/memory_cap.h"
#include "tensor/value.h"

static fr_buffer **spare_list(fr_heap *heap, size_t size_bytes) {
    return &heap->spare[63 - __builtin_clzll(size_bytes | 1)];
}

static void destroy(fr_buffer *buffer) {
    FR_UNPOISON(buffer->bytes, buffer->capacity_bytes);
    fr_release(buffer->allocator, buffer, sizeof *buffer + buffer->capacity_bytes);
}

void fr_heap_trim(fr_heap *heap) {
    heap->spare_bytes = 0;
    for (size_t i = 0; i < FR_COUNT_OF(heap->spare); i++) {
        while (heap->spare[i]) {
            fr_buffer *buffer = heap->spare[i];
            heap->spare[i] = buffer->next_spare;
            destroy(buffer);
        }
    }
}

/* Spares that are too small are freed on the way, so the ones kept grow to fit every request of
 * their class and ever-growing requests do not pile them up. */
static fr_buffer *take_spare(fr_heap *heap, size_t size_bytes) {
    fr_buffer **list = spare_list(heap, size_bytes);
    while (*list) {
        fr_buffer *buffer = *list;
        *list = buffer->next_spare;
        heap->spare_bytes -= buffer->capacity_bytes;
        if (buffer->capacity_bytes >= size_bytes)
            return buffer;
        destroy(buffer);
    }
    return NULL;
}

fr_buffer *fr_buffer_create(fr_heap *heap, size_t size_bytes) {
    fr_buffer *buffer = take_spare(heap, size_bytes);
    if (!buffer) {
        buffer = fr_allocate(heap->allocator, fr_size_add(sizeof *buffer, size_bytes));
        if (!buffer)
            return NULL;
        buffer->capacity_bytes = size_bytes;
        buffer->allocator = heap->allocator;
        buffer->dispose = NULL;
        buffer->home = heap->recycles ? heap : NULL;
    }
    FR_UNPOISON(buffer->bytes, size_bytes);
    atomic_init(&buffer->references, 1);
    buffer->item_count = 0;
    heap->requested_bytes += size_bytes;
    return buffer;
}

void fr_buffer_release(fr_buffer *buffer) {
    if (!buffer || atomic_fetch_sub_explicit(&buffer->references, 1, memory_order_acq_rel) > 1)
        return;
    if (buffer->dispose) {
        buffer->dispose(buffer);
        return;
    }
    const fr_value *items = (const fr_value *)buffer->bytes;
    for (size_t i = 0; i < buffer->item_count; i++)
        fr_buffer_release(items[i].buffer);
    if (!buffer->home) {
        destroy(buffer);
        return;
    }
    FR_POISON(buffer->bytes, buffer->capacity_bytes);
    fr_buffer **list = spare_list(buffer->home, buffer->capacity_bytes);
    buffer->next_spare = *list;
    *list = buffer;
    buffer->home->spare_bytes += buffer->capacity_bytes;
}

void fr_buffer_uncount(fr_buffer *buffer) {
    if (!buffer || buffer->dispose)
        return;
    buffer->allocator = fr_uncount(buffer->allocator, sizeof *buffer + buffer->capacity_bytes);
    for (size_t i = 0; i < buffer->item_count; i++)
        fr_buffer_uncount(((const fr_value *)buffer->bytes)[i].buffer);
}
