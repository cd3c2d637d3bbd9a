"""Element-wise operators of several inputs: arithmetic, comparison, logic and Where."""

import functools

import ml_dtypes
import numpy as np
import pytest
from harness import LEVELS, assert_matches, check, make_model, normal, run, session
from onnx import helper

import ferrule

FLOATS = [np.float32, np.float64, np.float16, ml_dtypes.bfloat16]
SIGNED = [np.int8, np.int16, np.int32, np.int64]
UNSIGNED = [np.uint8, np.uint16, np.uint32, np.uint64]
INTEGERS = SIGNED + UNSIGNED
NUMBERS = FLOATS + INTEGERS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def draw(rng, shape, dtype):
    """Values from the type's whole range, with many ties and extremes among them."""
    if dtype is np.bool_:
        return np.asarray(rng.random(shape) < 0.5)
    if dtype in FLOATS:
        values = normal(rng, *shape, dtype=dtype)
        special = [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan]
    else:
        limits = np.iinfo(dtype)
        values = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        special = [0, 1, 7, limits.min, limits.max, max(limits.min, -1)]
    chosen = rng.choice(np.array(special, dtype), shape)
    return np.where(rng.random(shape) < 0.4, chosen, values).astype(dtype)


def draw_shapes(rng, count):
    full = rng.choice([1, 2, 3, 5, 9], rng.integers(5))
    masked = (np.where(rng.random(len(full)) < 0.3, 1, full) for _ in range(count))
    return [tuple(shape[rng.integers(2) :]) for shape in masked]


def check_exactly(op, inputs, expected, attrs=None, **options):
    check(op, inputs, attrs, expected=[expected], rtol=0, atol=0, **options)


def truncated_division(a, b):
    return (a - np.fmod(a, b)) // b


BINARY = [
    ("Add", {}, np.add, NUMBERS),
    ("Sub", {}, np.subtract, NUMBERS),
    ("Mul", {}, np.multiply, NUMBERS),
    ("Div", {}, np.divide, FLOATS),
    ("Div", {}, truncated_division, INTEGERS),
    ("Mod", {}, np.mod, INTEGERS),
    ("Mod", {"fmod": 1}, np.fmod, NUMBERS),
    ("Max", {}, np.maximum, NUMBERS),
    ("Min", {}, np.minimum, NUMBERS),
    ("PRelu", {}, lambda x, slope: np.where(x < 0, x * slope, x), NUMBERS),
    ("Equal", {}, np.equal, [*NUMBERS, np.bool_]),
    ("Less", {}, np.less, NUMBERS),
    ("Greater", {}, np.greater, NUMBERS),
    ("LessOrEqual", {}, np.less_equal, NUMBERS),
    ("GreaterOrEqual", {}, np.greater_equal, NUMBERS),
    ("And", {}, np.logical_and, [np.bool_]),
    ("Or", {}, np.logical_or, [np.bool_]),
    ("Xor", {}, np.logical_xor, [np.bool_]),
    ("BitwiseAnd", {}, np.bitwise_and, INTEGERS),
    ("BitwiseOr", {}, np.bitwise_or, INTEGERS),
    ("BitwiseXor", {}, np.bitwise_xor, INTEGERS),
    ("BitShift", {"direction": "LEFT"}, np.left_shift, UNSIGNED),
    ("BitShift", {"direction": "RIGHT"}, np.right_shift, UNSIGNED),
]


@pytest.mark.parametrize(("op", "attrs", "oracle", "dtypes"), BINARY)
def test_every_type(op, attrs, oracle, dtypes):
    rng = np.random.default_rng(1)
    for dtype in dtypes:
        for shapes in [draw_shapes(rng, 2), [(21, 1), (37,)], [(), (101,)], [(101,), ()]]:
            a, b = (draw(rng, shape, dtype) for shape in shapes)
            if op in ("Div", "Mod") and dtype in INTEGERS:
                b[b == 0] = 3
            check_exactly(op, [a, b], oracle(a, b), attrs)


# Large enough for two threads, whose ranges then start inside rows and planes.
LAYOUTS = [
    ((150_001,), (150_001,)),
    ((150_001,), ()),
    ((50_001, 3), (3,)),
    ((9_001, 16), (16,)),
    ((1_501, 95), (95,)),
    ((61, 2_501), (2_501,)),
    ((5, 41, 43, 19), (5, 1, 1, 19)),
    ((50_001, 3), (50_001, 1)),
    ((61, 2_501), (61, 1)),
    ((20_001, 1), (7,)),
    ((211, 1), (701,)),
    ((7, 1, 11, 1, 13, 1), (9, 1, 8, 1, 3)),
]


