/* ONNX Runtime's .onnx_adapter files: named tensors in a FlatBuffer. */
#ifndef FR_FORMATS_ADAPTER_H
#define FR_FORMATS_ADAPTER_H

#include "base/arena.h"
#include "tensor/value.h"

/* The feeds, their names and their tensors all lie in the arena. */
fr_status fr_adapter_read(fr_string bytes, fr_arena *arena, fr_feed **feeds, size_t *count,
                          fr_error *err);

#endif
