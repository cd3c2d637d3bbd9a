/* The reader of LoRA adapters. */
#include "formats/adapter.h"

#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fr_arena arena = fr_arena_make(begin_case(SMALL_MEMORY_BYTES));
    const fr_string bytes = {(const char *)data, size};
    fr_feed *feeds;
    size_t count;
    fr_error err = {0};
    if (succeeded(fr_adapter_read(bytes, &arena, &feeds, &count, &err), &err))
        for (size_t i = 0; i < count; i++)
            inspect_value(feeds[i].value);
    fr_arena_deinit(&arena);
    end_case();
    return 0;
}