@pytest.mark.parametrize("shapes", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int64, np.uint8])
def test_large_layouts(shapes, dtype):
    rng = np.random.default_rng(2)
    a, b = (rng.integers(0, 250, shape).astype(dtype) for shape in shapes)
    nodes = [
        helper.make_node("Sub", ["a", "b"], ["forth"]),
        helper.make_node("Sub", ["b", "a"], ["back"]),
        helper.make_node("Less", ["b", "a"], ["less"]),
        helper.make_node("Where", ["less", "a", "b"], ["larger"]),
    ]
    feeds = {"a": a, "b": b}
    model = make_model(nodes, feeds, ["forth", "back", "larger"])
    for threads in (1, 2):
        results = session(model, threads=threads).run(None, feeds)
        for actual, expected in zip(results, [a - b, b - a, np.maximum(a, b)], strict=True):
            assert np.array_equal(actual, expected)


@pytest.mark.parametrize("shapes", [[(0,), ()], [(2, 0, 3), (1, 3)], [(1,), (4, 0)]])
def test_empty(shapes):
    a, b = (np.zeros(shape, np.int32) for shape in shapes)
    check_exactly("Div", [a, b], a + b)
    check_exactly("Less", [a, b], a < b)


def test_highest_rank():
    rng = np.random.default_rng(3)
    a, b = normal(rng, *[2, 1] * 6), normal(rng, *[1, 2] * 6)
    check_exactly("Sub", [a, b], a - b)


@pytest.mark.parametrize("dtype", [*NUMBERS, np.bool_, np.complex64, np.complex128, object])
def test_where(dtype):
    rng = np.random.default_rng(4)
    for shapes in [draw_shapes(rng, 3), [(300, 1), (3,), ()], [(200,), (2, 1), (200,)]]:
        condition = draw(rng, shapes[0], np.bool_)
        a, b = (np.asarray(rng.integers(0, 9, shape)) for shape in shapes[1:])
        a, b = (x.astype(str if dtype is object else dtype).astype(dtype) for x in (a, b))
        check_exactly("Where", [condition, a, b], np.where(condition, a, b))


def test_equal_strings():
    a = np.array(["", "a", "ab", "é", "b"], object)
    check_exactly("Equal", [a[:, None], a], np.eye(5, dtype=bool))


VARIADIC = {
    "Max": lambda xs: functools.reduce(np.maximum, xs),
    "Min": lambda xs: functools.reduce(np.minimum, xs),
    "Sum": sum,
    "Mean": lambda xs: sum(xs) / np.array(len(xs), xs[0].dtype),
}


@pytest.mark.parametrize("op", ["Max", "Min"])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_extremum_of_several_integers(op, dtype):
    rng = np.random.default_rng(5)
    inputs = [draw(rng, shape, dtype) for shape in [(1,), (70,), (3, 70), (70,)]]
    check_exactly(op, inputs, VARIADIC[op](inputs))


@pytest.mark.parametrize("op", VARIADIC)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16])
def test_variadic(op, dtype):
    rng = np.random.default_rng(5)
    for shapes in [[(), (), (3, 700)], *(draw_shapes(rng, count) for count in (1, 2, 3, 5))]:
        inputs = [draw(rng, shape, dtype) for shape in shapes]
        wide = [x.astype(np.promote_types(dtype, np.float32)) for x in inputs]
        check_exactly(op, inputs, np.asarray(VARIADIC[op](wide)).astype(dtype))


