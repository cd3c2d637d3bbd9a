"""Rotary embedding, repeated heads and masks, as exporters of decoders spell them out."""

import numpy as np
import pytest
from harness import LEVELS, normal, session

import ferrule

ROTARY = """g (float[b, 3, n, 8] x, float[b, 1, n, 8] c, float[n, 8] s) => (y)
    <int64[1] zero = {0}, int64[1] half = {4}, int64[1] end = {99}, int64[1] last = {-1},
     int64[1] two = {2}, int64[1] six = {6}> {
    first = Slice(x, zero, half, last)  second = Slice(x, half, end, last)  minus = Neg(second)
    turned = Concat<axis=-1>(minus, first)  p = Mul(x, c)  q = Mul(s, turned)  y = Add(q, p) }"""

ATTENTION = """g (float[b, 6, m, 8] q, float[b, 2, n, 8] k, float[b, 2, n, 8] v,
                  float[b, 1, m, n] mask) => (y)
    <int64[1] axis = {2}, int64[5] times = {1, 1, 3, 1, 1}, int64[1] six = {6}> {
    b = Shape<end=1>(k)  rest = Shape<start=2>(k)  merged = Concat<axis=0>(b, six, rest)
    k1 = Unsqueeze(k, axis)  k2 = Expand(k1, times)  k3 = Reshape(k2, merged)
    v1 = Unsqueeze(v, axis)  v2 = Expand(v1, times)  v3 = Reshape(v2, merged)
    kt = Transpose<perm=[0, 1, 3, 2]>(k3)  scores = MatMul(q, kt)  masked = Add(scores, mask)
    weights = Softmax(masked)  y = MatMul(weights, v3) }"""


@pytest.fixture
def check(parse_model, program_steps):
    def compare(graph, feeds):
        model = parse_model(graph)
        (expected,) = session(model, LEVELS[0]).run(None, feeds)
        (found,) = session(model).run(None, feeds)
        np.testing.assert_allclose(found, expected, 1e-4, 1e-5)
        np.testing.assert_array_equal(session(model, threads=3).run(None, feeds)[0], found)
        return program_steps(model.SerializeToString())

    return compare


def rotary_feeds(length=5):
    rng = np.random.default_rng(0)
    shapes = {"x": (2, 3, length, 8), "c": (2, 1, length, 8), "s": (length, 8)}
    return {name: normal(rng, *shape) for name, shape in shapes.items()}


@pytest.mark.parametrize("length", [0, 1, 700])
def test_rotary_embedding_is_one_step(check, length):
    assert check(ROTARY, rotary_feeds(length)) == {"Rotation": 1}


@pytest.mark.parametrize(
    "change",
    [
        ("(minus, first)", "(first, minus)"),
        ("x, zero, half", "x, two, six"),
        ("Neg", "Abs"),
        ("Mul(x, c)", "Mul(c, c)"),
        ("=> (y)", "=> (y, turned)"),
    ],
)
def test_near_misses_of_rotary_embedding(parse_model, program_steps, change):
    assert "Rotation" not in program_steps(parse_model(ROTARY.replace(*change)).SerializeToString())


def attention_feeds(queries, keys, hidden=-np.inf):
    rng = np.random.default_rng(0)
    mask = np.triu(np.full((2, 1, queries, keys), hidden, np.float32), keys - queries + 1)
    mask[1, ..., keys // 2 :] = hidden
    shapes = {"q": (2, 6, queries, 8), "k": (2, 2, keys, 8), "v": (2, 2, keys, 8)}
    return {name: normal(rng, *shape) for name, shape in shapes.items()} | {"mask": mask}


@pytest.mark.parametrize(("queries", "keys"), [(1, 9), (1, 700), (150, 150), (70, 1100)])
@pytest.mark.parametrize("hidden", [-np.inf, np.finfo(np.float32).min, -3.0])
def test_shared_heads_and_masks(check, queries, keys, hidden):
    steps = check(ATTENTION, attention_feeds(queries, keys, hidden))
    assert (steps["Attention"], steps.get("Expand")) == (1, None)


def test_rows_that_hide_everything_or_see_less_than_the_one_before(check):
    feeds = attention_feeds(20, 100, np.finfo(np.float32).min)
    feeds["mask"] = np.ascontiguousarray(feeds["mask"][:, :, ::-1])
    feeds["mask"][0, 0, 3] = np.finfo(np.float32).min
    feeds["mask"][0, 0, 4] = -np.inf
    check(ATTENTION, feeds)


def test_heads_that_are_tiled_and_not_repeated_stay_expanded(check):
    graph = ATTENTION.replace("axis = {2}", "axis = {1}").replace("1, 1, 3, 1, 1", "1, 3, 1, 1, 1")
    assert check(graph, attention_feeds(3, 9))["Expand"] == 2


def test_the_passes_can_be_disabled(parse_model, program_steps):
    model = parse_model(ROTARY).SerializeToString()
    assert "Rotation" not in program_steps(model, disabled_optimizers=["RotationFusion"])
    assert "Rotation" not in program_steps(model, ferrule.GraphOptimizationLevel.ORT_ENABLE_BASIC)
