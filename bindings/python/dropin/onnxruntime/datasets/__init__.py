"""Tiny models with the names and interfaces that ONNX Runtime's tutorials use."""

from pathlib import Path


def get_example(name: str) -> str:
    """Return the path of "logreg_iris.onnx", "mul_1.onnx" or "sigmoid.onnx"."""
    examples = {path.name: path for path in Path(__file__).resolve().parent.glob("*.onnx")}
    if name not in examples:
        raise FileNotFoundError(f"the examples are {sorted(examples)}, not {name!r}")
    return str(examples[name])