@pytest.mark.parametrize(("op", "shape", "expected"), [("Sum", (900,), -2), ("Clip", (), -5)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_output_may_lie_on_the_last_input(op, shape, expected, dtype):
    feeds = {name: np.full(shape, x, dtype) for name, x in {"a": 1, "b": 2, "c": 5}.items()}
    nodes = [
        helper.make_node("Neg", ["c"], ["dying"]),
        helper.make_node(op, ["a", "b", "dying"], ["result"]),
        helper.make_node("Floor", ["result"], ["y"]),
    ]
    for level in LEVELS:
        results = session(make_model(nodes, feeds, ["y"]), level).run(None, feeds)
        assert_matches(results, [np.full(shape, expected, dtype)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("exponent", [2, 3, 0.5, -1, 0, 1, -2.5])
def test_pow_of_a_scalar_exponent(dtype, exponent):
    x = draw(np.random.default_rng(6), (99,), dtype)
    expected = np.power(x, np.full_like(x, exponent))
    check(
        "Pow", [x, np.full((1, 1), exponent, dtype)], expected=[expected[None]], rtol=3e-7, atol=0
    )


def test_pow_is_within_one_ulp():
    rng = np.random.default_rng(8)
    edges = np.float32([0, 1e-45, 0.5, 1, 2, 3, 2**24 - 1, 2**24, 3e38, np.inf, np.nan])
    edges = np.concatenate([edges, -edges])
    bases = rng.integers(1, 0x7F000000, 50_000, np.uint32).view(np.float32)
    exponents = (rng.uniform(-105, 90, bases.shape) / np.log(bases)).astype(np.float32)
    for base, exponent in [(edges[:, None], edges), (bases, exponents), (-bases, exponents // 1)]:
        (actual,) = run("Pow", [base, exponent])
        expected = np.power(base, exponent, dtype=np.float64).astype(np.float32)
        assert np.array_equal(np.isnan(actual), np.isnan(expected))
        numbers = ~np.isnan(expected)
        assert np.array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))
        np.testing.assert_array_max_ulp(actual[numbers], expected[numbers], 1)


@pytest.mark.parametrize("exponent_type", NUMBERS)
def test_pow_of_mixed_types(exponent_type):
    for dtype in [*FLOATS, np.int32, np.int64]:
        base, exponent = np.array([[-3], [0], [2]]), np.arange(5)
        inputs = [base.astype(dtype), exponent.astype(exponent_type)]
        check_exactly("Pow", inputs, (base**exponent).astype(dtype))


def test_pow_of_integers_is_exact():
    check_exactly("Pow", [np.array([3, -3]), np.array(39)], np.array([3**39, -(3**39)]))
    check_exactly("Pow", [np.array([1, -1, 2]), np.array(-1)], np.array([1, -1, 0]))
    check_exactly("Pow", [np.float32([-1]), np.array(2**24 + 1)], np.float32([-1]))


@pytest.mark.parametrize("opset", [1, 6])
@pytest.mark.parametrize(
    ("shape", "attrs", "aligned"),
    [
        ((3,), {"axis": 1}, (3, 1, 1)),
        ((2, 3), {"axis": 0}, (2, 3, 1, 1)),
        ((3, 3), {}, (3, 3)),
        ((), {"axis": 2}, ()),
    ],
)
def test_old_broadcasting(opset, shape, attrs, aligned):
    rng = np.random.default_rng(7)
    a, b = normal(rng, 2, 3, 3, 3), normal(rng, *shape)
    for op, oracle in [("Sub", np.subtract), ("Greater", np.greater)]:
        expected = oracle(a, b.reshape(aligned))
        check_exactly(op, [a, b], expected, {"broadcast": 1, **attrs}, opset=opset)


def test_old_prelu_has_a_slope_for_each_channel():
    x, slope = -np.ones((2, 3, 3), np.float32), np.float32([1, 2, 3])
    check_exactly("PRelu", [x, slope], x * slope[:, None], opset=6)
    check_exactly("PRelu", [x, slope], x * slope, opset=7)


@pytest.mark.parametrize("op", ["Div", "Mod"])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_division_by_zero(op, dtype):
    divisors = np.ones(3000, dtype)
    divisors[2500] = 0
    with pytest.raises(ferrule.InvalidArgument, match=r"tested.*by zero: element 2500"):
        run(op, [np.ones((), dtype), divisors])


F32 = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "opset", "message"),
    [
        ("Add", [F32, F32.T], {}, 21, r"\[2,3\] and \[3,2\] do not broadcast"),
        ("Add", [F32, F32.astype(np.int32)], {}, 21, "int32, but input 0 has float"),
        ("Add", [F32, F32], {"broadcast": 1, "axis": 1}, 6, "does not fit"),
        ("Add", [F32, F32], {"broadcast": 1}, 7, "'broadcast' is not known"),
        ("And", [F32, F32], {}, 21, "allowed: bool"),
        ("Where", [F32, F32, F32], {}, 21, "allowed: bool"),
        ("Mod", [F32, F32], {}, 21, "'fmod' must be 1"),
        ("BitShift", [F32.astype(np.uint8)] * 2, {"direction": "UP"}, 21, "direction"),
    ],
)
def test_bad_nodes(op, inputs, attrs, opset, message):
    with pytest.raises(Exception, match=message):
        run(op, inputs, attrs, opset=opset)
