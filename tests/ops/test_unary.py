"""Element-wise operators of one input: functions, activations and Clip."""

import math

import ml_dtypes
import numpy as np
import pytest
from harness import assert_matches, check, normal, onnxruntime_oracle, run
from test_broadcasting import FLOATS, INTEGERS, NUMBERS, SIGNED, check_exactly, draw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

MICROSOFT = {"domain": "com.microsoft", "opset": 1}
FLOAT8S = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2]

erf = np.vectorize(math.erf, otypes=[float])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return x * (1 + erf(x / math.sqrt(2))) / 2


def gelu_tanh(x):
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


def elu(x, alpha):
    return np.where(x < 0, alpha * np.expm1(x), x)


def shrink(x, threshold, bias):
    return np.where(x < -threshold, x + bias, np.where(x > threshold, x - bias, 0))


FUNCTIONS = [
    *((op, {}, getattr(np, op.lower())) for op in ["Exp", "Log", "Sqrt", "Reciprocal"]),
    *((op, {}, getattr(np, op.lower())) for op in ["Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh"]),
    *((f"A{f}", {}, getattr(np, f"arc{f}")) for f in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]),
    ("Erf", {}, erf),
    ("Sigmoid", {}, sigmoid),
    ("Gelu", {}, gelu),
    ("Gelu", {"approximate": "tanh"}, gelu_tanh),
    ("Swish", {}, lambda x: x * sigmoid(x)),
    ("Swish", {"alpha": 0.5}, lambda x: x * sigmoid(x / 2)),
    ("LeakyRelu", {}, lambda x: np.where(x < 0, np.float32(0.01) * x, x)),
    ("LeakyRelu", {"alpha": 2.0}, lambda x: np.where(x < 0, 2 * x, x)),
    ("HardSigmoid", {}, lambda x: np.clip(np.float32(0.2) * x + 0.5, 0, 1)),
    ("HardSigmoid", {"alpha": -0.5, "beta": 0.25}, lambda x: np.clip(0.25 - x / 2, 0, 1)),
    ("HardSwish", {}, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    ("Softplus", {}, lambda x: np.logaddexp(0, x)),
    ("Softsign", {}, lambda x: x / (1 + abs(x))),
    ("Mish", {}, lambda x: x * np.tanh(np.logaddexp(0, x))),
    ("Elu", {"alpha": 0.5}, lambda x: elu(x, 0.5)),
    ("Selu", {}, lambda x: np.float32(1.05070102) * elu(x, np.float32(1.67326319))),
    ("Selu", {"alpha": 2.0, "gamma": 3.0}, lambda x: 3 * elu(x, 2)),
    ("Celu", {"alpha": 2.0}, lambda x: 2 * elu(x / 2, 1)),
    ("ThresholdedRelu", {}, lambda x: np.where(x > 1, x, 0)),
    ("Shrink", {}, lambda x: shrink(x, 0.5, 0)),
    ("Shrink", {"lambd": 1.0, "bias": 1.5}, lambda x: shrink(x, 1, 1.5)),
]


@pytest.mark.parametrize(("op", "attrs", "oracle"), FUNCTIONS)
def test_functions(op, attrs, oracle):
    rng = np.random.default_rng(1)
    for dtype in FLOATS:
        x = draw(rng, (3, 201), dtype) * np.array([[1], [4], [50]], dtype)
        expected = oracle(x.astype(np.float64)).astype(dtype)
        epsilon = float(ml_dtypes.finfo(dtype).eps)
        rtol = 8 * epsilon if x.itemsize >= 4 else epsilon
        check(op, [x], attrs, expected=[expected], rtol=rtol, atol=rtol, opset=24)
    empty = np.zeros((2, 0), np.float32)
    assert_matches(run(op, [empty], attrs, opset=24), [empty])


@pytest.mark.parametrize(
    ("op", "oracle", "dtypes"),
    [
        ("Neg", np.negative, FLOATS + SIGNED),
        ("Abs", np.abs, NUMBERS),
        ("Sign", np.sign, NUMBERS),
        ("Relu", lambda x: np.maximum(x, np.zeros_like(x)), FLOATS + SIGNED),
        ("Floor", np.floor, FLOATS),
        ("Ceil", np.ceil, FLOATS),
        ("Round", np.rint, FLOATS),
        ("IsNaN", np.isnan, FLOATS),
        ("IsInf", np.isinf, FLOATS),
        ("Not", np.logical_not, [np.bool_]),
        ("BitwiseNot", np.invert, INTEGERS),
    ],
)
def test_exact_operators(op, oracle, dtypes):
    rng = np.random.default_rng(2)
    for dtype in dtypes:
        for shape in [(), (3, 347)]:
            x = draw(rng, shape, dtype)
            check_exactly(op, [x], oracle(x))


