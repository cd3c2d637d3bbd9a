"""Expand, depthwise and project as one step give the bits that they give as three."""

import numpy as np
import pytest
from harness import make_model, normal
from onnx import helper

import ferrule


def block(seed, stages, size, *, outputs=("y",), pointwise=None):
    """A model of these stages, after a convolution that makes the image channels-last."""
    rng = np.random.default_rng(seed)
    narrow, wide = int(rng.choice([8, 13, 24])), int(rng.choice([48, 75, 96]))
    kernel = rng.choice([2, 3, 5, 7], 2).tolist()
    window = {
        "strides": rng.integers(1, 4, 2).tolist(),
        "dilations": rng.integers(1, 3, 2).tolist(),
        "pads": rng.integers(0, 8, 4).tolist(),
    }
    adds_residual = stages[0] == "e" and stages[-1] == "p" and seed % 2
    if adds_residual:
        window = {"auto_pad": "SAME_UPPER"}
    shapes = {
        "s": ((narrow if stages[0] == "e" else wide, 3, 2, 2), {}),
        "e": ((wide, narrow, 1, 1), pointwise or {}),
        "d": ((wide, 1, *kernel), {"group": wide, **window}),
        "p": ((narrow, wide, 1, 1), {}),
    }
    nodes, constants, last = [], {}, "x"
    for stage in "s" + stages:
        shape, attrs = shapes[stage]
        constants[f"{stage}w"] = normal(rng, *shape) / 4
        if rng.integers(3):
            constants[f"{stage}b"] = normal(rng, shape[0])
        weights = [name for name in constants if name[0] == stage]
        nodes.append(helper.make_node("Conv", [last, *weights], [f"{stage}_sum"], **attrs))
        if stage == "p" and adds_residual:
            nodes.append(helper.make_node("Add", ["p_sum", "s"], ["p_total"]))
        activation = str(rng.choice(["Identity", "Relu", "HardSwish", "Tanh"]))
        nodes.append(helper.make_node(activation, nodes[-1].output, [last := stage]))
    nodes.append(helper.make_node("Identity", [last], ["y"]))
    feeds = {"x": normal(rng, seed % 3 + 1, 3, *size)}
    return make_model(nodes, feeds, list(outputs), constants).SerializeToString(), feeds


def run(model, feeds, threads=1, **keywords):
    options = ferrule.SessionOptions()
    options.intra_op_num_threads = threads
    return ferrule.InferenceSession(model, options, **keywords).run(None, feeds)[0]


@pytest.mark.parametrize("size", [(15, 16), (61, 47), (40, 190)], ids=["whole", "bands", "rows"])
@pytest.mark.parametrize("stages", ["edp", "ed", "dp", "ep"])
@pytest.mark.parametrize("seed", range(6))
def test_blocks_keep_every_bit(program_steps, seed, stages, size):
    model, feeds = block(seed, stages, size)
    steps = program_steps(model)
    assert (steps["ConvBlock"], steps["Conv"]) == (1, 1)
    expected = run(model, feeds, disabled_optimizers=["ConvBlockFusion"])
    for threads in 1, 3:
        np.testing.assert_array_equal(run(model, feeds, threads), expected)


@pytest.mark.parametrize(
    "near_miss",
    [
        {"outputs": ("y", "e")},
        {"pointwise": {"strides": [2, 1]}},
        {"pointwise": {"pads": [0, 1, 0, 0]}},
    ],
)
def test_near_misses(program_steps, near_miss):
    model, _ = block(0, "ed", (15, 16), **near_miss)
    assert "ConvBlock" not in program_steps(model)
