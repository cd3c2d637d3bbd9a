/* NumPy's .npy files. */
#ifndef FR_FORMATS_NPY_H
#define FR_FORMATS_NPY_H

#include "tensor/value.h"

/* `tensor` starts zeroed, and owns its elements and the bytes of its strings. */
fr_status fr_npy_read(const char *path, fr_heap *heap, fr_value *tensor, fr_error *err);
fr_status fr_npy_parse(fr_string bytes, fr_heap *heap, fr_value *tensor, fr_error *err);

/* A failure leaves an existing file whole. */
fr_status fr_npy_write(const fr_value *tensor, const char *path, fr_error *err);

#endif
