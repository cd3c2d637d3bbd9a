/* The reader of ONNX files, and what names other kinds of file. */
#include "formats/ort/ort.h"
#include "models.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const fr_string bytes = {(const char *)data, size};
    if (fr_ort_recognises(bytes))
        return -1;
    read_model(bytes);
    return 0;
}
