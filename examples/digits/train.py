# mypy: disable-error-code="import-untyped"
"""Trains a small network on handwritten digits, and writes digits.onnx and samples.txt.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and
C. Kaynak, from the UCI Machine Learning Repository:
https://archive.ics.uci.edu/ml/datasets/Optical+Recognition+of+Handwritten+Digits

Needs numpy, onnx and scikit-learn.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

FOLDER = Path(__file__).parent
SIDE = 8
FULL_INK = 16
DIGITS = 10


def to_onnx(network: MLPClassifier) -> onnx.ModelProto:
    constants = {
        "full_ink": FULL_INK,
        "hidden.weight": network.coefs_[0],
        "hidden.bias": network.intercepts_[0],
        "output.weight": network.coefs_[1],
        "output.bias": network.intercepts_[1],
    }
    nodes = [
        helper.make_node("Div", ["image", "full_ink"], ["scaled"], "scale"),
        helper.make_node("Flatten", ["scaled"], ["pixels"], "flatten"),
        helper.make_node("Gemm", ["pixels", "hidden.weight", "hidden.bias"], ["sums"], "hidden"),
        helper.make_node("Relu", ["sums"], ["units"], "relu"),
        helper.make_node("Gemm", ["units", "output.weight", "output.bias"], ["logits"], "output"),
        helper.make_node("Softmax", ["logits"], ["probabilities"], "softmax"),
    ]
    graph = helper.make_graph(
        nodes,
        "digits",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", SIDE, SIDE])],
        [helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, ["batch", DIGITS])],
        [numpy_helper.from_array(np.array(v, np.float32), name) for name, v in constants.items()],
    )
    model = helper.make_model(
        graph,
        ir_version=8,
        opset_imports=[helper.make_opsetid("", 17)],
        producer_name="examples/digits/train.py",
        doc_string=f"Classifies {SIDE}x{SIDE} handwritten digits with ink from 0 to {FULL_INK}.",
    )
    onnx.checker.check_model(model, full_check=True)
    return model


def main() -> None:
    images, labels = load_digits(return_X_y=True)
    train_images, held_images, train_labels, held_labels = train_test_split(
        images, labels, test_size=0.2, stratify=labels, random_state=0
    )
    network = MLPClassifier(hidden_layer_sizes=[96], alpha=0.01, max_iter=1000, random_state=0)
    network.fit(train_images / FULL_INK, train_labels)
    accuracy = network.score(held_images / FULL_INK, held_labels)
    print(f"{accuracy:.1%} of {len(held_labels)} held-out digits are classified correctly")

    onnx.save(to_onnx(network), FOLDER / "digits.onnx")
    # The first held-out image of each digit, whether the network gets it right or not.
    _, firsts = np.unique(held_labels, return_index=True)
    samples = np.column_stack([held_labels[firsts], held_images[firsts]])
    np.savetxt(FOLDER / "samples.txt", samples, fmt="%d")


if __name__ == "__main__":
    main()
