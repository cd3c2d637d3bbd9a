/* ONNX Runtime's own format (.ort): a graph as FlatBuffers, after its optimisations. */
#ifndef FR_FORMATS_ORT_ORT_H
#define FR_FORMATS_ORT_ORT_H

#include "formats/export.h"
#include "formats/loader.h"

#define FR_ORT_IDENTIFIER "ORTM"

static inline bool fr_ort_recognises(fr_string bytes) {
    return bytes.size >= 8 && fr_text_starts_with(fr_text_after(bytes, 4), FR_ORT_IDENTIFIER);
}

fr_status fr_ort_read(fr_loader *l, fr_string bytes);
fr_status fr_ort_write(fr_export *e, fr_rope *out);

#endif
