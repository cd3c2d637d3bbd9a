"""The modules of ONNX Runtime's package that programs import from, although they are internal."""

from ferrule.capi import _pybind_state, onnxruntime_inference_collection, onnxruntime_pybind11_state

__all__ = ["_pybind_state", "onnxruntime_inference_collection", "onnxruntime_pybind11_state"]
