"""Cast, CastLike and BitCast."""

import locale

import ml_dtypes
import numpy as np
import pytest
from harness import LEVELS, assert_matches, check, make_model, onnxruntime_oracle, run, session
from onnx import TensorProto, helper
from test_broadcasting import FLOATS, INTEGERS, check_exactly, draw

import ferrule

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FLOAT8S = [
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
]
NARROW_FLOATS = [np.float16, ml_dtypes.bfloat16, *FLOAT8S, ml_dtypes.float4_e2m1fn]
TINY_INTEGERS = [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
ALL = [np.float32, np.float64, *NARROW_FLOATS, *INTEGERS, *TINY_INTEGERS, np.bool_]
E8M0 = ml_dtypes.float8_e8m0fnu


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def cast(x, dtype, **attrs):
    return run("Cast", [x], {"to": code_of(dtype), **attrs}, opset=25)[0]


def every_value(dtype):
    codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits)
    return codes.astype(f"u{np.dtype(dtype).itemsize}").view(dtype)


def assert_same_floats(actual, expected):
    assert_matches(actual, expected, 0, 0)
    zeros = expected.astype(np.float64) == 0
    assert actual[zeros].tobytes() == expected[zeros].tobytes()


@pytest.mark.parametrize("source", ALL)
def test_every_pair(source):
    x = np.random.default_rng(1).choice([0, 1, 1.5, 3, 6], 1100).astype(source)
    for target in ALL:
        wide = np.int64 if target in TINY_INTEGERS else np.float64
        assert_matches(cast(x, target), x.astype(wide).astype(target), 0, 0)


@pytest.mark.parametrize("source", INTEGERS)
def test_integers_wrap_and_round(source):
    x = draw(np.random.default_rng(2), (999,), source)
    for target in [*INTEGERS, *TINY_INTEGERS, np.bool_, np.float32, np.float64, np.float16]:
        assert_matches(cast(x, target), x.astype(target), 0, 0)


@pytest.mark.parametrize("source", TINY_INTEGERS)
def test_tiny_integers_keep_their_sign(source):
    x = np.arange(-8, 16).astype(source)
    assert_matches(cast(x, np.int64), x.astype(np.int64))


@pytest.mark.parametrize("dtype", [*NARROW_FLOATS, E8M0])
def test_every_narrow_float_widens(dtype):
    x = every_value(dtype)
    assert_same_floats(cast(x, np.float32), x.astype(np.float32))


@pytest.mark.parametrize("dtype", NARROW_FLOATS)
def test_narrowing_at_every_tie(dtype):
    values = every_value(dtype).astype(np.float64)
    values = np.unique(values[np.isfinite(values)])
    beyond = 2 * values[-1] - values[-2]
    values = np.concatenate([[-beyond], values, [beyond]])
    ties = ((values[:-1] + values[1:]) / 2).astype(np.float32)
    around = [np.nextafter(ties, np.float32(end)) for end in (-np.inf, np.inf)]
    special = [1e-45, -1e-45, -0.0, 3e38, np.inf, -np.inf]
    x = np.concatenate([values, ties, *around, special], dtype=np.float32)
    assert_same_floats(cast(x, dtype, saturate=0), x.astype(dtype))

    limit = float(ml_dtypes.finfo(dtype).max) if dtype in FLOAT8S else np.inf
    assert_same_floats(cast(x, dtype), np.clip(x, -limit, limit).astype(dtype))

    # A double next to a tie must not be rounded onto it on the way.
    for end, neighbours in zip((-np.inf, np.inf), around, strict=True):
        doubles = np.nextafter(ties.astype(np.float64), end)
        assert_same_floats(cast(doubles, dtype, saturate=0), neighbours.astype(dtype))


@pytest.mark.parametrize("dtype", NARROW_FLOATS[:-1])
@pytest.mark.parametrize("saturate", [0, 1])
def test_nan_stays_nan(dtype, saturate):
    x = np.uint32([0x7FC00000, 0xFFFFFFFF, 0x7F800001]).view(np.float32)
    for source in (x, x.astype(np.float64)):
        assert np.isnan(cast(source, dtype, saturate=saturate)).all()


def test_a_large_integer_is_rounded_once():
    assert cast(np.int32([2**30 + 2**22 + 1]), ml_dtypes.bfloat16)[0] == 2**30 + 2**23


@pytest.mark.parametrize(
    ("mode", "rounded"),
    [("up", [1, 2, 2, 2]), ("down", [1, 1, 1, 1]), ("nearest", [1, 1, 2, 2])],
)
def test_e8m0(mode, rounded):
    for scale in np.float32([2.0**-127, 0.5, 1, 2.0**126]):
        x = np.float32([1, 1.25, 1.5, 1.75]) * scale
        assert_matches(
            cast(x, E8M0, round_mode=mode), (np.float32(rounded) * scale).astype(E8M0), 0, 0
        )
    outside = np.float32([0, 1e-40, 3e38, np.inf, np.nan])
    assert cast(outside, E8M0, round_mode=mode).view(np.uint8).tolist() == [0, 0, 254, 254, 255]
    assert np.isnan(cast(outside, E8M0, round_mode=mode, saturate=0)).all()


@pytest.mark.parametrize("source", [np.float32, np.float64])
@pytest.mark.parametrize("target", [np.int32, np.int64])
def test_floats_truncate_and_saturate(source, target):
    limits = np.iinfo(target)
    x = np.array([-1.9, 1.9, np.nan, np.inf, -np.inf, 1e30, -limits.min, limits.min] * 5, source)
    expected = [-1, 1, 0, limits.max, limits.min, limits.max, limits.max, limits.min] * 5
    check_exactly("Cast", [x], np.array(expected, target), {"to": code_of(target)})


