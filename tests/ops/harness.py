"""Builds one-node models and checks them in every way that the engine can see them."""

import itertools

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import ferrule

LEVELS = [
    ferrule.GraphOptimizationLevel.ORT_DISABLE_ALL,
    ferrule.GraphOptimizationLevel.ORT_ENABLE_ALL,
]


# What a bad node can raise, whether it is caught at load or in a run.
REFUSALS = (ferrule.Fail, ferrule.InvalidArgument, ferrule.InvalidGraph, ferrule.RuntimeException)


def normal(rng, *shape, dtype=np.float32):
    return np.asarray(rng.standard_normal(shape)).astype(dtype)


def session(model, level=LEVELS[-1], threads=1):
    options = ferrule.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads = threads
    return ferrule.InferenceSession(model.SerializeToString(), options)


def onnxruntime_oracle(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def reference_oracle(model, feeds):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feeds)


def describe(name, array, dynamic=False):
    dtype = onnx.TensorProto.STRING
    if array.dtype.kind not in "OU":
        dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(
        name, dtype, [None] * array.ndim if dynamic else list(array.shape)
    )


def make_model(nodes, feeds, outputs, constants=None, opset=21, dynamic=False):
    """A model of `nodes`; `opset` is the default domain's version, or a dict by domain."""
    graph = helper.make_graph(
        nodes,
        "test",
        [describe(name, array, dynamic) for name, array in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in (constants or {}).items()],
    )
    versions = {"": 21, **opset} if isinstance(opset, dict) else {"": opset}
    imports = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=10)


def node_model(op, inputs, attrs=None, *, opset=21, domain="", outputs=1, fed=None, dynamic=False):
    """A one-node model and its feeds. An input of None is omitted. The first `fed` inputs are fed
    (all by default) and the others are initializers."""
    names = ["" if array is None else f"x{i}" for i, array in enumerate(inputs)]
    given = [(name, np.asarray(array)) for name, array in zip(names, inputs, strict=True) if name]
    fed = len(given) if fed is None else fed
    feeds, results = dict(given[:fed]), [f"y{i}" for i in range(outputs)]
    node = helper.make_node(op, names, results, name="tested", domain=domain, **(attrs or {}))
    opsets = {domain: opset} if domain else opset
    return make_model([node], feeds, results, dict(given[fed:]), opsets, dynamic), feeds


def assert_matches(actual, expected, rtol=1e-5, atol=1e-6):
    """Integers, bools and strings match exactly; so do shapes and types."""
    if expected is None or isinstance(expected, list):
        assert type(actual) is type(expected)
        for got, wanted in zip(actual or [], expected or [], strict=True):
            assert_matches(got, wanted, rtol, atol)
        return
    expected = np.asarray(expected)
    assert actual.shape == expected.shape
    if expected.dtype.kind in "OU":
        assert actual.tolist() == expected.tolist()
        return
    assert actual.dtype == expected.dtype
    if "float" in expected.dtype.name:
        np.testing.assert_allclose(
            actual.astype(np.float64), expected.astype(np.float64), rtol=rtol, atol=atol
        )
    else:
        np.testing.assert_array_equal(actual, expected)


def run(op, inputs, attrs=None, **model_options):
    model, feeds = node_model(op, inputs, attrs, **model_options)
    return session(model).run(None, feeds)


def check(op, inputs, attrs=None, *, expected=reference_oracle, rtol=1e-5, atol=1e-6, **options):
    """Compares an operator with `expected`, an oracle or a list of arrays: fed and with constant
    operands, with fixed and free shapes, unoptimised and optimised, and on two threads."""
    model, feeds = node_model(op, inputs, attrs, **options)
    if callable(expected):
        expected = expected(model, feeds)
    expected = list(expected)
    plain = session(model, LEVELS[0]).run(None, feeds)
    assert_matches(plain, expected, rtol, atol)
    assert_matches(session(model, LEVELS[0], threads=2).run(None, feeds), plain, 0, 0)
    for fed, dynamic in itertools.product({len(feeds), 1, 0}, (False, True)):
        model, some = node_model(op, inputs, attrs, fed=fed, dynamic=dynamic, **options)
        assert_matches(session(model).run(None, some), expected, rtol, atol)
