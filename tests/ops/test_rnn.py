"""RNN, GRU and LSTM."""

import ml_dtypes
import numpy as np
import pytest
from harness import check, make_model, node_model, normal, onnxruntime_oracle, run, session
from onnx import helper

import ferrule

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FUNCTIONS = {"RNN": 1, "GRU": 2, "LSTM": 3}
OUTPUTS = {"RNN": 2, "GRU": 2, "LSTM": 3}
PARAMETERS = {
    "Relu": 0,
    "Tanh": 0,
    "Sigmoid": 0,
    "Affine": 2,
    "LeakyRelu": 1,
    "ThresholdedRelu": 1,
    "ScaledTanh": 2,
    "HardSigmoid": 2,
    "Elu": 1,
    "Softsign": 0,
    "Softplus": 0,
}


def operands(rng, op, steps=4, batch=3, depth=5, hidden=6, directions=1):
    gates = GATES[op] * hidden
    inputs = [
        normal(rng, steps, batch, depth),
        normal(rng, directions, gates, depth) / 3,
        normal(rng, directions, gates, hidden) / hidden,
        normal(rng, directions, 2 * gates) / 3,
        rng.integers(0, steps + 1, batch).astype(np.int32),
        normal(rng, directions, batch, hidden),
    ]
    if op == "LSTM":
        inputs += [normal(rng, directions, batch, hidden), normal(rng, directions, 3 * hidden)]
    return inputs


def onnxruntime_outputs(op, inputs, attrs):
    return onnxruntime_oracle(*node_model(op, inputs, attrs, outputs=OUTPUTS[op]))


def widen(arrays, dtype):
    return [a if a is None or a.dtype == np.int32 else a.astype(dtype) for a in arrays]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("op", GATES)
def test_both_layouts_and_double_match_onnxruntime(op, seed):
    rng = np.random.default_rng(seed)
    direction = ["forward", "reverse", "bidirectional"][seed % 3]
    sizes = [int(rng.integers(1, most)) for most in (7, 12, 20, 40)]
    inputs = operands(rng, op, *sizes, directions=1 + (direction == "bidirectional"))
    inputs[3:] = [array if rng.integers(3) else None for array in inputs[3:]]
    attrs = {"hidden_size": sizes[3], "direction": direction}
    if rng.integers(2):
        attrs["clip"] = 0.8
    if op != "RNN":
        attrs["input_forget" if op == "LSTM" else "linear_before_reset"] = int(rng.integers(2))
    y, *states = expected = onnxruntime_outputs(op, inputs, attrs)
    options = {"outputs": OUTPUTS[op], "atol": 1e-5}
    check(op, inputs, attrs, expected=expected, **options)

    for i in (0, 5, 6)[: OUTPUTS[op]]:
        inputs[i] = None if inputs[i] is None else inputs[i].swapaxes(0, 1).copy()
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    dtype = [np.float32, np.float64][seed % 2]
    attrs["layout"] = 1
    check(op, widen(inputs, dtype), attrs, expected=widen(expected, dtype), **options)


@pytest.mark.parametrize("name", PARAMETERS)
@pytest.mark.parametrize("op", ["GRU", "LSTM"])
def test_activations_take_their_parameters_in_turn(op, name):
    inputs = operands(np.random.default_rng(0), op, steps=2, directions=2)
    names = ["HardSigmoid", name, "Tanh"][: FUNCTIONS[op]] * 2
    attrs = {"hidden_size": 6, "direction": "bidirectional", "activations": names}
    for key, least in [("activation_alpha", 1), ("activation_beta", 2)]:
        attrs[key] = [0.3 + i / 10 for i, n in enumerate(names) if PARAMETERS[n] >= least]
    expected = onnxruntime_outputs(op, inputs, attrs)
    for dtype in (np.float32, np.float64):
        wanted = widen(expected, dtype)
        check(op, widen(inputs, dtype), attrs, outputs=OUTPUTS[op], expected=wanted, atol=1e-5)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize(("batch", "directions"), [(1, 1), (1, 2), (13, 1)])
