"""The random operators and Dropout."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import LEVELS, check, make_model, node_model, normal, run, session
from onnx import TensorProto, helper

import ferrule

ERRORS = (ferrule.Fail, ferrule.InvalidArgument, ferrule.InvalidGraph, ferrule.RuntimeException)
COUNT = 100_001
HALVES = np.full(COUNT, 0.5, np.float32)
NODES = {
    "RandomUniform": ([], {"shape": [COUNT]}),
    "RandomNormal": ([], {"shape": [COUNT]}),
    "RandomUniformLike": ([HALVES], {}),
    "RandomNormalLike": ([HALVES], {}),
    "Bernoulli": ([HALVES], {}),
    "Multinomial": ([np.zeros((64, 50), np.float32)], {"sample_size": 100}),
    "Dropout": ([HALVES, np.float32(0.5), np.array(True)], {}),
}


def sampler(op, seed, **options):
    """A session's `run`; the inputs are constants, which must not get the node folded."""
    inputs, attrs = NODES[op]
    if seed is not None:
        attrs = attrs | {"seed": seed if op == "Dropout" else float(seed)}
    made = session(node_model(op, inputs, attrs, fed=0)[0], **options)
    return lambda: made.run(None, {})[0].tobytes()


@pytest.mark.parametrize("op", NODES)
def test_a_seed_repeats_a_sequence_of_different_runs(op):
    first, second = sampler(op, 7), sampler(op, 7, level=LEVELS[0], threads=2)
    sequence = [first() for _ in range(3)]
    assert sequence == [second() for _ in range(3)]
    assert len({*sequence, sampler(op, 8)(), sampler(op, None)(), sampler(op, None)()}) == 6


def test_threads_that_share_a_session_share_its_sequence():
    shared, alone = sampler("RandomNormal", 1), sampler("RandomNormal", 1)
    with ThreadPoolExecutor(4) as pool:
        drawn = set(pool.map(lambda _: shared(), range(16)))
    assert drawn == {alone() for _ in range(16)}


def test_equal_nodes_are_not_merged():
    nodes = [helper.make_node("RandomNormalLike", ["x"], [name]) for name in "ab"]
    a, b = session(make_model(nodes, {"x": HALVES}, "ab")).run(None, {"x": HALVES})
    assert abs(np.corrcoef(a, b)[0, 1]) < 0.03


def assert_uniform(values):
    """Kolmogorov's test, and that neighbours are uncorrelated."""
    assert np.abs(np.sort(values) - np.linspace(0, 1, len(values))).max() < 2 / len(values) ** 0.5
    assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 4 / len(values) ** 0.5


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_uniform_and_normal_distributions(dtype):
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    attrs = {"seed": 0.0, "dtype": code, "low": -1.0, "high": 3.0}
    (y,) = run("RandomUniformLike", [np.zeros(COUNT, np.int8)], attrs)
    assert y.dtype == dtype
    assert_uniform((y.astype(np.float64) + 1) / 4)
    (y,) = run("RandomNormalLike", [HALVES.astype(dtype)], {"seed": 0.0, "mean": 1.0, "scale": 3.0})
    assert y.dtype == dtype
    assert_uniform(np.array([(1 + math.erf((v - 1) / 3 / 2**0.5)) / 2 for v in y.tolist()]))


@pytest.mark.parametrize("dtype", [TensorProto.BOOL, TensorProto.INT64, TensorProto.FLOAT16])
def test_bernoulli(dtype):
    chances = np.array([0, 0.1, 0.7, 1])
    (y,) = run("Bernoulli", [np.tile(chances, (20_000, 1))], {"seed": 1.0, "dtype": dtype})
    assert y.dtype == helper.tensor_dtype_to_np_dtype(dtype)
    assert y[:, 3].all()
    assert not y[:, 0].any()
    np.testing.assert_allclose(y.mean(0, np.float64), chances, atol=0.015)


def test_multinomial():
    logits = [[-np.inf, 900, 900 + math.log(3), np.nan, -np.inf], [0, np.inf, 5, np.inf, 0]]
    (y,) = run("Multinomial", [np.float32(logits)], {"sample_size": 20_000, "seed": 2.0})
    assert y.dtype == np.int32
    assert [set(row.tolist()) for row in y] == [{1, 2}, {1, 3}]
    np.testing.assert_allclose((y == 1).mean(1), [0.25, 0.5], atol=0.015)


@pytest.mark.parametrize("opset", [1, 6, 7, 10, 12, 22])
def test_dropout_in_inference_changes_nothing(opset):
    x = np.float32([[1, np.nan], [np.inf, -2]])
    expected = [x, np.ones_like(x, bool if opset >= 10 else None)]
    inputs, attrs = ([x, np.float32(0.9), np.array(False)], {})
    if opset < 12:
        inputs, attrs = [x], {"ratio": 0.9}
    check("Dropout", inputs, attrs, opset=opset, outputs=2, expected=expected)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("ratio", [0.0, 0.25])
def test_dropout_in_training_follows_numpy(ratio, dtype):
    x = normal(np.random.default_rng(0), 30, 40, dtype=dtype)
    mask = np.random.RandomState(5).uniform(size=x.shape) >= ratio
    expected = [(x.astype(np.float64) * mask / (1 - ratio)).astype(dtype), mask]
    check(
        "Dropout", [x, np.array(ratio), np.array(True)], {"seed": 5}, outputs=2, expected=expected
    )


def test_empty_and_scalar_shapes():
    assert run("RandomNormal", [], {"shape": [2, 0]})[0].shape == (2, 0)
    assert run("RandomNormalLike", [np.float32(1)])[0].shape == ()
    assert run("Multinomial", [np.zeros((0, 3), np.float32)])[0].shape == (0, 1)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("RandomNormal", [], {}, "shape"),
        ("RandomNormal", [], {"shape": [-1]}, "negative"),
        ("RandomUniform", [], {"shape": [1], "dtype": TensorProto.INT32}, "dtype"),
        ("RandomUniformLike", [np.arange(2)], {}, "int64"),
        ("Multinomial", [np.float32([[-np.inf, np.nan]])], {}, "no class"),
        ("Multinomial", [np.zeros((1, 0), np.float32)], {}, "no class"),
        ("Dropout", [HALVES, np.float32(1), np.array(True)], {}, "below 1"),
        ("Dropout", [HALVES, HALVES, np.array(True)], {}, "ratio must be a scalar"),
    ],
)
def test_bad_input(op, inputs, attrs, message):
    with pytest.raises(ERRORS, match=message):
        run(op, inputs, attrs)
