"""Normalisations, Hardmax, losses and the training update rules."""

import ml_dtypes
import numpy as np
import pytest
from harness import (
    REFUSALS,
    assert_matches,
    check,
    make_model,
    normal,
    onnxruntime_oracle,
    run,
    session,
)
from onnx import helper

import ferrule

TOLERANCES = {np.float32: 1e-5, np.float64: 1e-12, np.float16: 1e-3, ml_dtypes.bfloat16: 8e-3}
DTYPES = [np.float32] * 6 + [*TOLERANCES]
EPSILON = float(np.float32(1e-5))
MICROSOFT = {"domain": "com.microsoft", "opset": 1}


def wide(*arrays):
    return [x.astype(np.float64) for x in arrays]


def standardize(x, axes, epsilon=EPSILON):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def by_channel(vector, x):
    return vector.reshape(-1, *[1] * (x.ndim - 2))


def draw_shape(rng, least_rank):
    shape = rng.choice([1, 2, 3, 6], rng.integers(least_rank, 5))
    shape[rng.integers(shape.size)] = rng.choice([1, 8, 21, 70])
    return tuple(shape.tolist())


def check_exact(op, inputs, attrs, *exact, **options):
    """Compares with results in float64, to the precision of the first input's type."""
    dtype = inputs[0].dtype.type
    expected, tolerance = [y.astype(dtype) for y in exact], TOLERANCES[dtype]
    options |= {"outputs": len(exact), "rtol": tolerance, "atol": tolerance}
    check(op, inputs, attrs, expected=expected, **options)


def draw_broadcastable(rng, x):
    shape = [size if rng.integers(3) else 1 for size in x.shape[rng.integers(x.ndim + 1) :]]
    return normal(rng, *shape, dtype=x.dtype)


@pytest.mark.parametrize("seed", range(4))
def test_layer_and_rms_norms_broadcast(seed):
    rng = np.random.default_rng(seed)
    for dtype in DTYPES:
        x = normal(rng, *draw_shape(rng, 1), dtype=dtype)
        inputs = [x, draw_broadcastable(rng, x), draw_broadcastable(rng, x)]
        axis = int(rng.integers(-x.ndim, x.ndim))
        axes, attrs = tuple(range(axis % x.ndim, x.ndim)), {"axis": axis}
        x, scale, bias = wide(*inputs)
        y = standardize(x, axes) * scale
        check_exact("LayerNormalization", inputs, attrs, y + bias)
        check_exact("LayerNormalization", inputs[:2], attrs, y, opset=9)
        y = x / np.sqrt(np.mean(x * x, axes, keepdims=True) + EPSILON) * scale
        check_exact("RMSNormalization", inputs[:2], attrs, y, opset=23)


@pytest.mark.parametrize(
    ("op", "outputs"), [("LayerNormalization", 3), ("SimplifiedLayerNormalization", 2)]
)
@pytest.mark.parametrize("shape", [(3, 5, 40), (200, 3, 100), (0, 2, 4)])
def test_layer_norm_statistics(op, outputs, shape):
    rng = np.random.default_rng(4)
    inputs = [normal(rng, *shape), normal(rng, *shape[1:])]
    attrs = {"axis": 1, "epsilon": 0.25}
    check(op, inputs, attrs, outputs=outputs, expected=onnxruntime_oracle, atol=1e-5)


@pytest.mark.parametrize("length", [5, 768, 50_000])
def test_norms_keep_the_digits_of_data_far_from_zero(length):
    x = 1e5 + normal(np.random.default_rng(5), 2, 1, length)
    one, zero = np.ones(1, np.float32), np.zeros(1, np.float32)
    exact = standardize(x.astype(np.float64), 2)
    check_exact("LayerNormalization", [x, one], {}, exact)
    check_exact("InstanceNormalization", [x, one, zero], {}, exact)


def test_layer_norm_confines_nan_and_infinity_to_their_rows():
    x = normal(np.random.default_rng(6), 4, 37)
    x[0, 36], x[1, 3], x[2] = np.nan, np.inf, 7
    with np.errstate(invalid="ignore"):
        exact = standardize(x.astype(np.float64), 1)
    check_exact("LayerNormalization", [x, np.ones(37, np.float32)], {}, exact)


