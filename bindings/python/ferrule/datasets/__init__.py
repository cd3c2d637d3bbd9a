"""Tiny models to try things on, with the names and ports of ONNX Runtime's examples."""

from pathlib import Path


def get_example(name: str) -> str:
    """Return the path of `mul_1.onnx`, `sigmoid.onnx` or `logreg_iris.onnx`."""
    examples = {path.name: path for path in Path(__file__).absolute().parent.glob("*.onnx")}
    if name not in examples:
        raise FileNotFoundError(f"Unable to find example {name!r}; there are: {sorted(examples)}")
    return str(examples[name])
