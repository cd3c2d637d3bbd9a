"""The operators that do real work in the project's test models, at sizes like theirs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.operators.case import Case, Drawn


def _floats(*shape: int) -> Drawn:
    return Drawn(shape)


def _positive(*shape: int) -> Drawn:
    return Drawn(shape, low=0.1)


def _weights(*shape: int) -> Drawn:
    return Drawn(shape, low=-0.05, high=0.05, is_constant=True)


def _bools(*shape: int) -> Drawn:
    return Drawn(shape, np.bool_)


def _indices(limit: int, *shape: int) -> Drawn:
    return Drawn(shape, np.int64, 0, limit)


def _ints(*values: int) -> NDArray[Any]:
    return np.array(values, np.int64)


def _float(value: float | list[float]) -> NDArray[Any]:
    return np.array(value, np.float32)


_TOKENS = _floats(1, 128, 768)
_SCORES = _floats(1, 12, 128, 128)
_FEATURES = _floats(1, 64, 56, 56)
_AUDIO = _floats(1, 128, 2400)


def _elementwise() -> Iterator[Case]:
    for op in ["Abs", "Neg", "Floor", "Ceil", "Round", "IsNaN", "Exp", "Erf", "Tanh", "Sigmoid"]:
        yield Case(op, [_TOKENS])
    for op in ["Sin", "Cos", "Atan", "Softplus", "Gelu"]:
        yield Case(op, [_TOKENS])
    for op in ["Sqrt", "Log", "Reciprocal"]:
        yield Case(op, [_positive(1, 128, 768)])
    for op in ["Relu", "LeakyRelu", "HardSigmoid"]:
        yield Case(op, [_FEATURES])
    yield Case("Clip", [_FEATURES, _float(0), _float(1)])
    for op in ["Add", "Mul", "Max", "Min", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"]:
        yield Case(op, [_TOKENS, _TOKENS])
    yield Case("Add", [_TOKENS, _weights(768)])
    yield Case("Add", [_SCORES, _floats(1, 1, 128, 128)])
    yield Case("Mul", [_FEATURES, _floats(1, 64, 1, 1)])
    yield Case("Mul", [_SCORES, _weights()])
    yield Case("Sub", [_TOKENS, _floats(1, 128, 1)])
    yield Case("Div", [_TOKENS, _positive(1, 128, 1)])
    for exponent in [2, 3, 1.7]:
        yield Case("Pow", [_positive(1, 128, 768), _float(exponent)], note=f"to {exponent}")
    yield Case("Mod", [_indices(10**6, 100_000), _ints(4099)], note="int64")
    yield Case("Equal", [_indices(257, 1, 2048, 1), np.arange(257)], note="one-hot int64")
    yield Case("And", [_bools(1, 1, 512, 512), _bools(1, 1, 1, 512)])
    yield Case("Not", [_bools(512, 512)])
    yield Case("Where", [_bools(1, 12, 128, 128), _float(0), _SCORES])
    yield Case("Where", [_bools(1, 1, 128, 128), _SCORES, _float(-1e9)])
    yield Case("Cast", [_bools(2048, 257)], {"to": 1}, "from bool")
    yield Case("Cast", [_indices(1000, 128, 768)], {"to": 1}, "from int64")
    yield Case("Cast", [_TOKENS], {"to": 10}, "to float16")


def _movement() -> Iterator[Case]:
    for shape, perm in [
        ((1, 128, 12, 64), [0, 2, 1, 3]),
        ((1, 128, 12, 64), [0, 2, 3, 1]),
        ((1, 384, 1500), [0, 2, 1]),
        ((1, 3, 224, 224), [0, 2, 3, 1]),
    ]:
        yield Case("Transpose", [_floats(*shape)], {"perm": perm}, "to " + "".join(map(str, perm)))
    yield Case("Concat", [_FEATURES, _FEATURES], {"axis": 1})
    yield Case("Concat", [_floats(1, 12, 255, 64), _floats(1, 12, 1, 64)], {"axis": 2})
    yield Case("Split", [_floats(1, 128, 2304)], {"axis": 2, "num_outputs": 3}, outputs=3)
    yield Case("Slice", [_SCORES, _ints(64), _ints(128), _ints(3)], note="half rows")
    yield Case("Slice", [_AUDIO, _ints(0), _ints(2400), _ints(2), _ints(2)], note="step 2")
    yield Case("Gather", [_weights(8000, 768), _indices(8000, 1, 128)])
    yield Case("Gather", [_TOKENS, _indices(768, 256)], {"axis": 2}, "last axis")
    yield Case("GatherElements", [_TOKENS, _indices(768, 1, 128, 256)], {"axis": 2})
    yield Case("GatherND", [_floats(200, 200, 10), _indices(200, 5000, 2)])
    rows = np.random.default_rng(0).permutation(20_000)[:5000, None]
    yield Case("ScatterND", [_floats(20_000, 10), rows, _floats(5000, 10)])
    yield Case("Expand", [_floats(1, 1, 128, 128), _ints(1, 12, 128, 128)], note="12 times")
    yield Case("Expand", [_floats(512, 1), _ints(512, 256)], note="256 times")
    yield Case("Tile", [_floats(1, 100, 256), _ints(8, 1, 1)], note="8 times")
    yield Case("Pad", [_FEATURES, _ints(0, 0, 1, 1, 0, 0, 1, 1)])
    yield Case("Pad", [_AUDIO, _ints(0, 0, 3, 0, 0, 3)], {"mode": "reflect"}, "reflect")
    yield Case("NonZero", [_bools(256, 256)])
    yield Case("ConstantOfShape", [Drawn((2,), np.int64, 512, 512)], note="to 512x512")
    yield Case(
        "Range", [np.array(0), Drawn((), np.int64, 50_000, 50_000), np.array(1)], note="50000"
    )


def _reductions() -> Iterator[Case]:
    for op in ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2"]:
        yield Case(op, [_TOKENS, _ints(2)], note="axis 2")
        yield Case(op, [_TOKENS, _ints(1)], note="axis 1")
    yield Case("ReduceMean", [_FEATURES, _ints(2, 3)], note="axes 2, 3")
    for shape in [(1, 112, 112, 16), (1, 7, 7, 2048)]:
        yield Case("ReduceMean", [_floats(*shape), _ints(1, 2)], note="axes 1, 2")
    yield Case("ReduceSum", [_floats(50_000, 4), _ints(1)], note="axis 1")
    yield Case("ReduceSum", [_indices(2, 64, 512), _ints(1)], note="axis 1 int64")
    yield Case("ArgMax", [_floats(40, 18_710)], {"axis": 1}, "axis 1")
    yield Case("ArgMax", [_floats(1, 21, 128, 128)], {"axis": 1}, "axis 1")
    for rows, length, k in [(1, 50_257, 50), (1, 24_000, 300), (64, 1000, 5), (2048, 8, 2)]:
        yield Case("TopK", [_floats(rows, length), _ints(k)], note=f"k={k}", outputs=2)
    for axis in [1, 2]:
        yield Case("CumSum", [_TOKENS, np.array(axis)], note=f"axis {axis}")


def _normalizations() -> Iterator[Case]:
    yield Case("Softmax", [_SCORES])
    yield Case("Softmax", [_floats(1, 40, 18_710)])
    for tokens, width in [(128, 768), (1500, 384), (3136, 64)]:
        yield Case("LayerNormalization", [_floats(1, tokens, width), *[_weights(width)] * 2])
    yield Case("SimplifiedLayerNormalization", [_TOKENS, _weights(768)])
    skipped = [_TOKENS, _TOKENS, *[_weights(768)] * 3]
    yield Case("SkipLayerNormalization", [*skipped], domain="com.microsoft")
    yield Case("InstanceNormalization", [_floats(1, 512, 6399), *[_weights(512)] * 2])
    yield Case("BatchNormalization", [_FEATURES, *[_weights(64)] * 3, _float([0.5] * 64)])


def _products() -> Iterator[Case]:
    yield Case("MatMul", [_TOKENS, _weights(768, 768)])
    yield Case("MatMul", [_floats(1, 1, 768), _weights(768, 3072)])
    yield Case("MatMul", [_floats(1, 12, 128, 64), _floats(1, 12, 64, 128)])
    yield Case("Gemm", [_floats(16, 768), _weights(768, 2304), _weights(2304)])
    yield Case("Gemm", [_floats(1, 2048), _weights(1000, 2048), _weights(1000)], {"transB": 1})
    yield Case("Einsum", [_floats(1, 128, 12, 64)] * 2, {"equation": "bqhd,bkhd->bhqk"})
    for steps, size, directions in [(1, 128, 1), (40, 256, 2)]:
        gates = _weights(directions, 4 * size, size)
        direction = "forward" if directions == 1 else "bidirectional"
        attributes = {"hidden_size": size, "direction": direction}
        yield Case("LSTM", [_floats(steps, 1, size), gates, gates], attributes)
    yield Case("STFT", [_floats(1, 24_000, 1), np.array(5), _weights(20)], note="step 5")
    yield Case("STFT", [_floats(1, 48_000, 1), np.array(160), _weights(400)], note="step 160")


def _images() -> Iterator[Case]:
    same, halving = {"pads": [1] * 4}, {"strides": [2, 2]}
    stem = {"pads": [3] * 4, **halving}
    yield Case("Conv", [_floats(1, 3, 224, 224), _weights(64, 3, 7, 7)], stem, "stride 2")
    yield Case("Conv", [_FEATURES, _weights(64, 64, 3, 3)], same)
    yield Case("Conv", [_floats(1, 1024, 14, 14), _weights(256, 1024, 1, 1)])
    yield Case("Conv", [_FEATURES, _weights(64, 1, 3, 3)], {"group": 64, **same}, "depthwise")
    yield Case("Conv", [_AUDIO, _weights(128, 128, 3)], {"dilations": [3]}, "dilated")
    yield Case("ConvTranspose", [_FEATURES, _weights(64, 24, 2, 2)], halving, "stride 2")
    upsampling = {"strides": [8], "pads": [4, 4]}
    yield Case(
        "ConvTranspose", [_floats(1, 256, 100), _weights(256, 128, 16)], upsampling, "stride 8"
    )
    yield Case("MaxPool", [_floats(1, 64, 112, 112)], {"kernel_shape": [3, 3], **same, **halving})
    yield Case("AveragePool", [_FEATURES], {"kernel_shape": [2, 2], **halving})
    yield Case("GlobalAveragePool", [_floats(1, 2048, 7, 7)])
    yield Case("GlobalMaxPool", [_floats(1, 512, 508)])
    for mode in ["nearest", "linear"]:
        yield Case("Resize", [_FEATURES, None, _float([1, 1, 2, 2])], {"mode": mode}, f"{mode} 2x")
    yield Case(
        "Resize", [_floats(1, 9, 80), None, _float([1, 1, 300])], {"mode": "linear"}, "linear 300x"
    )


CASES = [
    *_elementwise(),
    *_movement(),
    *_reductions(),
    *_normalizations(),
    *_products(),
    *_images(),
]