def test_layer_norm_of_empty_rows():
    nan = np.full((2, 1), np.nan)
    x = np.zeros((2, 0), np.float32)
    check_exact("LayerNormalization", [x, x[0]], {}, x, nan, nan)


def batch_norm_inputs(rng, shape, parameter_shape, dtype=np.float32):
    *others, variance = (normal(rng, *parameter_shape, dtype=dtype) for _ in range(4))
    return [normal(rng, *shape, dtype=dtype), *others, np.abs(variance) + dtype(0.5)]


@pytest.mark.parametrize("opset", [1, 6, 7, 9, 15])
def test_batch_norm_inference(opset):
    rng = np.random.default_rng(opset)
    for dtype in DTYPES:
        shape = draw_shape(rng, 2)
        inputs = batch_norm_inputs(rng, shape, shape[1:2], dtype)
        x, *parameters = wide(*inputs)
        scale, bias, mean, variance = (by_channel(each, x) for each in parameters)
        exact = (x - mean) / np.sqrt(variance + EPSILON) * scale + bias
        check_exact("BatchNormalization", inputs, {}, exact, opset=opset)


@pytest.mark.parametrize(
    ("shape", "parameter_shape", "attrs"),
    [((3, 4, 5), (4, 5), {"spatial": 0}), ((9,), (1,), {}), ((0, 2, 3), (2,), {})],
)
def test_batch_norm_of_unusual_shapes(shape, parameter_shape, attrs):
    inputs = batch_norm_inputs(np.random.default_rng(7), shape, parameter_shape)
    x, *parameters = wide(*inputs)
    scale, bias, mean, variance = (each if attrs else by_channel(each, x) for each in parameters)
    exact = (x - mean) / np.sqrt(variance + EPSILON) * scale + bias
    check_exact("BatchNormalization", inputs, attrs, exact, opset=7)


@pytest.mark.parametrize("shape", [(5, 3), (4, 3, 2, 7), (3, 8, 5000)])
def test_batch_norm_training(shape):
    inputs = batch_norm_inputs(np.random.default_rng(8), shape, shape[1:2])
    x, scale, bias, mean, variance = wide(*inputs)
    axes = (0, *range(2, x.ndim))
    y = standardize(x, axes) * by_channel(scale, x) + by_channel(bias, x)
    running = [0.75 * mean + 0.25 * x.mean(axes), 0.75 * variance + 0.25 * x.var(axes)]
    attrs = {"momentum": 0.75}
    check_exact("BatchNormalization", inputs, {"training_mode": 1, **attrs}, y, *running)
    saved = [x.mean(axes), x.var(axes)]
    check_exact("BatchNormalization", inputs, attrs, y, *running, *saved, opset=9)


def group_norm(x, scale, bias, groups):
    y = standardize(x.reshape(len(x), groups, -1), 2).reshape(x.shape)
    return y * by_channel(scale, x) + by_channel(bias, x)


@pytest.mark.parametrize("seed", range(2))
def test_group_and_instance_norms(seed):
    rng = np.random.default_rng(seed)
    for dtype in DTYPES:
        batch, groups, *rest = draw_shape(rng, 3)
        size = int(rng.integers(1, 4))
        x = normal(rng, batch, groups * size, *rest, dtype=dtype)
        inputs = [x, *normal(rng, 2, groups * size, dtype=dtype)]
        attrs = {"num_groups": groups}
        check_exact("InstanceNormalization", inputs, {}, group_norm(*wide(*inputs), x.shape[1]))
        check_exact("GroupNormalization", inputs, attrs, group_norm(*wide(*inputs), groups))
        by_group = [each[:groups] for each in inputs[1:]]
        exact = group_norm(*wide(x, *(each.repeat(size) for each in by_group)), groups)
        check_exact("GroupNormalization", [x, *by_group], attrs, exact, opset=18)


