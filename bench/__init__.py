"""Ferrule's benchmark: the models, and their measurement beside onnxruntime and OpenVINO."""
