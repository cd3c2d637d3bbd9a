"""Importable, but raises NotImplementedError when used."""

from onnxruntime._absent import absent_function

optimize_model = absent_function("optimize_model")
