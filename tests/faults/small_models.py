"""Small models that between them reach every family of operators, and every part of the runtime."""

import numpy as np
import onnx
from onnx import numpy_helper

HEADER = """<ir_version: 10,
             opset_import: ["": 23, "ai.onnx.ml": 3, "com.microsoft": 1, "local": 1]>"""


def ramp(*shape):
    return np.linspace(-1, 1, np.prod(shape), dtype=np.float32).reshape(shape)


def parse(text, **weights):
    model = onnx.parser.parse_model(HEADER + text)
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    return model


def vision():
    text = """g (float[n, 8, h, w] x) => (y, places) <float[4] scales = {1, 1, 2, 2}> {
        a = Conv<pads = [1, 1, 1, 1]>(x, filters)
        b = BatchNormalization(a, ones, ones, ones, ones)
        c = Relu(b)
        d = Resize<mode = "linear">(c, "", scales)
        e = GlobalAveragePool(d)
        y = Flatten(e)
        places = NonZero(y) }"""
    model = parse(text, filters=ramp(8, 8, 3, 3), ones=np.ones(8, np.float32))
    return model, {"x": ramp(1, 8, 24, 24)}


def sequences_of_numbers():
    text = """g (float[1, n, 8] x) => (top, places, spectrum) <int64[1] two = {2}> {
        a = com.microsoft.FusedMatMul<alpha = 0.5>(x, square)
        b = Attention<q_num_heads = 2, kv_num_heads = 2>(a, x, x)
        steps, last = GRU<hidden_size = 8>(b, gates, gates)
        c = Softmax(last)
        top, places = TopK(c, two)
        signal = Transpose<perm = [1, 2, 0]>(x)
        spectrum = DFT(signal) }"""
    return parse(text, square=ramp(8, 8), gates=ramp(1, 24, 8)), {"x": ramp(1, 5, 8)}


def classical():
    text = """g (float[n, 2] x) => (label, table, product, noise) <int8[2, 2] w = {1, 2, 3, -4}> {
        label, scores = ai.onnx.ml.TreeEnsembleClassifier<
            classlabels_strings = ["no", "yes"], nodes_treeids = [0, 0, 0],
            nodes_nodeids = [0, 1, 2], nodes_featureids = [1, 0, 0], nodes_values = [0.0, 0.0, 0.0],
            nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_truenodeids = [1, 0, 0],
            nodes_falsenodeids = [2, 0, 0], class_treeids = [0, 0], class_nodeids = [1, 2],
            class_ids = [0, 1], class_weights = [1.0, 1.0]>(x)
        table = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "yes"]>(scores)
        bytes, scale, zero = DynamicQuantizeLinear(x)
        product = MatMulInteger(bytes, w, zero)
        noise = RandomUniformLike(x) }"""
    return parse(text), {"x": ramp(3, 2)}


def control():
    text = """g (string[n] x, seq(string[m]) earlier, int64 count) => (all, words, lengths) {
        all, lengths = Loop(count, "", earlier) <body = b (int64 i, bool go, before)
                                                       => (bool go_on, after, length) {
            go_on = Identity(go)
            is_later = Cast<to = 9>(i)
            item = If(is_later) <then_branch = t () => (four) { four = local.Fourfold(x) },
                                 else_branch = e () => (number) { number = Cast<to = 8>(i) }>
            after = SequenceInsert(before, item)
            length = SequenceLength(after) }>
        words, counts = StringSplit(x) }
        <domain: "local", opset_import: ["": 23, "local": 1]>
        Fourfold (a) => (c) { b = local.Twofold(a)  c = local.Twofold(b) }
        <domain: "local", opset_import: ["": 23]>
        Twofold (a) => (b) { b = StringConcat(a, a) }"""
    words = np.array(["one two", "three"], object)
    return parse(text), {"x": words, "earlier": [words], "count": np.int64(3)}


SMALL_MODELS = (vision, sequences_of_numbers, classical, control)


def lasting():
    """For the soak: float[rows, 64] to its sum, through all that a run may keep or recycle."""
    text = """g (float[rows, 64] x) => (float total, seq(float[1, 64]) pieces, string[rows] labels)
                <int64 twice = {2}, int64[1] across = {1}> {
        a = MatMul(x, same)
        b = Loop(twice, "", a) <body = b (int64 i, bool go, before) => (bool go_on, after) {
            go_on = Identity(go)  after = Neg(before) }>
        total = ReduceSum<keepdims = 0>(b)
        sums = ReduceSum<keepdims = 0>(b, across)
        places = NonZero(sums)
        flat = Squeeze(places, first)
        labels = Cast<to = 8>(flat)
        pieces = SplitToSequence(b) }"""
    return parse(text, same=np.eye(64, dtype=np.float32), first=np.int64([0]))
