"""onnxruntime's fused operators, and those that ONNX withdrew or has since adopted."""

import itertools

import numpy as np
import pytest
from harness import (
    assert_matches,
    check,
    make_model,
    node_model,
    normal,
    onnxruntime_oracle,
    run,
    session,
)
from onnx import helper

import ferrule

MICROSOFT = {"domain": "com.microsoft", "opset": 1}
LIKE_ONNXRUNTIME = {"expected": onnxruntime_oracle, "rtol": 1e-4, "atol": 1e-5}

CONV_ACTIVATIONS = [
    {},
    {"activation": "Relu"},
    {"activation": "Tanh"},
    {"activation": "Sigmoid"},
    {"activation": "LeakyRelu", "activation_params": [0.3]},
    {"activation": "Clip", "activation_params": [-0.5, 2.0]},
    {"activation": "HardSigmoid", "activation_params": [0.3, 0.4]},
]


@pytest.mark.parametrize("activation", CONV_ACTIVATIONS, ids=lambda a: a.get("activation"))
@pytest.mark.parametrize("rng", range(4), indirect=True)
def test_fused_conv(rng, activation):
    rank, groups = rng.integers(1, 4), int(rng.integers(1, 3))
    x = normal(rng, 2, 3 * groups, *rng.integers(4, 7, rank))
    w = normal(rng, 2 * groups, 3, *rng.integers(1, 4, rank))
    bias = normal(rng, 2 * groups) if rng.random() < 0.7 else None
    window = {
        "group": groups,
        "strides": rng.integers(1, 3, rank).tolist(),
        "pads": rng.integers(0, 2, 2 * rank).tolist(),
    }
    residual = normal(rng, *run("Conv", [x, w], window)[0].shape)
    for inputs in [x, w, bias], [x, w, bias, residual]:
        check("FusedConv", inputs, window | activation, **MICROSOFT, **LIKE_ONNXRUNTIME)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("Silu", lambda x: x / (1 + np.exp(-x))),
        ("HardSwish", lambda x: x * (x / 6 + 0.5).clip(0, 1)),
    ],
)
def test_fused_conv_with_gated_activations(name, function):
    x, one = np.linspace(-5, 5, 21, dtype=np.float32)[None, None], np.ones((1, 1, 1), np.float32)
    check("FusedConv", [x, one], {"activation": name}, expected=[function(x)], **MICROSOFT)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_nhwc_conv(rank):
    rng, attrs = np.random.default_rng(rank), {"group": 2, "pads": [1, 0] * rank}
    x, w = normal(rng, 2, 6, *(5, 4, 3)[:rank]), normal(rng, 4, 3, *(3, 2, 1)[:rank])
    bias = normal(rng, 4)
    (y,) = onnxruntime_oracle(*node_model("Conv", [x, w, bias], attrs))
    x, w, y = (np.moveaxis(array, 1, -1).copy() for array in (x, w, y))
    check("NhwcConv", [x, w, bias], attrs, expected=[y], atol=1e-5, **MICROSOFT)


def test_fused_conv_is_one_step_again(program_steps):
    rng = np.random.default_rng(0)
    feeds = {"x": normal(rng, 1, 8, 5, 5)}
    node = helper.make_node(
        "FusedConv", ["x", "w", "", "x"], ["y"], domain="com.microsoft", activation="Relu"
    )
    model = make_model([node], feeds, ["y"], {"w": normal(rng, 8, 8, 1, 1)}, {"com.microsoft": 1})
    assert program_steps(model.SerializeToString()).keys() <= {"Conv", "Transpose"}


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        ("Relu", {}),
        ("Sigmoid", {}),
        ("Softplus", {}),
        ("Softsign", {}),
        ("Tanh", {}),
        ("Elu", {"alpha": 0.7}),
        ("LeakyRelu", {"alpha": 0.2}),
        ("ThresholdedRelu", {"alpha": 0.4}),
        ("HardSigmoid", {"alpha": 0.3, "beta": 0.4}),
        ("ScaledTanh", {"alpha": 1.5, "beta": 0.4}),
        ("ParametricSoftplus", {"alpha": 1.5, "beta": 0.4}),
        ("Selu", {"alpha": 1.2, "gamma": 0.9}),
    ],
)
@pytest.mark.parametrize("rng", range(2), indirect=True)
def test_fused_gemm(rng, activation, parameters):
    trans_a, trans_b = rng.integers(0, 2, 2).tolist()
    a, b = normal(rng, 3, 5), normal(rng, 5, 4)
    inputs = [a.T.copy() if trans_a else a, b.T.copy() if trans_b else b, normal(rng, 4)]
    attrs = {"transA": trans_a, "transB": trans_b, "alpha": 0.5, "beta": 2.0}
    attrs |= {f"activation_{name}": value for name, value in parameters.items()}
    check("FusedGemm", inputs, attrs | {"activation": activation}, **MICROSOFT, **LIKE_ONNXRUNTIME)


def stored(matrices, transposed, batch_transposed):
    matrices = matrices.swapaxes(-1, -2) if transposed else matrices
    return np.ascontiguousarray(np.moveaxis(matrices, -2, 0) if batch_transposed else matrices)