@pytest.mark.parametrize("op", ["Sin", "Gelu", "Neg"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_large_tensors(op, dtype):
    x = normal(np.random.default_rng(3), 70_001, dtype=dtype)
    expected = {"Sin": np.sin, "Gelu": gelu, "Neg": np.negative}[op](x.astype(np.float64))
    check(op, [x], expected=[expected.astype(dtype)], rtol=1e-3 if dtype is np.float16 else 1e-5)


@pytest.mark.parametrize(("op", "oracle"), [("Exp", np.exp), ("Tanh", np.tanh), ("Sigmoid", None)])
def test_doubles_are_within_four_ulp(op, oracle):
    """The oracle is allowed as much again where NumPy has no type wider than double."""
    magnitudes = np.concatenate([np.logspace(-320, 308, 2000), np.linspace(0, 750, 100_001)])
    x = np.concatenate([magnitudes, -magnitudes])
    wide = x.astype(np.longdouble)
    exact = oracle(wide) if oracle else np.exp(np.minimum(wide, 0)) / (1 + np.exp(-abs(wide)))
    most_ulps = 4 if np.finfo(np.longdouble).nmant > 52 else 8
    np.testing.assert_array_max_ulp(run(op, [x])[0], exact.astype(np.float64), most_ulps)


def test_round_ties_to_even():
    check_exactly("Round", [np.float32([-2.5, -1.5, 0.5, 1.5])], np.float32([-2, -2, 0, 2]))


@pytest.mark.parametrize("dtype", FLOAT8S)
def test_tests_of_8_bit_floats(dtype):
    x = np.arange(256, dtype=np.uint8).view(dtype)
    check_exactly("IsNaN", [x], np.isnan(x))
    check_exactly("IsInf", [x], np.isposinf(x), {"detect_negative": 0})
    check_exactly("IsInf", [x], np.isneginf(x), {"detect_positive": 0})


def test_functions_of_integers():
    x = np.arange(-5, 6, dtype=np.int8)
    attrs = {"lambd": 0.5, "bias": 1.5}
    check_exactly("Shrink", [x], shrink(x, 0.5, 1.5).astype(np.int8), attrs)
    check_exactly("Erf", [np.int32([-9, 0, 1, 9])], np.int32([-1, 0, 0, 1]), opset=9)
    check_exactly("Shrink", [np.array([2**62 + 5])], np.array([2**62 + 3]), attrs)
    check_exactly("Shrink", [np.uint64([2**63 + 5])], np.uint64([2**63 + 3]), attrs)


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize("bounds", [(1, 7), (None, 7), (1, None), (None, None), (7, 1)])
def test_clip(dtype, bounds):
    x = draw(np.random.default_rng(4), (77,), dtype)
    low, high = (None if bound is None else np.array(bound, dtype) for bound in bounds)
    expected = x if low is None else np.maximum(x, low)
    expected = expected if high is None else np.minimum(expected, high)
    check_exactly("Clip", [x, low, high], expected)


@pytest.mark.parametrize("opset", [1, 6, 10])
@pytest.mark.parametrize("dtype", FLOATS[:3])
def test_clip_with_attributes(opset, dtype):
    x = np.array([-9, 0, 9, np.nan], dtype)
    check_exactly("Clip", [x], np.clip(x, -1, 2), {"min": -1.0, "max": 2.0}, opset=opset)
    check_exactly("Clip", [x], np.minimum(x, 2), {"max": 2.0}, opset=opset)


def test_microsoft_activations():
    rng = np.random.default_rng(5)
    x, bias, skip = normal(rng, 2, 5, 18), normal(rng, 18), normal(rng, 2, 5, 18)
    for op, inputs, attrs in [
        ("Gelu", [x], {}),
        ("QuickGelu", [x], {}),
        ("QuickGelu", [x], {"alpha": 1.0}),
        ("FastGelu", [x], {}),
        ("FastGelu", [x, bias], {}),
        ("BiasGelu", [x, bias], {}),
    ]:
        check(op, inputs, attrs, expected=onnxruntime_oracle, **MICROSOFT)
    check("BiasAdd", [x, bias, skip], expected=[x + bias + skip], **MICROSOFT)
    left, right = np.split(x + bias, 2, -1)
    gated = (left * gelu(right)).astype(np.float32)
    check("BiasSplitGelu", [x, bias], expected=[gated], **MICROSOFT)


F32 = np.ones(3, np.float32)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "options", "message"),
    [
        ("Sin", [np.int32([1])], {}, {}, "has type int32"),
        ("Neg", [np.uint64([1])], {}, {}, "has type uint64"),
        ("Gelu", [F32], {"approximate": "fast"}, {}, "approximate"),
        ("Clip", [F32, F32], {}, {}, r"min must be a scalar.*\[3\]"),
        ("Clip", [F32, None, F32[:0]], {}, {"dynamic": True}, "max must be a scalar"),
        ("BiasGelu", [F32, F32[:2]], {}, MICROSOFT, "as long as the last axis"),
        ("BiasSplitGelu", [F32, F32], {}, MICROSOFT, "even size"),
    ],
)
def test_bad_nodes(op, inputs, attrs, options, message):
    with pytest.raises(Exception, match=message):
        run(op, inputs, attrs, **options)
