"""The options memory_limit, load_timeout_ms and run_timeout_ms."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import ferrule

FILLED = "g (int64[1] n) => (float[N] y) { zeros = ConstantOfShape(n)  y = Cos(zeros) }"
COUNTED = """g (float[1] x, int64 n) => (float[1] y) {
    y = Loop(n, "", x) <body = body (int64 i, bool on, float[1] a) => (bool still, float[1] b)
                        { still = Identity(on)  b = Neg(a) }> }"""
# Operators that would each take hours on a side of 2000 or more, and so end only if they are cut.
SQUARES = """g (int64[4] image, int64[4] filter) => (float y) {{
    a = ConstantOfShape(image)  w = ConstantOfShape(filter)
    b = {}  y = ReduceMax<keepdims = 0>(b) }}"""


def limited(threads=1, mode=ferrule.ExecutionMode.ORT_SEQUENTIAL, **limits):
    options = ferrule.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = threads
    options.execution_mode = mode
    for name, value in limits.items():
        options.add_session_config_entry(f"ferrule.{name}", str(value))
    return options


@pytest.mark.parametrize("mode", ferrule.ExecutionMode)
def test_a_run_over_the_memory_limit_fails_and_the_next_works(load, mode):
    session = load(FILLED, limited(2, mode, memory_limit="16M"))
    for _ in range(3):
        with pytest.raises(ferrule.Fail, match=r"out of memory.*; memory_limit is 16777216 bytes"):
            session.run(None, {"n": [5_000_000]})
        assert session.run(None, {"n": [1_000_000]})[0].sum() == 1_000_000


@pytest.mark.parametrize("is_sequence", [False, True])
def test_outputs_stop_counting_and_outlive_the_session(load, is_sequence):
    wrapped = """g (int64[1] n) => (seq(float[N]) s)
                 { z = ConstantOfShape(n)  y = Cos(z)  s = SequenceConstruct(y) }"""
    session = load(wrapped if is_sequence else FILLED, limited(memory_limit="2M"))
    outputs = [session.run(None, {"n": [100_000]})[0] for _ in range(30)]
    del session
    assert np.sum(outputs, dtype=float) == 3_000_000


def test_weights_count_towards_the_memory_limit(parse_model):
    model = parse_model("g (float[1, 1024] x) => (float[1, 1024] y) { y = MatMul(x, w) }")
    weights = np.random.default_rng(0).random((1024, 1024), np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    with pytest.raises(ferrule.Fail, match="memory_limit is 3145728 bytes"):
        ferrule.InferenceSession(model.SerializeToString(), limited(memory_limit="3072K"))
    session = ferrule.InferenceSession(model.SerializeToString(), limited(memory_limit="5M"))
    y = session.run(None, {"x": np.ones((1, 1024), np.float32)})[0]
    np.testing.assert_allclose(y[0], weights.sum(0), rtol=1e-5)


def test_another_failure_does_not_blame_the_memory_limit(load):
    session = load(FILLED, limited(memory_limit="1M"))
    with pytest.raises(ferrule.Fail, match="memory_limit"):
        session.run(None, {"n": [1_000_000]})
    with pytest.raises(Exception, match="negative") as failure:
        session.run(None, {"n": [-1]})
    assert "memory_limit" not in str(failure.value)


@pytest.mark.parametrize("mode", ferrule.ExecutionMode)
def test_the_timeout_ends_a_loop_and_starts_afresh_for_each_run(load, mode):
    session = load(COUNTED, limited(2, mode, run_timeout_ms=300))
    with pytest.raises(ferrule.Fail, match="out of time: run_timeout_ms is 300"):
        session.run(None, {"x": [1], "n": np.array(2**62)})
    assert session.run(None, {"x": [1], "n": np.array(3)})[0].tolist() == [-1]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("node", ["Conv(a, w)", "LpPool<kernel_shape = [1000, 1000], p = 3>(a)"])
def test_the_timeout_ends_one_long_operator(load, node, threads):
    session = load(SQUARES.format(node), limited(threads, run_timeout_ms=100))
    with pytest.raises(ferrule.Fail, match="out of time: run_timeout_ms is 100"):
        session.run(None, {"image": [1, 1, 2000, 2000], "filter": [1, 1, 1000, 1000]})


@pytest.mark.parametrize(
    "nodes",
    [
        "b = RoiAlign<sampling_ratio = 16000>(a, box, zero)",
        """t = ConstantOfShape<value = int64[1] {1}>(length)
           b = TfIdfVectorizer<mode = "TF", min_gram_length = 2, max_gram_length = 2,
               max_skip_count = 1000000, ngram_counts = [0, 0], ngram_indexes = [0],
               pool_int64s = [1, 1]>(t)""",
    ],
    ids=["RoiAlign", "TfIdfVectorizer"],
)
def test_the_timeout_ends_one_long_item_of_work(load, nodes):
    """Their attributes, and not their sizes, make one region or row take many minutes."""
    graph = f"""g (int64[4] image, int64[1] length) => (float y)
        <float[1, 4] box = {{0, 0, 1, 1}}, int64[1] zero = {{0}}> {{
        a = ConstantOfShape(image)  {nodes}  y = ReduceMax<keepdims = 0>(b) }}"""
    session = load(graph, limited(run_timeout_ms=100))
    with pytest.raises(ferrule.Fail, match="out of time: run_timeout_ms is 100"):
        session.run(None, {"image": [1, 128, 2, 2], "length": [1_000_000]})


def test_limits_that_are_not_met_change_no_result(load):
    graph = "g (float[N, N] x) => (float[N, N] y) { p = MatMul(x, x)  y = Softmax(p) }"
    feed = {"x": np.random.default_rng(0).normal(size=(700, 700)).astype(np.float32) / 30}
    ample = limited(memory_limit="1G", load_timeout_ms=2**31 - 1, run_timeout_ms=2**31 - 1)
    assert np.array_equal(load(graph, ample).run(None, feed), load(graph).run(None, feed))


def test_the_timeout_ends_a_load(parse_model):
    model = parse_model("g (float[1] v0) => (float[1] v50000) {}")
    model.graph.node.extend(helper.make_node("Sin", [f"v{i}"], [f"v{i + 1}"]) for i in range(50000))
    with pytest.raises(ferrule.Fail, match=r"out of time: load_timeout_ms is 1$"):
        ferrule.InferenceSession(model.SerializeToString(), limited(load_timeout_ms=1))


@pytest.mark.parametrize("value", ["", "-1", "1T", "1MB", "M", "1.5G", "99999999999999999999"])
def test_a_malformed_limit_is_refused(load, value):
    for name in "memory_limit", "load_timeout_ms", "run_timeout_ms":
        with pytest.raises(ferrule.InvalidArgument, match=f"option {name} takes a number of"):
            load(FILLED, limited(**{name: value}))


def test_the_command_takes_the_limits(run_ferrule, saved, tmp_path):
    np.save(tmp_path / "n.npy", np.array([2**40]))
    result = run_ferrule("run", saved(FILLED), "n=n.npy", "--memory-limit", "1M", status=1)
    assert "memory_limit is 1048576 bytes" in result.stderr
    np.save(tmp_path / "n.npy", np.array(2**62))
    np.save(tmp_path / "x.npy", np.ones(1, np.float32))
    result = run_ferrule(
        "run", saved(COUNTED), "n=n.npy", "x=x.npy", "--run-timeout-ms", "20", status=1
    )
    assert "run_timeout_ms is 20" in result.stderr
