"""Writes keep_above.onnx, a model with a custom operator between two standard ones."""

from pathlib import Path

import onnx

MODEL = """
<ir_version: 10, opset_import: ["": 21, "example": 1]>
keep_above (float[N] readings) => (float[M] kept, float total) {
    sizes = Abs(readings)
    [filter] kept = example.KeepAbove<threshold = 2.5>(sizes)
    total = ReduceSum<keepdims = 0>(kept)
}
"""

if __name__ == "__main__":
    onnx.save(onnx.parser.parse_model(MODEL), Path(__file__).with_name("keep_above.onnx"))
