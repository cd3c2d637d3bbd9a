"""One operator at a time, beside onnxruntime."""
