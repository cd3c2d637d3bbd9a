"""Seeded random graphs give onnxruntime's answers at every level, as their shapes change."""

import numpy as np
import pytest
from harness import make_model, normal, onnxruntime_oracle
from onnx import helper

from ferrule import ExecutionMode, GraphOptimizationLevel, InferenceSession, SessionOptions


class Grower:
    """Grows a graph of images [batch, channels, height, width] of one height and width."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants = [], {}
        self.channels = {"x": 3}

    def constant(self, value):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(value)
        return name

    def weights(self, *shape):
        return self.constant(normal(self.rng, *shape) / np.float32(np.prod(shape[1:]) ** 0.5))

    def node(self, op, *inputs, **attrs):
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attrs))
        return name

    def pick(self, channels=None):
        names = [name for name, count in self.channels.items() if channels in (None, count)]
        return names[-1] if self.rng.random() < 0.6 else str(self.rng.choice(names))

    def conv(self, x, count):
        outputs, size = int(self.rng.choice([3, 8, count])), int(self.rng.choice([1, 3]))
        w = self.weights(outputs, count, size, size)
        return self.node("Conv", x, w, pads=[size // 2] * 4), outputs

    def depthwise(self, x, count):
        w, bias = self.weights(count, 1, 3, 3), self.weights(count)
        return self.node("Conv", x, w, bias, group=count, pads=[1] * 4), count

    def unary(self, x, count):
        return self.node(str(self.rng.choice(["Relu", "Tanh", "Neg", "Identity"])), x), count

    def swish(self, x, count):
        return self.node("Mul", x, self.node("Sigmoid", x)), count

    def combine(self, x, count):
        op = str(self.rng.choice(["Add", "Add", "Mul", "Max"]))
        return self.node(op, *self.rng.permutation([x, self.pick(count)])), count

    def affine(self, x, count):
        shape = [(1,), (count, 1, 1), (1, count, 1, 1)][self.rng.integers(3)]
        return self.node(str(self.rng.choice(["Add", "Mul"])), x, self.weights(*shape)), count

    def gate(self, x, count):
        axes = self.constant([[2, 3], [1], [-1], [0, 2]][self.rng.integers(4)])
        return self.node("Sub", x, self.node("ReduceMean", x, axes)), count

    def join(self, x, count):
        other = self.pick()
        both = self.node("Concat", x, other, axis=1)
        kept = min(count + self.channels[other] - 1, 9)
        return self.node("Slice", both, *(self.constant([n]) for n in (1, kept + 1, 1))), kept

    def rescale(self, x, count):
        small = self.node("AveragePool", x, kernel_shape=[2, 2], strides=[2, 1])
        return self.node("Resize", small, "", "", self.node("Shape", x), mode="linear"), count

    def project(self, x, count):
        last = self.node("Transpose", x, perm=[0, 2, 3, 1])
        product = self.node("MatMul", last, self.weights(count, count))
        return self.node("Transpose", self.node("Add", product, last), perm=[0, 3, 1, 2]), count

    def flatten(self, x, count):
        flat = self.node("Softmax", self.node("Reshape", x, self.constant([0, 0, -1])))
        return self.node("Reshape", flat, self.node("Shape", x)), count

    def branch(self, x, count):
        size = self.node("Gather", self.node("Shape", x), self.constant(0))
        condition = self.node("Greater", size, self.constant(1))
        branches = {}
        for name, grow in [("then_branch", self.depthwise), ("else_branch", self.combine)]:
            first = len(self.nodes)
            result = helper.make_empty_tensor_value_info(grow(x, count)[0])
            branches[name] = helper.make_graph(self.nodes[first:], name, [], [result])
            self.nodes[first:] = [None] * (len(self.nodes) - first)
        return self.node("If", condition, **branches), count

    def grow(self):
        moves = [self.conv, self.conv, self.depthwise, self.unary, self.swish, self.combine]
        moves += [self.combine, self.affine, self.gate, self.join, self.rescale, self.project]
        moves += [self.flatten, self.branch]
        for _ in range(self.rng.integers(4, 20)):
            x = self.pick()
            name, count = moves[self.rng.integers(len(moves))](x, self.channels[x])
            self.channels[name] = count
        names = list(self.channels)
        return [node for node in self.nodes if node], {names[-1], str(self.rng.choice(names[1:]))}


def draw_options(rng, level):
    options = SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads, options.inter_op_num_threads = 1, 3
    options.execution_mode = ExecutionMode(rng.integers(2))
    for name in "enable_mem_pattern", "enable_mem_reuse", "enable_cpu_mem_arena":
        setattr(options, name, rng.random() < 0.7)
    return options


@pytest.mark.parametrize("seed", range(200))
def test_every_level_and_mode_agrees(seed):
    grower = Grower(seed)
    nodes, outputs = grower.grow()
    feeds = [{"x": normal(grower.rng, *shape)} for shape in [(2, 3, 6, 5), (1, 3, 9, 11)]]
    is_dynamic = seed % 4 > 0
    model = make_model(nodes, feeds[0], sorted(outputs), grower.constants, dynamic=is_dynamic)
    cases = [(feed, onnxruntime_oracle(model, feed)) for feed in feeds[: 1 + is_dynamic]]
    for level in GraphOptimizationLevel.__members__.values():
        options = draw_options(grower.rng, level)
        engine = InferenceSession(model.SerializeToString(), options)
        for feed, expected in cases * 2:
            for got, wanted in zip(engine.run(None, feed), expected, strict=True):
                np.testing.assert_allclose(got, wanted, atol=1e-5 * (1 + np.abs(wanted).max()))