@pytest.mark.parametrize("flags", list(itertools.product((0, 1), repeat=4)), ids=str)
def test_fused_matmul(flags):
    rng = np.random.default_rng(0)
    a, b = normal(rng, 2, 3, 4, 5), normal(rng, 2, 3, 5, 6)
    attrs = dict(zip(("transA", "transBatchA", "transB", "transBatchB"), flags, strict=True))
    inputs = [stored(a, *flags[:2]), stored(b, *flags[2:])]
    check("FusedMatMul", inputs, attrs | {"alpha": 0.25}, **MICROSOFT, **LIKE_ONNXRUNTIME)

    model, feeds = node_model("FusedMatMul", inputs, attrs, **MICROSOFT)
    for port in model.graph.input:
        port.type.tensor_type.ClearField("shape")
    assert_matches(session(model).run(None, feeds), [a @ b], atol=1e-5)


@pytest.mark.parametrize("op", ["FusedMatMul", "TransposeMatMul"])
@pytest.mark.parametrize(
    "shapes", [((5,), (4, 5)), ((2, 5, 3), (5,)), ((2, 1, 5, 3), (3, 4, 5)), ((5, 0), (4, 5))]
)
def test_fused_matmul_of_vectors_broadcast_and_empty_operands(op, shapes):
    inputs = [normal(np.random.default_rng(0), *shape) for shape in shapes]
    a, b = (x.swapaxes(-1, -2) if x.ndim > 1 else x for x in inputs)
    check(op, inputs, {"transA": 1, "transB": 1, "alpha": 2.0}, expected=[2 * a @ b], **MICROSOFT)


def test_gemm_fast_gelu():
    rng = np.random.default_rng(0)
    x, w, bias = normal(rng, 2, 3, 5), normal(rng, 5, 4), normal(rng, 4)
    y = x @ w + bias
    expected = 0.5 * y * (1 + np.tanh((2 / np.pi) ** 0.5 * (y + 0.044715 * y**3)))
    check("GemmFastGelu", [x, w, bias], expected=[expected], atol=1e-5, **MICROSOFT)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3, 4, 4), (33, 33), (0, 3, 3), (2, 0, 0)])
def test_inverse(shape, dtype):
    x = normal(np.random.default_rng(0), *shape, dtype=dtype)
    expected = np.linalg.inv(x.astype(np.float64)).astype(dtype)
    check("Inverse", [x], expected=[expected], **MICROSOFT)


def test_inverse_with_a_zero_pivot_and_of_a_singular_matrix():
    (y,) = run("Inverse", [np.float32([[[0, 1], [2, 0]], [[1, 2], [2, 4]]])], **MICROSOFT)
    assert y[0].tolist() == [[0, 0.5], [1, 0]]
    assert not np.isfinite(y[1]).any()


IMAGE = normal(np.random.default_rng(0), 2, 3, 6, 7)


@pytest.mark.parametrize(
    ("op", "operands", "attrs"),
    [
        ("GatherND", [np.array([[1, 2], [0, 1]], np.int32)], {}),
        ("Trilu", [np.array(1)], {"upper": 0}),
        ("GridSample", [normal(np.random.default_rng(1), 2, 4, 5, 2)], {"mode": "bicubic"}),
    ],
)
def test_adopted_operators(op, operands, attrs):
    check(op, [IMAGE, *operands], attrs, **MICROSOFT, **LIKE_ONNXRUNTIME)


@pytest.mark.parametrize(
    ("op", "operands", "attrs"),
    [
        ("Affine", [], {"alpha": 2.0, "beta": -1.0}),
        ("Scale", [], {"scale": 3.0}),
        ("ScaledTanh", [], {"alpha": 2.0, "beta": 0.5}),
        ("ParametricSoftplus", [], {"alpha": 2.0, "beta": 0.5}),
        ("ImageScaler", [], {"scale": 0.5, "bias": [1.0, 2.0, 3.0]}),
        ("Crop", [], {"border": [1, 2, 3, 0]}),
        ("Crop", [], {"border": [1, 2, 0, 0], "scale": [3, 4]}),
        ("DynamicSlice", [np.array([1]), np.array([-1]), np.array([3])], {}),
    ],
)
def test_withdrawn_operators(op, operands, attrs):
    check(op, [IMAGE, *operands], attrs, opset=9, **LIKE_ONNXRUNTIME)


@pytest.mark.parametrize(
    ("op", "attrs", "message"),
    [
        ("FusedConv", {"activation": "Cosine"}, "must be one of .* but is 'Cosine'"),
        ("FusedConv", {"activation": "Clip"}, "has 0 numbers, but Clip takes 2"),
        ("FusedConv", {"stride": 2}, "attribute 'stride' is not known"),
        ("FusedConv", {"activation_alpha": 2.0}, "attribute 'activation_alpha' is not known"),
        ("FusedGemm", {"activation": "Loop"}, "must be one of .* but is 'Loop'"),
    ],
)
def test_bad_attributes(op, attrs, message):
    with pytest.raises(ferrule.InvalidGraph, match=f"node 'tested'.*{message}"):
        run(op, [IMAGE, IMAGE], attrs, **MICROSOFT)
