"""Kernels beyond the backend suite's small cases, each against the CPU provider."""

import ml_dtypes
import numpy as np
import pytest
from harness import make_model, node_model, normal
from on_gpu import ALL, FUSES_ATTENTION, assert_like_cpu, kernels_of, node

NARROW = {np.float16: 4e-3, ml_dtypes.bfloat16: 3e-2}


def ints(*values):
    return np.array(values, np.int64)


def test_a_chain_with_a_shared_value_is_one_kernel(rng):
    feeds = {"x": normal(rng, 3, 1, 5), "z": normal(rng, 4, 1)}
    nodes = [
        node("Add", "x z", "sum"),
        node("Softsign", "sum", "gate"),
        node("Mul", "sum gate", "gated"),
        node("Greater", "gated half", "is_high"),
        node("Where", "is_high gated z", "y"),
    ]
    model = make_model(nodes, feeds, ["y"], {"half": np.float32(0.5)})
    assert kernels_of(assert_like_cpu(model, feeds)) == ["FusedElementwise"]


def test_a_value_that_is_read_elsewhere_is_stored(rng):
    feeds = {"x": normal(rng, 7)}
    model = make_model([node("Exp", "x", "e"), node("Neg", "e", "y")], feeds, ["y", "e"])
    assert kernels_of(assert_like_cpu(model, feeds)) == ["Exp", "Neg"]


def test_narrow_integers_wrap_within_a_chain():
    feeds = {"x": np.array([100, -100, 3], np.int8)}
    model = make_model([node("Add", "x x", "twice"), node("Max", "twice x", "y")], feeds, ["y"])
    assert len(kernels_of(assert_like_cpu(model, feeds, [ALL]))) == 1


def test_long_chains_and_wide_joins_are_cut_to_fit(rng):
    feeds = {f"x{i}": normal(rng, 2, 3) for i in range(40)}
    nodes = [node("Add", f"{'x0' if i == 1 else f's{i - 1}'} x{i}", f"s{i}") for i in range(1, 40)]
    nodes.append(node("Concat", " ".join(feeds), "joined", axis=1))
    steps = assert_like_cpu(make_model(nodes, feeds, ["s39", "joined"]), feeds, [ALL])
    assert kernels_of(steps).count("Concat") in range(4, 9)  # for 16 down to 8 buffers


@pytest.mark.parametrize("shape", [(3, 5), (3, 100), (2, 700), (2, 5000)])
def test_rows_of_any_length(rng, shape):
    """Each length takes another number of lanes."""
    feeds = {"x": normal(rng, *shape) + 100}
    nodes = [
        node("Softmax", "x", "shares"),
        node("LayerNormalization", "x scale", "normal"),
        node("ArgMax", "x", "place", axis=1),
    ]
    model = make_model(
        nodes, feeds, ["shares", "normal", "place"], {"scale": normal(rng, shape[1])}
    )
    assert_like_cpu(model, feeds, [ALL], atol=2e-4)


def residual_block(rng, dtype):
    feeds = {"x": normal(rng, 2, 8, 9, 7, dtype=dtype)}
    shapes = {"w1": (8, 8, 3, 3), "b1": (8,), "w2": (8, 1, 3, 3), "w3": (8, 8, 1, 1), "b3": (8,)}
    weights = {name: (normal(rng, *shape) / 4).astype(dtype) for name, shape in shapes.items()}
    nodes = [
        node("Conv", "x w1 b1", "c1", pads=[1, 1, 1, 1]),
        node("Relu", "c1", "r1"),
        node("Conv", "r1 w2", "c2", pads=[1, 1, 1, 1], group=8),
        node("HardSwish", "c2", "r2"),
        node("Conv", "r2 w3 b3", "c3"),
        node("Add", "c3 r1", "sum"),
        node("Relu", "sum", "r3"),
        node("MaxPool", "r3", "y", kernel_shape=[2, 2], strides=[2, 2]),
    ]
    return make_model(nodes, feeds, ["y"], weights, opset=22), feeds


def test_convolutions_take_their_epilogues(rng):
    steps = assert_like_cpu(*residual_block(rng, np.float32))
    assert kernels_of(steps) == ["Conv", "Conv", "Conv", "MaxPool", "Transpose"]


@pytest.mark.parametrize("dtype", NARROW)
def test_convolutions_of_narrow_floats(rng, dtype):
    assert_like_cpu(*residual_block(rng, dtype), [ALL], rtol=NARROW[dtype], atol=8 * NARROW[dtype])


def test_products_run_from_descriptions_if_cublas_has_no_algorithm(rng, stand_in):
    stand_in["refuses_products"] = 1
    assert stand_in.count(
        lambda: assert_like_cpu(*residual_block(rng, np.float32)), "products"
    ) == (0,)


