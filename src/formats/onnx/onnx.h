/* The ONNX format. */
#ifndef FR_FORMATS_ONNX_ONNX_H
#define FR_FORMATS_ONNX_ONNX_H

#include "formats/export.h"
#include "formats/loader.h"

/* Checks that the bytes are a well-formed ModelProto with a graph. */
fr_status fr_onnx_check(fr_string model, fr_error *err);

/* True if the bytes are a well-formed TensorProto with a known type. */
bool fr_onnx_is_tensor(fr_string bytes);

/* The bytes have passed fr_onnx_check. */
fr_status fr_onnx_read(fr_loader *l, fr_string model);

/* Calls `visit` with each TensorProto, wherever it lies, in bytes that have passed fr_onnx_check.
 */
typedef fr_status (*fr_tensor_visitor)(void *context, fr_string tensor);
fr_status fr_onnx_visit_tensors(fr_string model, fr_tensor_visitor visit, void *context);

/* An item of a TensorProto's external data, such as "location". */
fr_string fr_onnx_external_entry(fr_string message, const char *key);

void fr_onnx_write(const fr_export *e, fr_rope *out);

#endif
