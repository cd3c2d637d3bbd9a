"""Text generation beside onnxruntime."""
