/* The reader of the ORT format. */
#include "formats/ort/ort.h"

#include "models.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const fr_string bytes = {(const char *)data, size};
    if (!fr_ort_recognises(bytes))
        return -1;
    read_model(bytes);
    return 0;
}
