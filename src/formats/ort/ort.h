/* ONNX Runtime's own format (.ort): a graph as FlatBuffers, after its optimisations. */
#ifndef FR_FORMATS_ORT_ORT_H
#define FR_FORMATS_ORT_ORT_H

#include "formats/loader.h"

static inline bool fr_ort_recognises(fr_string bytes) {
    return bytes.size >= 8 && fr_text_starts_with(fr_text_after(bytes, 4), "ORTM");
}

fr_status fr_ort_read(fr_loader *l, fr_string bytes);

#endif