def test_layers_large_enough_for_threads(op, batch, directions):
    inputs = operands(np.random.default_rng(1), op, 6, batch, 24, 200, directions)
    attrs = {"hidden_size": 200, "direction": ["forward", "bidirectional"][directions - 1]}
    check(op, inputs, attrs, outputs=OUTPUTS[op], expected=onnxruntime_oracle, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_narrow_floats_keep_a_float32_state(dtype):
    inputs = widen(operands(np.random.default_rng(2), "LSTM"), dtype)
    expected = widen(run("LSTM", widen(inputs, np.float32), outputs=3), dtype)
    check("LSTM", inputs, outputs=3, opset=22, expected=expected, rtol=0, atol=0)


def test_outputs_may_be_omitted():
    x, w, r, *_ = operands(np.random.default_rng(3), "LSTM")
    feeds = {"x": x, "w": w, "r": r}
    node = helper.make_node("LSTM", list(feeds), ["", "", "c"], output_sequence=0)
    (c,) = session(make_model([node], feeds, ["c"], opset=1)).run(None, feeds)
    np.testing.assert_array_equal(c, run("LSTM", [x, w, r], outputs=3)[2])


@pytest.mark.parametrize("op", GATES)
def test_empty_tensors(op):
    rng = np.random.default_rng(4)
    for steps, batch, depth in [(0, 2, 3), (2, 0, 3), (2, 3, 0)]:
        inputs = operands(rng, op, steps, batch, depth)[:3]
        expected = [np.zeros((steps, 1, batch, 6), np.float32), np.zeros((1, batch, 6), np.float32)]
        check(op, inputs, outputs=2, expected=expected)


@pytest.mark.parametrize("op", GATES)
def test_nan_stays_in_its_sequence(op):
    x, w, r, *_ = operands(np.random.default_rng(5), op)
    x[1, 0, 0] = x[3, 1, 0] = np.nan
    _, h = run(op, [x, w, r, None, np.array([4, 3, 4], np.int32)], {"clip": 5.0}, outputs=2)
    assert np.isnan(h[0, 0]).all()
    assert np.isfinite(h[0, 1:]).all()


@pytest.mark.parametrize(
    ("index", "array", "message"),
    [
        (1, np.ones((1, 24, 4), np.float32), r"W must have shape \[1,24,5\]"),
        (2, np.ones((2, 24, 6), np.float32), r"R must have shape \[1,24,6\]"),
        (3, np.ones(48, np.float32), r"B must have shape \[1,48\]"),
        (4, np.array([1, 5, 1], np.int32), "from 0 to 4, but is 5"),
        (4, np.array([1, -1, 1], np.int32), "from 0 to 4, but is -1"),
        (6, np.ones((1, 2, 6), np.float32), "initial_c must have shape"),
        (7, np.ones((1, 6), np.float32), "P must have shape"),
    ],
)
def test_bad_operands(index, array, message):
    inputs = operands(np.random.default_rng(6), "LSTM")
    inputs[index] = array
    with pytest.raises((ferrule.Fail, ferrule.InvalidArgument), match=message):
        run("LSTM", inputs)


@pytest.mark.parametrize(
    ("attrs", "message"),
    [
        ({"activations": ["Tanh"]}, "must name 2 functions"),
        ({"activations": ["Tanh", "Swish"]}, "unknown function 'Swish'"),
        ({"clip": -1.0}, "must be positive"),
        ({"direction": "up"}, "direction"),
        ({"hidden_size": 0}, "hidden_size"),
    ],
)
def test_bad_attributes(attrs, message):
    with pytest.raises(ferrule.InvalidGraph, match=message):
        run("GRU", operands(np.random.default_rng(7), "GRU"), attrs)
