"""Writes the models of `ferrule.datasets`. The classifier learns from scikit-learn's iris data."""

from pathlib import Path

import onnx
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

FOLDER = Path(__file__).parents[1] / "bindings/python/ferrule/datasets"
HEADER = '<ir_version: 7, opset_import: ["": 13, "ai.onnx.ml": 1], producer_name: "ferrule">'

MUL = """mul (float[3, 2] X) => (float[3, 2] Y) <float[3, 2] W = {1, 2, 3, 4, 5, 6}>
         { Y = Mul(X, W) }"""
SIGMOID = "sigmoid (float[3, 4, 5] x) => (float[3, 4, 5] y) { y = Sigmoid(x) }"


def iris_classifier() -> str:
    """Return a graph that tells the species of three flowers from their sepals' sizes."""
    features, species = load_iris(return_X_y=True)
    fit = LogisticRegression().fit(features[:, :2], species)
    return f"""iris (float[3, 2] float_input)
        => (int64[3] label, seq(map(int64, float[])) probabilities) {{
        label, scores = ai.onnx.ml.LinearClassifier <
            classlabels_ints = [0, 1, 2], post_transform = "SOFTMAX",
            coefficients = {fit.coef_.ravel().round(4).tolist()},
            intercepts = {fit.intercept_.round(4).tolist()}> (float_input)
        probabilities = ai.onnx.ml.ZipMap <classlabels_int64s = [0, 1, 2]> (scores)
    }}"""


def main() -> None:
    for name, graph in {"mul_1": MUL, "sigmoid": SIGMOID, "logreg_iris": iris_classifier()}.items():
        onnx.save(onnx.parser.parse_model(HEADER + graph), FOLDER / f"{name}.onnx")


if __name__ == "__main__":
    main()
