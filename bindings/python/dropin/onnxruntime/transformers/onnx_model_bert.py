"""Importable, but raises NotImplementedError when used."""

from onnxruntime._absent import AbsentClass


class BertOnnxModel(AbsentClass):
    pass
