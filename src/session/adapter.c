/* The public functions on LoRA adapters. */
#include "formats/adapter.h"

#include "base/file.h"
#include "session/api.h"

struct fr_adapter {
    fr_arena arena;
    fr_feed *feeds;
    size_t feed_count;
};

fr_status fr_adapter_load_from_bytes(const void *bytes, size_t size, fr_adapter **adapter,
                                     fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(adapter, err);
    *adapter = NULL;
    if (size)
        FR_REQUIRE_ARGUMENT(bytes, err);
    fr_adapter *made = fr_allocate(&fr_system_allocator, sizeof *made);
    if (!made)
        return fr_out_of_memory(err);
    *made = (fr_adapter){.arena = fr_arena_make(&fr_system_allocator)};
    const fr_status status = fr_adapter_read((fr_string){bytes, size}, &made->arena, &made->feeds,
                                             &made->feed_count, err);
    if (status == FR_OK)
        *adapter = made;
    else
        fr_adapter_destroy(made);
    return status;
}

fr_status fr_adapter_load(const char *path, fr_adapter **adapter, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(adapter, err);
    *adapter = NULL;
    FR_REQUIRE_ARGUMENT(path, err);
    fr_file file;
    FR_TRY(fr_file_open(path, &fr_system_allocator, &file, err));
    const fr_status status = fr_adapter_load_from_bytes(file.bytes, file.size, adapter, err);
    fr_file_close(&file);
    if (status != FR_OK)
        fr_error_prefix(err, "%s", path);
    return status;
}

void fr_adapter_destroy(fr_adapter *adapter) {
    if (adapter)
        fr_arena_deinit(&adapter->arena);
    fr_release(&fr_system_allocator, adapter, sizeof *adapter);
}

const fr_feed *fr_adapter_feeds(const fr_adapter *adapter, size_t *count) {
    *count = adapter->feed_count;
    return adapter->feeds;
}