@pytest.mark.parametrize("channels_last", [0, 1])
@pytest.mark.parametrize("activation", [0, 1])
def test_microsoft_group_norm(channels_last, activation):
    rng = np.random.default_rng(9)
    x, (scale, bias) = normal(rng, 2, 6, 3, 5), normal(rng, 2, 6)
    y = group_norm(*wide(x, scale, bias), 3)
    y = y / (1 + np.exp(-y)) if activation else y
    if channels_last:
        x, y = np.moveaxis(x, 1, 3), np.moveaxis(y, 1, 3)
    attrs = {"groups": 3, "activation": activation, "channels_last": channels_last}
    check_exact("GroupNorm", [x, scale, bias], attrs, y, **MICROSOFT)


@pytest.mark.parametrize("skip_shape", [(3, 70, 100), (1, 70, 100), (70, 100)])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_skip_layer_norms(skip_shape, dtype):
    rng = np.random.default_rng(10)
    inputs = [
        normal(rng, *shape, dtype=dtype) for shape in [(3, 70, 100), skip_shape, *[(100,)] * 3]
    ]
    x, skip, scale, shift, bias = wide(*inputs)
    total = x + skip + bias
    y = standardize(total, 2, 1e-12) * scale + shift
    check_exact("SkipLayerNormalization", inputs, {}, y, **MICROSOFT)
    y = standardize(x + skip, 2, 1e-12) * scale
    check_exact("SkipLayerNormalization", inputs[:3], {}, y, **MICROSOFT)

    inverse = 1 / np.sqrt(np.mean(total**2, 2, keepdims=True))
    statistics = [each.astype(np.float32) for each in (0 * inverse, inverse)]
    expected = [(total * inverse * scale).astype(dtype), *statistics, total.astype(dtype)]
    options = {"rtol": TOLERANCES[dtype], "atol": TOLERANCES[dtype], "outputs": 4, **MICROSOFT}
    check(
        "SkipSimplifiedLayerNormalization", [*inputs[:3], inputs[4]], expected=expected, **options
    )


def embed_inputs(dtype=np.float32):
    rng = np.random.default_rng(11)
    words, segments, positions = (rng.integers(n, size=(3, 7), dtype=np.int32) for n in (20, 2, 9))
    weights = [normal(rng, *shape, 19, dtype=dtype) for shape in [(20,), (9,), (2,), (), ()]]
    mask = (np.arange(7) < np.array([[7], [3], [0]])).astype(np.int32)
    return [words, segments, *weights, mask, positions]


@pytest.mark.parametrize("omitted", [(), (1, 4), (7, 8), (8,)])
def test_embed_layer_norm(omitted):
    inputs = [None if i in omitted else x for i, x in enumerate(embed_inputs())]
    check("EmbedLayerNormalization", inputs, outputs=3, expected=onnxruntime_oracle, **MICROSOFT)


def test_embed_layer_norm_in_float16_with_shared_positions():
    inputs = embed_inputs(np.float16)
    inputs[8] = inputs[8][:1]
    words, positions, segments, scale, shift = wide(*inputs[2:7])
    total = words[inputs[0]] + positions[inputs[8]] + segments[inputs[1]]
    y = (standardize(total, 2, 1e-12) * scale + shift).astype(np.float16)
    check("EmbedLayerNormalization", inputs, expected=[y], rtol=1e-3, atol=1e-3, **MICROSOFT)


@pytest.mark.parametrize(("index", "name"), [(0, "word"), (1, "segment"), (8, "position")])
@pytest.mark.parametrize("value", [-1, 20])
def test_embedding_ids_are_checked(index, name, value):
    inputs = embed_inputs()
    inputs[index][2, 6] = value
    with pytest.raises(ferrule.InvalidArgument, match=f"{name} id {value} is out of range"):
        run("EmbedLayerNormalization", inputs, **MICROSOFT)


@pytest.mark.parametrize(("inner", "bias_shape"), [(1, (2, 1, 4, 5)), (0, (1, 3, 4, 5))])
def test_bias_softmax(inner, bias_shape):
    rng = np.random.default_rng(12)
    inputs = [normal(rng, 2, 3, 4, 5), normal(rng, *bias_shape)]
    e = np.exp(np.add(*wide(*inputs)))
    attrs = {"axis": 2, "is_inner_broadcast": inner}
    check_exact("BiasSoftmax", inputs, attrs, e / e.sum((2, 3), keepdims=True), **MICROSOFT)


