/* The ONNX format. */
#ifndef FR_FORMATS_ONNX_ONNX_H
#define FR_FORMATS_ONNX_ONNX_H

#include "formats/loader.h"

/* Checks that the bytes are a well-formed ModelProto with a graph. */
fr_status fr_onnx_check(fr_string model, fr_error *err);

/* True if the bytes are a well-formed TensorProto with a known type. */
bool fr_onnx_is_tensor(fr_string bytes);

/* The bytes have passed fr_onnx_check. */
fr_status fr_onnx_read(fr_loader *l, fr_string model);

#endif
