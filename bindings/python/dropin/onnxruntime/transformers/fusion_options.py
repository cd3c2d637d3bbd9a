"""Importable, but raises NotImplementedError when used."""

from onnxruntime._absent import AbsentClass, absent_function


class FusionOptions(AbsentClass):
    parse = staticmethod(absent_function("FusionOptions.parse"))