@pytest.mark.parametrize("p", [1, 2])
def test_lp_norm_and_its_zero_lines(p):
    rng = np.random.default_rng(p)
    for dtype in DTYPES:
        x = normal(rng, *draw_shape(rng, 2)) * 9000
        x[0] = 0
        x, axis = x.astype(dtype), int(rng.integers(-x.ndim, x.ndim))
        norm = np.linalg.norm(*wide(x), p, axis, keepdims=True)
        check_exact("LpNormalization", [x], {"p": p, "axis": axis}, x / np.where(norm, norm, 1))


def test_mean_variance_norm():
    x = 5 + normal(np.random.default_rng(13), 2, 3, 4, 5)
    (exact,) = wide(x)
    op = "MeanVarianceNormalization"
    check_exact(op, [x], {}, standardize(exact, (0, 2, 3), 0))
    check_exact(op, [x], {"axes": [1, -1]}, standardize(exact, (1, 3), 0))
    for attrs in ({}, {"across_channels": 1}, {"normalize_variance": 0}):
        check(op, [x], attrs, opset=7, expected=onnxruntime_oracle, atol=1e-5)


@pytest.mark.parametrize(("size", "beta"), [(1, 0.75), (2, 0.5), (5, 0.75), (40, 1.25)])
def test_lrn(size, beta):
    rng = np.random.default_rng(size)
    for dtype in DTYPES[4:]:
        x = normal(rng, *draw_shape(rng, 2), dtype=dtype)
        gaps = np.arange(x.shape[1]) - np.arange(x.shape[1])[:, None]
        window = (-((size - 1) // 2) <= gaps) & (gaps <= size // 2)
        squares = np.einsum("cd,nd...->nc...", window, wide(x)[0] ** 2)
        attrs = {"size": size, "alpha": 0.5, "beta": beta, "bias": 2.0}
        check_exact("LRN", [x], attrs, x / (2 + 0.5 / size * squares) ** beta)


@pytest.mark.parametrize("opset", [1, 11, 13])
def test_hardmax_marks_the_first_greatest(opset):
    rng = np.random.default_rng(opset)
    for dtype in DTYPES:
        x = rng.integers(4, size=draw_shape(rng, 1)).astype(dtype)
        axis = int(rng.integers(x.ndim))
        lines = wide(x if opset >= 13 else x.reshape(*x.shape[:axis], -1))[0]
        y = np.zeros_like(lines)
        np.put_along_axis(y, lines.argmax(axis, keepdims=True), 1, axis)
        check_exact("Hardmax", [x], {"axis": axis}, y.reshape(x.shape), opset=opset)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize(
    ("op", "outputs"), [("NegativeLogLikelihoodLoss", 1), ("SoftmaxCrossEntropyLoss", 2)]
)
def test_losses(op, outputs, reduction):
    rng = np.random.default_rng(14)
    for ignored in (None, None, 0, -100, 500):
        x = normal(rng, *draw_shape(rng, 2))
        targets = rng.integers(x.shape[1], size=x[:, 0].shape)
        attrs = {"reduction": reduction}
        if ignored is not None:
            attrs["ignore_index"] = targets.flat[0] = ignored
        weights = 1 + np.abs(normal(rng, x.shape[1]))
        check(op, [x, targets.astype(np.int32)], attrs, outputs=outputs, atol=1e-5)
        check(op, [x, targets, weights], attrs, outputs=outputs, atol=1e-5)


@pytest.mark.parametrize("step", [0, 3])
@pytest.mark.parametrize(
    ("op", "states", "attrs"),
    [
        ("Adagrad", 1, {"decay_factor": 0.1, "epsilon": 0.01}),
        ("Adam", 2, {"alpha": 0.8, "beta": 0.9, "norm_coefficient_post": 0.1}),
        ("Momentum", 1, {"alpha": 0.8, "beta": 0.5, "mode": "standard"}),
        ("Momentum", 1, {"alpha": 0.8, "beta": 0.5, "mode": "nesterov"}),
    ],
)
def test_update_rules(op, states, attrs, step):
    rng = np.random.default_rng(15)
    tensors = [np.abs(normal(rng, *shape)) for shape in [(3,), (2, 5)] * (2 + states)]
    options = {"domain": "ai.onnx.preview.training", "opset": 1, "outputs": 2 + 2 * states}
    inputs = [np.float32(0.1), np.int64(step), *tensors]
    check(op, inputs, {"norm_coefficient": 0.01, **attrs}, **options)


@pytest.mark.parametrize(
    ("op", "shapes", "attrs", "outputs"),
    [
        ("LayerNormalization", [(4, 3, 9), (9,)], {}, 3),
        ("BatchNormalization", [(4, 3, 9), *[(3,)] * 4], {"training_mode": 1}, 3),
        ("InstanceNormalization", [(4, 3, 9), (3,), (3,)], {}, 1),
        ("Hardmax", [(4, 3, 9)], {}, 1),
        ("SkipLayerNormalization", [(4, 3, 9), (3, 9), (9,)], {}, 4),
    ],
)
def test_each_output_alone_and_in_place(op, shapes, attrs, outputs):
    rng = np.random.default_rng(16)
    x, *others = (normal(rng, *shape) for shape in shapes)
    options = MICROSOFT if op.startswith("Skip") else {"domain": ""}
    expected = run(op, [-x, *others], attrs, outputs=outputs, **options)
    constants = {f"c{i}": array for i, array in enumerate(others)}
    results = [f"y{i}" for i in range(outputs)]
    for result, wanted in zip(results, expected, strict=True):
        nodes = [
            helper.make_node("Neg", ["x"], ["dying"]),
            helper.make_node(op, ["dying", *constants], results, domain=options["domain"], **attrs),
            helper.make_node("Neg", [result], ["z"]),
        ]
        model = make_model(nodes, {"x": x}, ["z"], constants, {"com.microsoft": 1})
        assert_matches(session(model).run(None, {"x": x}), [-wanted], 0, 0)


X, TWO, THREE = np.zeros((2, 3, 4), np.float32), np.ones(2, np.float32), np.ones(3, np.float32)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "options", "message"),
    [
        ("LayerNormalization", [X, THREE], {}, {}, r"\[3\], which does not broadcast to \[2,3,4\]"),
        ("LayerNormalization", [X, X], {"axis": 3}, {}, "axis 3 is out of range"),
        ("LayerNormalization", [X, X], {"stash_type": 7}, {}, "stash_type"),
        ("BatchNormalization", [X, *[THREE] * 3, TWO], {}, {}, "3 elements, but has 2"),
        ("BatchNormalization", [X, *[THREE] * 4], {}, {"outputs": 3}, "training_mode=0"),
        ("BatchNormalization", [X, *[THREE] * 4], {"spatial": 0}, {"opset": 7}, "one sample"),
        ("InstanceNormalization", [X, TWO, THREE], {}, {}, "3 elements, but has 2"),
        ("GroupNormalization", [X, THREE, THREE], {"num_groups": 2}, {}, "3 channels do not"),
        ("GroupNormalization", [X, THREE, THREE], {"num_groups": 0}, {}, "num_groups"),
        ("SkipLayerNormalization", [X, X[:, :1], X[0, 0]], {}, MICROSOFT, "the skip has shape"),
        ("SkipLayerNormalization", [X, X, THREE], {}, MICROSOFT, "4 elements, but has 3"),
        ("EmbedLayerNormalization", embed_inputs()[:5], {}, MICROSOFT, "input 5 is missing"),
        ("LpNormalization", [X], {"p": 3}, {}, "'p'"),
        ("LRN", [X], {"size": 0}, {}, "size"),
        ("Hardmax", [X], {"axis": 3}, {}, "axis 3 is out of range"),
        ("NegativeLogLikelihoodLoss", [X, np.full((2, 4), 3)], {}, {}, "target 3 is out of range"),
        ("SoftmaxCrossEntropyLoss", [X, np.full((2, 3), 0)], {}, {}, "do not fit"),
    ],
)
def test_bad_input_is_named(op, inputs, attrs, options, message):
    with pytest.raises(REFUSALS, match=f"tested.*{message}"):
        run(op, inputs, attrs, **options)
