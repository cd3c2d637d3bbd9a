"""Models in onnxruntime's blocked layout (com.microsoft.nchwc) answer as their originals do."""

import itertools
import re

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import LEVELS, assert_matches, make_model, normal, onnxruntime_oracle, session
from onnx import helper

import ferrule
from tests.formats.building import save_as_ort

NCHWC = "com.microsoft.nchwc"


class Network:
    """Builds a model from the input `x`, with random weights."""

    def __init__(self, *shape):
        self.rng = np.random.default_rng(0)
        self.feeds = {"x": normal(self.rng, *shape)}
        self.nodes, self.constants = [], {}

    def add(self, op, *inputs, domain="", **attrs):
        names = [self.constant(i) if isinstance(i, np.ndarray) else i for i in inputs]
        output = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [output], output, domain=domain, **attrs))
        return output

    def constant(self, array):
        name = f"c{len(self.constants)}"
        self.constants[name] = array
        return name

    def weights(self, inputs, outputs, size, group):
        w = normal(self.rng, outputs, inputs // group, size, size)
        return w / np.float32(w[0].size ** 0.5), normal(self.rng, outputs)

    def conv(self, x, inputs, outputs, size=3, group=1):
        operands = self.weights(inputs, outputs, size, group)
        return self.add("Conv", x, *operands, group=group, pads=[size // 2] * 4)

    def reorder_input(self, x):
        return x

    def reorder_output(self, x, channels):
        return x

    def broadcasting_sum(self, a, b):
        return self.add("Add", a, b)

    def model(self, *outputs):
        model = make_model(self.nodes, self.feeds, outputs, self.constants, {"": 17, NCHWC: 1})
        for port in model.graph.output:
            port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
        return model


class BlockedNetwork(Network):
    """The same network as onnxruntime would save it on a processor with this block size."""

    def __init__(self, block, *shape):
        super().__init__(*shape)
        self.block = block

    def conv(self, x, inputs, outputs, size=3, group=1):
        w, bias = self.weights(inputs, outputs, size, group)
        input_block = self.block if w.shape[1] >= self.block else 1
        w = np.pad(w, [(0, -outputs % self.block), (0, -w.shape[1] % input_block), (0, 0), (0, 0)])
        tiles = w.reshape(-1, self.block, w.shape[1] // input_block, input_block, size, size)
        return self.add(
            "Conv",
            x,
            tiles.transpose(0, 2, 4, 5, 3, 1).reshape(w.shape),
            np.pad(bias, (0, -outputs % self.block)),
            domain=NCHWC,
            group=len(w) if group == outputs else group,
            pads=[size // 2] * 4,
        )

    def reorder_input(self, x):
        return self.add("ReorderInput", x, domain=NCHWC)

    def reorder_output(self, x, channels):
        return self.add("ReorderOutput", x, domain=NCHWC, channels=channels)

    def broadcasting_sum(self, a, b):
        split = [self.add("Reshape", x, np.array([0, -1, 0, 0, self.block])) for x in (a, b)]
        return self.add("Reshape", self.add("Add", *split), np.array([0, -1, 0, 0]))


def assert_answers(blocked, original, feeds):
    expected = onnxruntime_oracle(original, feeds)
    for level in LEVELS:
        options = ferrule.SessionOptions()
        options.graph_optimization_level = level
        found = ferrule.InferenceSession(blocked, options).run(None, feeds)
        assert_matches(found, expected, rtol=1e-4, atol=1e-5)


# ---- Files that onnxruntime saves on this machine ----


def every_kind_of_conv(n):
    stem = n.add("Relu", n.conv(n.conv("x", 20, 3), 3, 20))
    depthwise = n.add("Sigmoid", n.conv(stem, 20, 20, group=20))
    summed = n.add("Relu", n.add("Add", n.conv(depthwise, 20, 20, size=1), stem))
    return [n.conv(n.conv(summed, 20, 64), 64, 32, group=2), summed]


def pools(n):
    x = n.conv("x", 20, 32)
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}
    return [
        n.add("MaxPool", x, ceil_mode=1, **window),
        n.add("AveragePool", x, count_include_pad=1, **window),
        n.add("AveragePool", x, **window),
        n.add("GlobalMaxPool", x),
        n.add("GlobalAveragePool", x),
    ]


def upsampling(n):
    x, scales = n.conv("x", 20, 12), np.array([1, 1, 2, 3], np.float32)
    return [
        n.add("Resize", x, "", scales, coordinate_transformation_mode=transform, **attrs)
        for transform, attrs in [
            ("asymmetric", {"nearest_mode": "floor"}),
            ("asymmetric", {"mode": "linear"}),
            ("half_pixel", {"mode": "linear"}),
            ("align_corners", {"mode": "linear"}),
        ]
    ]


def standard_operators_between(n):
    a, b = n.conv("x", 20, 32), n.conv("x", 20, 32)
    broadcast = n.add("Add", a, n.add("GlobalAveragePool", b))
    joined = n.add("Concat", n.add("Mul", a, b), n.add("Tanh", broadcast), axis=1)
    statistics = [np.abs(normal(n.rng, 64)) + np.float32(0.5) for _ in range(4)]
    normalized = n.add("BatchNormalization", joined, *statistics, epsilon=1e-3)
    scaled = n.add("Mul", n.add("HardSwish", normalized), normal(n.rng, 1, 64, 1, 1))
    return [n.conv(scaled, 64, 5)]


def channels_last(n):
    x = n.add("Transpose", n.add("Concat", "x", "x", axis=3), perm=[0, 3, 1, 2])
    return [n.add("Transpose", n.conv(x, 20, 7), perm=[0, 2, 3, 1])]


@pytest.mark.parametrize("suffix", [".onnx", ".ort"])
@pytest.mark.parametrize(
    "build", [every_kind_of_conv, pools, upsampling, standard_operators_between, channels_last]
)
def test_saved_by_onnxruntime(build, suffix, tmp_path):
    network = Network(2, 20, 7, 10)
    original = network.model(*build(network))
    path = save_as_ort(original, tmp_path / f"m{suffix}", "ORT_ENABLE_ALL")
    if b"ReorderOutput" not in path.read_bytes():
        pytest.skip("onnxruntime has no blocked layout for this processor")
    assert_answers(path, original, network.feeds)


# ---- Either block size, each shown by one kind of evidence ----


def chain(n, *channels):
    x = n.reorder_input("x") if channels[0] >= getattr(n, "block", 0) else "x"
    for inputs, outputs in itertools.pairwise(channels):
        x = n.conv(x, inputs, outputs)
    return n.reorder_output(x, channels[-1])


def grouped(n):
    x = n.conv(n.conv(n.reorder_input("x"), 32, 32, group=2), 32, 20)
    return n.reorder_output(n.conv(x, 20, 20, group=20), 20)


def broadcasting(n):
    a, b = (n.conv(n.reorder_input("x"), 32, 32) for _ in range(2))
    return n.reorder_output(n.broadcasting_sum(a, b), 32)


EVIDENCE = {
    "inner channels": (32, lambda n: chain(n, 32, 24, 20)),
    "padded output": (32, lambda n: chain(n, 32, 5)),
    "padded input": (20, lambda n: chain(n, 20, 32)),
    "input of less than a block": (12, lambda n: chain(n, 12, 24)),
    "groups": (32, grouped),
    "reshapes": (32, broadcasting),
}


@pytest.mark.parametrize("block", [8, 16])
@pytest.mark.parametrize("evidence", EVIDENCE)
def test_block_size_is_inferred(evidence, block, capfd):
    channels, build = EVIDENCE[evidence]
    plain, blocked = Network(2, channels, 4, 5), BlockedNetwork(block, 2, channels, 4, 5)
    model = blocked.model(build(blocked))
    assert_answers(model.SerializeToString(), plain.model(build(plain)), plain.feeds)
    assert "block size" not in capfd.readouterr().err


def test_an_ambiguous_file_is_read_as_onnxruntime_reads_it_here(capfd):
    network = BlockedNetwork(16, 1, 32, 4, 5)
    model = network.model(chain(network, 32, 32))
    found = session(model).run(None, network.feeds)
    assert re.search(r"does not show the block size; assuming (8|16)", capfd.readouterr().err)
    try:
        expected = onnxruntime_oracle(model, network.feeds)
    except onnxruntime.capi.onnxruntime_pybind11_state.Fail:
        pytest.skip("onnxruntime has no blocked layout for this processor")
    assert_matches(found, expected, rtol=1e-4, atol=1e-5)


def test_channels_that_are_known_only_in_a_run():
    plain, blocked = Network(2, 20, 4, 5), BlockedNetwork(16, 2, 20, 4, 5)
    model = blocked.model(chain(blocked, 20, 5))
    model.graph.input[0].type.tensor_type.ClearField("shape")
    assert_answers(model.SerializeToString(), plain.model(chain(plain, 20, 5)), plain.feeds)


def test_nothing_of_the_layout_is_left_to_run(program_steps):
    plain, blocked = Network(1, 32, 4, 5), BlockedNetwork(16, 1, 32, 4, 5)
    steps = [program_steps(n.model(broadcasting(n)).SerializeToString()) for n in (plain, blocked)]
    assert steps[0] == steps[1]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda n: n.reorder_input("x"), "output 'v0' is in the blocked layout"),
        (lambda n: n.reorder_output("x", 32), "must be in the blocked layout"),
        (lambda n: n.reorder_input(n.reorder_input("x")), "must not be in the blocked layout"),
        (lambda n: n.reorder_output(n.reorder_input("x"), 40), "'channels' is 40"),
        (lambda n: n.add("Softmax", n.reorder_input("x")), "cannot take an image in the blocked"),
        (lambda n: n.add("Add", n.reorder_input("x"), "x"), "cannot take an image in the blocked"),
        (lambda n: n.conv("x", 32, 32), "neither blocks of 8 nor blocks of 16"),
        (lambda n: n.add("Conv", "x", "x", domain=NCHWC), "must be a float constant"),
        (
            lambda n: n.add("Conv", n.reorder_input("x"), normal(n.rng, 4, 32, 1, 1), domain=NCHWC),
            "neither blocks of 8 nor blocks of 16",
        ),
    ],
)
def test_what_onnxruntime_never_writes_is_refused(build, message):
    network = BlockedNetwork(8, 1, 32, 4, 5)
    model = network.model(build(network))
    with pytest.raises((ferrule.InvalidGraph, ferrule.NotImplemented), match=message):
        session(model)