@pytest.mark.full
def test_a_large_convolution_copies_its_patches_in_parts(rng):
    feeds = {"x": normal(rng, 1, 16, 700, 700), "z": normal(rng, 1, 2, 700, 700)}
    nodes = [
        node("Conv", "z unit", "skip"),
        node("Conv", "x w", "c", pads=[1, 1, 1, 1]),
        node("Add", "c skip", "y"),
    ]
    weights = {"w": normal(rng, 2, 16, 3, 3), "unit": normal(rng, 2, 2, 1, 1)}
    assert_like_cpu(make_model(nodes, feeds, ["y"], weights), feeds, [ALL], atol=1e-4)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((5, 3, 7), (7, 2)),
        ((7,), (3, 7, 5)),
        ((3, 5, 7), (3, 7, 1)),
        ((2, 1, 3, 4), (3, 4, 5)),
        ((2, 0), (0, 3)),
    ],
)
@pytest.mark.parametrize("fed", [1, 2])
def test_products_of_every_form(rng, a, b, fed):
    assert_like_cpu(*node_model("MatMul", [normal(rng, *a), normal(rng, *b)], fed=fed), [ALL])


def test_a_product_whose_tail_changes_the_type(rng):
    feeds = {"x": normal(rng, 4, 6), "z": normal(rng, 4, 3)}
    nodes = [node("MatMul", "x w", "p"), node("Add", "z p", "sum"), node("Less", "sum z", "y")]
    model = make_model(nodes, feeds, ["y"], {"w": normal(rng, 6, 3)})
    assert kernels_of(assert_like_cpu(model, feeds, [ALL])) == ["MatMul"]


def attention(rng, queries, keys, depth, dtype=np.float32, guards=False):
    """As exporters write it, with a padding mask that adds and one that hides a whole query."""
    lengths = {"q": queries, "k": keys, "v": keys}
    feeds = {name: normal(rng, 2, rows, 3, depth, dtype=dtype) for name, rows in lengths.items()}
    feeds["padding"] = np.where(rng.random((2, 1, 1, keys)) < 0.3, -1e4, 0).astype(dtype)
    feeds["visible"] = np.tril(np.ones((queries, keys), bool), keys // 2)
    feeds["visible"][-1] = False
    numbers = {"root": depth**0.5, "hidden": -np.inf, "zero": 0}
    nodes = [
        node("Transpose", "q", "qt", perm=[0, 2, 1, 3]),
        node("Transpose", "k", "kt", perm=[0, 2, 3, 1]),
        node("Transpose", "v", "vt", perm=[0, 2, 1, 3]),
        node("MatMul", "qt kt", "products"),
        node("Div", "products root", "scaled"),
        node("Add", "scaled padding", "padded"),
        node("Where", "visible padded hidden", "scores"),
        node("Softmax", "scores", "weights"),
        *(
            [node("IsNaN", "weights", "nan"), node("Where", "nan zero weights", "safe")]
            if guards
            else []
        ),
        node("MatMul", f"{'safe' if guards else 'weights'} vt", "heads"),
        node("Transpose", "heads", "y", perm=[0, 2, 1, 3]),
    ]
    constants = {name: np.array(number, dtype) for name, number in numbers.items()}
    return make_model(nodes, feeds, ["y"], constants), feeds


@pytest.mark.parametrize("guards", [False, True])
@pytest.mark.parametrize("sizes", [(2, 1, 7), (33, 130, 64), (5, 70, 100)])
def test_attention_is_one_kernel(rng, sizes, guards):
    steps = assert_like_cpu(*attention(rng, *sizes, guards=guards), [ALL])
    assert (kernels_of(steps) == ["Attention"]) == FUSES_ATTENTION


@pytest.mark.parametrize("dtype", NARROW)
def test_attention_of_narrow_floats(rng, dtype):
    model, feeds = attention(rng, 9, 20, 80, dtype)
    steps = assert_like_cpu(model, feeds, [ALL], rtol=NARROW[dtype], atol=2 * NARROW[dtype])
    assert (kernels_of(steps) == ["Attention"]) == FUSES_ATTENTION


def test_heads_too_deep_for_the_kernel_stay_on_the_device(rng):
    assert kernels_of(assert_like_cpu(*attention(rng, 3, 4, 129), [ALL])).count("MatMul") == 2


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pads_that_crop_and_exceed_the_axis(rng, mode):
    inputs = [normal(rng, 4, 3), ints(-1, 7, 5, -1)]
    assert_like_cpu(*node_model("Pad", inputs, {"mode": mode}, fed=1), [ALL])


@pytest.mark.parametrize("op", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
def test_skip_normalisations(rng, op):
    inputs = [normal(rng, 2, 3, 40), normal(rng, 1, 3, 40), normal(rng, 40), normal(rng, 40)]
    assert_like_cpu(*node_model(op, inputs, domain="com.microsoft", opset=1, outputs=4), [ALL])


def test_simplified_layer_normalisation(rng):
    inputs = [normal(rng, 3, 40), normal(rng, 40)]
    assert_like_cpu(*node_model("SimplifiedLayerNormalization", inputs, outputs=2), [ALL])


def test_empty_tensors(rng):
    feeds = {"x": normal(rng, 0, 3), "z": normal(rng, 2, 3)}
    nodes = [
        node("Relu", "x", "r"),
        node("Concat", "r z", "joined", axis=0),
        node("ReduceSum", "r axes", "total"),
    ]
    assert_like_cpu(make_model(nodes, feeds, ["r", "joined", "total"], {"axes": ints(0)}), feeds)
