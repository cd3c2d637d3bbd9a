"""Element-wise operators fused into a chain give the bits that they give one by one."""

import numpy as np
import pytest
from harness import make_model, normal
from onnx import helper

import ferrule

UNARY = ["Relu", "Neg", "Abs", "Sigmoid", "Tanh", "Floor", "Reciprocal", "LeakyRelu", "Erf"]
BINARY = ["Add", "Sub", "Mul", "Div", "Max", "Min", "Sum"]


def run(model, feeds, threads=1, **keywords):
    options = ferrule.SessionOptions()
    options.intra_op_num_threads = threads
    return ferrule.InferenceSession(model, options, **keywords).run(None, feeds)[0]


@pytest.mark.parametrize("seed", range(60))
def test_chains_keep_every_bit(program_steps, seed):
    rng = np.random.default_rng(seed)
    shape = [(3, 5, 7), (2, 41, 130), (3, 2, 2500), (2, 0, 4)][seed % 4]
    feeds = {"in": normal(rng, *shape)}
    constants = {"scalar": normal(rng), "row": normal(rng, shape[2])}
    feeds |= {"column": normal(rng, shape[0], 1, 1), "one": normal(rng, 1)}
    # This result dies in the chain, which may therefore write over it.
    nodes = [helper.make_node("LogSoftmax", ["in"], ["x"])]
    nodes += [helper.make_node("Neg", ["x"], ["v0"])]
    length = int(rng.integers(2, 13))
    for i in range(length):
        inputs = [f"v{i}"]
        if is_binary := rng.integers(3):
            inputs.insert(rng.integers(2), rng.choice(["x", "scalar", "row", "column", "one"]))
        operator = str(rng.choice(BINARY if is_binary else UNARY))
        nodes.append(helper.make_node(operator, list(map(str, inputs)), [f"v{i + 1}"]))
    nodes.append(helper.make_node("Transpose", [f"v{length}"], ["y"]))
    model = make_model(nodes, feeds, ["y"], constants).SerializeToString()

    assert program_steps(model)["Chain"] >= 1
    expected = run(model, feeds, disabled_optimizers=["ElementwiseFusion"])
    for threads in 1, 3:
        np.testing.assert_array_equal(run(model, feeds, threads), expected)


@pytest.mark.parametrize(
    "graph",
    [
        "(float[4] x) => (y, n) { n = Neg(x) y = Abs(n) }",
        "(int32[4] x) => (y) { n = Neg(x) y = Abs(n) }",
        "(float[4] x, float[3, 4] z) => (y) { n = Exp(x) y = Add(n, z) }",
        "(float[4] x, float[4] z) => (y) { n = Neg(x) y = Mean(n, z) }",
        "(float[4] x, float[4] z) => (y) { n = Neg(x) y = Max(n, z, x) }",
        "(float[4] x, float z) => (y) { n = Neg(x) y = Clip(n, z) }",
    ],
    ids=["shared", "integers", "broadcast", "mean", "three inputs", "varying bound"],
)
def test_near_misses(program_steps, parse_model, graph):
    assert "Chain" not in program_steps(parse_model("g " + graph).SerializeToString())
