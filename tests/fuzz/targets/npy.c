/* The reader of .npy files. */
#include "formats/npy.h"

#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fr_heap heap = fr_heap_make(begin_case(SMALL_MEMORY_BYTES), false);
    fr_value tensor = {0};
    fr_error err = {0};
    if (succeeded(fr_npy_parse((fr_string){(const char *)data, size}, &heap, &tensor, &err), &err))
        inspect_value(&tensor);
    fr_value_release(&tensor);
    end_case();
    return 0;
}