def test_floats_reach_the_top_of_unsigned_types():
    assert cast(np.float32([2**63, 1e30]), np.uint64).tolist() == [2**63, 2**64 - 1]
    assert cast(np.float64([2**32 - 1]), np.uint32).tolist() == [2**32 - 1]
    assert cast(np.float32([255.9, -1]), np.uint8).tolist() == [255, 255]


@pytest.mark.parametrize("source", FLOATS)
def test_only_zeros_are_false(source):
    x = np.array([0, -0.0, 0.25, np.nan, -np.inf], source)
    check_exactly("Cast", [x], np.array([0, 0, 1, 1, 1], bool), {"to": TensorProto.BOOL})


@pytest.mark.parametrize(
    "chain",
    [
        [np.int32, np.bool_],
        [np.int32, np.float32],
        [np.float16, np.float32],
        [np.int32, np.int8, np.uint8, np.int16, np.float16, np.float32],
    ],
)
def test_chains_lose_what_each_step_loses(chain):
    feeds = {"v0": np.tile(np.float32([0.3, -0.7, 1.001, -2.5, 300.7]), 300)}
    nodes = [
        helper.make_node("Cast", [f"v{i}"], [f"v{i + 1}"], to=code_of(dtype))
        for i, dtype in enumerate(chain)
    ]
    expected = feeds["v0"]
    for dtype in chain:
        expected = expected.astype(dtype)
    model = make_model(nodes, feeds, [f"v{len(chain)}"])
    for level in LEVELS:
        assert_matches(session(model, level).run(None, feeds), [expected], 0, 0)


@pytest.mark.parametrize("source", [np.float32, np.float16, *INTEGERS, np.bool_])
def test_numbers_print_as_in_onnxruntime(source):
    x = draw(np.random.default_rng(3), (60,), source)
    if source is np.float32:
        x *= np.logspace(-30, 30, 60, dtype=source)
    check("Cast", [x], {"to": TensorProto.STRING}, expected=onnxruntime_oracle)


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.uint64])
def test_text_round_trip(dtype):
    x = np.frombuffer(np.random.default_rng(4).bytes(8 * 500), dtype)
    assert_matches(cast(cast(x, object), dtype), x, 0, 0)


def test_reading_floats():
    halfway = "9007199254740993"
    texts = [
        "1.5",
        " -2.e1 ",
        "+.5E-1",
        "007",
        "-0",
        "+INF",
        "-inf",
        "nAn",
        "1e999",
        "1e-" + "9" * 30,
    ]
    texts += ["0." + "0" * 900 + "1e901", halfway, f"{halfway}.{'0' * 900}1", "1" * 900 + "e-899"]
    expected = np.array([float(text) for text in texts])
    assert_same_floats(cast(np.array(texts, object), np.float64), expected)


def test_reading_integers_and_bools():
    texts = np.array(["100.5", "-1e3", "9007199254740993", "0.5", "0e999999999999", "3 kg"], object)
    assert cast(texts, np.int64).tolist() == [100, -1000, 2**53 + 1, 0, 0, 3]
    assert cast(texts, np.bool_).tolist() == [True, True, True, True, False, True]
    assert cast(texts, object).tolist() == texts.tolist()


def test_text_ignores_the_locale():
    previous = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "de_DE.UTF-8")
    except locale.Error:
        pytest.skip("the German locale is not installed")
    try:
        assert cast(np.float32([1.5]), object).tolist() == ["1.5"]
        assert cast(np.array(["1.5"], object), np.float32).tolist() == [1.5]
    finally:
        locale.setlocale(locale.LC_NUMERIC, previous)


@pytest.mark.parametrize(
    ("text", "dtype"),
    [
        ("", np.float32),
        (".", np.float32),
        ("x" * 99, np.bool_),
        (str(2**63), np.int64),
        ("1e20", np.uint64),
    ],
)
def test_text_that_is_no_number(text, dtype):
    with pytest.raises(ferrule.RuntimeException, match=r"tested.*element 1 .* not a number"):
        cast(np.array(["1", text], object), dtype)


def test_cast_like_takes_only_the_type():
    x = np.float32([[1.5, -2.5, 3]])
    check_exactly("CastLike", [x, np.zeros((0, 2), np.int16)], x.astype(np.int16))
    check_exactly("CastLike", [x[:0], np.float64(0)], x[:0].astype(np.float64))


def test_the_first_opset_names_the_type():
    check_exactly("Cast", [np.float32([2.5])], np.int64([2]), {"to": "INT64"}, opset=1)


@pytest.mark.parametrize(
    ("source", "target"),
    [(np.float32, np.int32), (np.int64, np.float64), (np.uint16, np.float16), (np.bool_, np.uint8)],
)
def test_bit_cast(source, target):
    x = draw(np.random.default_rng(5), (3, 700), source)
    check_exactly("BitCast", [x], x.view(target), {"to": code_of(target)}, opset=26)


@pytest.mark.parametrize(
    ("op", "attrs", "message"),
    [
        ("Cast", {}, "'to'"),
        ("Cast", {"to": 99}, "'to'"),
        ("Cast", {"to": TensorProto.COMPLEX64}, "cannot cast to type complex64"),
        ("Cast", {"to": TensorProto.FLOAT8E8M0, "round_mode": "even"}, "round_mode"),
        ("BitCast", {"to": TensorProto.INT64}, "cannot read float as int64"),
    ],
)
def test_bad_nodes(op, attrs, message):
    with pytest.raises(ferrule.InvalidGraph, match=message):
        run(op, [np.float32([1])], attrs, opset=26)
