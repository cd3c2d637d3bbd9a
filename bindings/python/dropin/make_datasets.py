"""Writes the models of `onnxruntime.datasets`. Needs onnx and scikit-learn."""

from pathlib import Path

import onnx
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

FOLDER = Path(__file__).parent / "onnxruntime" / "datasets"
HEADER = '<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 1]>'

MUL = """
mul_1 (float[3, 2] X) => (float[3, 2] Y) <float[3, 2] W = {1, 2, 3, 4, 5, 6}> { Y = Mul(X, W) }
"""
SIGMOID = "sigmoid (float[3, 4, 5] x) => (float[3, 4, 5] y) { y = Sigmoid(x) }"


def iris_classifier() -> str:
    """Tells the species in Fisher's iris data from the length and width of their sepals."""
    features, species = load_iris(return_X_y=True)
    fit = LogisticRegression().fit(features[:, :2], species)
    return f"""
    logreg_iris (float[3, 2] float_input)
        => (int64[3] label, seq(map(int64, float)) probabilities) {{
        label, scores = ai.onnx.ml.LinearClassifier <
            classlabels_ints = [0, 1, 2], post_transform = "SOFTMAX",
            coefficients = {fit.coef_.ravel().tolist()}, intercepts = {fit.intercept_.tolist()}
        > (float_input)
        probabilities = ai.onnx.ml.ZipMap <classlabels_int64s = [0, 1, 2]> (scores)
    }}"""


if __name__ == "__main__":
    for text in MUL, SIGMOID, iris_classifier():
        model = onnx.parser.parse_model(HEADER + text)
        onnx.save(model, FOLDER / f"{model.graph.name}.onnx")
