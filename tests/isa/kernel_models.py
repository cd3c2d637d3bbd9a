"""Small models that reach every kernel, with whole vectors and tails of 4, 8 and 16 lanes."""

import itertools

import numpy as np
from harness import make_model, normal
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto, helper

# A name that the processor lacks gets its best table.
TABLES = ["scalar", "avx2", "avx2vnni", "avx512", "avx512vnni", "neon", "neondot"]
OPSETS = {"": 23, "com.microsoft": 1}
WIDTHS = (3, 8, 16, 24, 37, 48, 64, 91, 150)
SPECIALS = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, 88.0, -104.0, 2.5], np.float32)


class Graph:
    """Independent nodes, each with operands of its own and a result that is an output."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.nodes, self.feeds, self.constants = [], {}, {}

    def normal(self, *shape):
        return normal(self.rng, *shape)

    def bytes(self, dtype, *shape):
        return self.rng.integers(0, 256, shape, np.uint8).view(dtype)

    def add(self, op, *inputs, fed=1, **attrs):
        result = f"{op}_{len(self.nodes)}"
        names = [f"{result}_{i}" for i in range(len(inputs))]
        for i, (name, array) in enumerate(zip(names, inputs, strict=True)):
            (self.feeds if i < fed else self.constants)[name] = np.asarray(array)
        self.nodes.append(helper.make_node(op, names, [result], **attrs))

    def finish(self):
        outputs = [node.output[0] for node in self.nodes]
        return make_model(self.nodes, self.feeds, outputs, self.constants, OPSETS), self.feeds


def products(g):
    for n in WIDTHS:
        for rows in range(1, 10):
            g.add("Gemm", g.normal(rows, 70), g.normal(70, n), g.normal(n))
        g.add("Gemm", g.normal(67, n), g.normal(41, n), fed=2, transB=1)
        g.add("MatMul", g.normal(67, 300), g.normal(300, n))


def narrow_weights(g):
    """Large float32 weights that fit float16, and bfloat16."""
    for mask in 0xFFFFE000, 0xFFFF0000:
        weights = (g.normal(470, 150).astype(np.float16).astype("f").view("u4") & mask).view("f")
        for rows in 1, 2, 3, 8:
            g.add("MatMul", g.normal(rows, 470), weights)


def convolutions(g):
    for n in WIDTHS[:-1]:
        for size, stride in (1, 1), (3, 1), (3, 2):
            weights, x = g.normal(n, 40, size, size), g.normal(1, 40, 22, 19)
            g.add("Conv", x, weights, g.normal(n), strides=[stride] * 2, pads=[size // 2] * 4)
        g.add("Conv", g.normal(1, n, 22, 19), g.normal(40, n, 3, 3))
        g.add("ConvTranspose", g.normal(1, 9, 5, 6), g.normal(9, n, 3, 3), strides=[2, 2])


def windows(g):
    for n in WIDTHS:
        x = g.normal(1, n, 9, 21)
        for size, stride in (2, 1), (3, 1), (3, 2), (5, 1), (5, 2), (7, 1):
            attrs = {"group": n, "strides": [stride] * 2, "pads": [size // 2] * 4}
            g.add("Conv", x, g.normal(n, 1, size, size), g.normal(n), **attrs)
        for op in "MaxPool", "AveragePool":
            g.add(op, x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        g.add("Resize", x, np.float32([]), np.float32([1, 1, 1.5, 2.5]), mode="linear")
        g.add("LRN", x, size=3)


def attention(g):
    for n in WIDTHS:
        for queries in 1, 19:
            q, k, v = (g.normal(1, 2, rows, n) for rows in (queries, 2 * n + 5, 2 * n + 5))
            g.add("Attention", q, k, v, fed=3, is_causal=queries > 1)
            g.add("Attention", q, k, v, g.normal(queries, 2 * n + 5), fed=4, softcap=3.0)
        g.add("LSTM", g.normal(3, 2, 5), g.normal(1, 4 * n, 5), g.normal(1, 4 * n, n) / n)


def reductions(g):
    for n in WIDTHS:
        x = g.normal(35, n)
        for axis in 0, 1:
            for op in "Sum", "Mean", "Max", "Min", "L2", "Prod", "LogSumExp":
                g.add(f"Reduce{op}", x, np.int64([axis]))
            for op in "Softmax", "LogSoftmax", "ArgMax":
                g.add(op, x, axis=axis)
        g.add("LayerNormalization", x, g.normal(n), g.normal(n))
        for dtype in np.uint8, np.float16, np.float32:
            g.add("Transpose", np.abs(x * 20).astype(dtype))


def functions(g):
    x = np.concatenate([SPECIALS, 3 * g.normal(57), SPECIALS])
    for op in (
        *("Relu", "LeakyRelu", "Sigmoid", "Tanh", "Gelu", "Erf", "Exp", "Log", "HardSwish"),
        *("Softplus", "Elu", "Mish", "Sin", "Cos", "Atan", "Sqrt", "Round", "Floor", "IsNaN"),
    ):
        g.add(op, x)
    for op in "Add", "Div", "Max", "Min", "PRelu", "Less":
        g.add(op, x, x[::-1].copy(), fed=2)
    for to in TensorProto.FLOAT16, TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL:
        g.add("Cast", x, to=to)
    g.add("Cast", x.astype(np.float16), to=TensorProto.FLOAT)


def integers(g):
    scale, zero, middle = np.float32(0.03), np.int8(0), np.uint8(128)
    for n in WIDTHS:
        for dtype in np.int8, np.uint8:
            g.add("QuantizeLinear", g.normal(3, n), scale, dtype(3))
            g.add("DequantizeLinear", g.bytes(dtype, 3, n), scale, dtype(3))
            g.add(
                "MatMulInteger", g.bytes(np.uint8, 19, 77), g.bytes(dtype, 77, n), middle, dtype(5)
            )
        for rows, level in (1, 0), (9, 0), (1, 4), (9, 4):
            a, b = g.normal(rows, 96), g.bytes(np.uint8, n, 3, 16)
            attrs = {"domain": "com.microsoft", "K": 96, "N": n, "bits": 4, "block_size": 32}
            g.add("MatMulNBits", a, b, g.normal(n * 3), accuracy_level=level, **attrs)
        for groups in 1, n:
            x, w = g.bytes(np.uint8, 1, n, 6, 7), g.bytes(np.int8, n, n // groups, 3, 3)
            for centre in middle, np.int8(-9):
                arguments = x.view(centre.dtype), scale, centre, w, scale, zero, 10 * scale, centre
                g.add("QLinearConv", *arguments, group=groups)


FAMILIES = (
    products,
    narrow_weights,
    convolutions,
    windows,
    attention,
    reductions,
    functions,
    integers,
)


def make(family):
    graph = Graph()
    family(graph)
    return graph.finish()


def extreme_sums():
    """Products of random bytes and of the ends of their range, with the answers from int64."""
    g, expected = Graph(), {}

    def draw(dtype, *shape):
        ends = g.rng.choice([np.iinfo(dtype).min, np.iinfo(dtype).max], shape).astype(dtype)
        return np.where(g.rng.integers(2, size=shape[-1]), ends, g.bytes(dtype, *shape))

    # AVX2 sums two or four products in 16 bits where the weights allow. These straddle the limits.
    for rows, depth, columns in (7, 2102, 40), (5, 1016, 16), (1, 12, 3):
        for sign in 1, -1:
            w = np.repeat(g.rng.choice([8, 32, 64], (depth + 7) // 8), 8)[:depth, None]
            w = (sign * (w + (g.rng.random((depth, columns)) < 0.02))).astype(np.int8)
            x = np.where(
                np.arange(rows)[:, None] % 2, g.bytes(np.uint8, rows, depth), np.uint8(255)
            )
            g.add("MatMulInteger", x, w)
            expected[g.nodes[-1].output[0]] = x.astype(np.int64) @ w.astype(np.int64)
    for x_type, w_type in itertools.product([np.uint8, np.int8], repeat=2):
        for rows, depth, columns in (1, 4099, 70), (13, 64, 33), (75, 3, 130), (300, 1026, 260):
            x, w, x_zero = draw(x_type, rows, depth), draw(w_type, depth, columns), draw(x_type, 1)
            w_zero = draw(w_type, columns) * w_type(rows > 1)
            g.add("MatMulInteger", x, w, x_zero, w_zero)
            sums = (x.astype(np.float64) - x_zero) @ (w.astype(np.float64) - w_zero)
            expected[g.nodes[-1].output[0]] = sums.astype(np.int64)
        for groups, inputs in (1, 3), (1, 40), (2, 6), (38, 1):
            x, w = draw(x_type, 1, groups * inputs, 7, 8), draw(w_type, 38, inputs, 3, 3)
            x_zero, w_zero = draw(x_type, 1), draw(w_type, 1)
            g.add("ConvInteger", x, w, x_zero, w_zero, group=groups, pads=[1] * 4)
            padded = np.pad(x[0].astype(np.int64) - x_zero, [(0, 0), (1, 1), (1, 1)])
            windows = sliding_window_view(padded, (3, 3), (1, 2)).reshape(
                groups, inputs, 7, 8, 3, 3
            )
            centred = (w.astype(np.int64) - w_zero).reshape(groups, -1, inputs, 3, 3)
            sums = np.einsum("gihwyx,goiyx->gohw", windows, centred)
            expected[g.nodes[-1].output[0]] = sums.reshape(1, 38, 7, 8)
    return *g.finish(), expected
