"""A library of custom operators does the same in Ferrule as in ONNX Runtime."""

import ctypes
import functools
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from custom_libraries import SOURCES, parse, plain_library
from ort_packages import go_module, real_library, run, sanitizer_flags, stand_in

import ferrule

library_for = functools.cache(plain_library)

X = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
FLOATS = "(float[N, 3] x) => (float[N, 3] y)"


def options_for(runtime, **fields):
    options = runtime.SessionOptions()
    options.log_severity_level = 4
    for name, value in fields.items():
        setattr(options, name, value)
    options.register_custom_ops_library(library_for(runtime.__name__))
    return options


def load(runtime, model, **fields):
    model = parse(model) if isinstance(model, str) else model
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return runtime.InferenceSession(source, options_for(runtime, **fields))


def assert_equal(outputs, expected):
    for output, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(output, wanted, strict=True)


# Each is a graph, its feeds and its outputs.
CASES = {
    "the first version": (f"g {FLOATS} {{ y = test.Double(x) }}", {"x": X}, [2 * X]),
    "no elements": (f"g {FLOATS} {{ y = test.Double(x) }}", {"x": X[:0]}, [X[:0]]),
    "optional inputs and outputs": (
        """g (float[N, 3] x) => (float[N, 3] a, float[N, 3] b, int64 n, float[N, 3] c) {
            a = test.Add3(x)
            b, n = test.Add3(x, , x)
            c, "" = test.Add3(x, x, b)
        }""",
        {"x": X},
        [X, 2 * X, np.int64(2), 4 * X],
    ),
    "variadic inputs": (f"g {FLOATS} {{ y = test.Sum(x, x, x, x, x) }}", {"x": X}, [5 * X]),
    "strings": (
        """g (string[N] x) => (string[M] y) <string[1] mark = {"!"}> {
            words = test.Words(x)
            marked = StringConcat(words, mark)
            y = test.Words(marked)
        }""",
        {"x": np.array(["to bé", "", "or"], object)},
        [np.array(["to!", "bé!", "!", "or!"], object)],
    ),
    "an output like the input": (
        """g (float[N, 3] x) => (float[N, 3] y) {
            narrow = Cast<to = 10>(x)
            wide = Cast<to = 11>(x)
            a = test.Copy(narrow)
            b = test.BlindCopy(wide)
            c = CastLike(a, x)
            d = CastLike(b, x)
            y = Add(c, d)
        }""",
        {"x": X},
        [2 * X],
    ),
    "packed elements": (
        """g (float[N, 3] x) => (float[N, 3] y) <float one = {1}> {
            nibbles = QuantizeLinear<output_dtype = 22>(x, one)
            copied = test.BlindCopy(nibbles)
            y = DequantizeLinear(copied, one)
        }""",
        {"x": X[:1]},
        [X[:1]],
    ),
    "types that only the file gives": (
        """g (float[N, 3] x, int64 k) => (float[N, 3] y, int64 m) <int64 copied> {
            y, copied = test.CopyEach(x, k)
            m = Neg(copied)
        }""",
        {"x": X, "k": np.array(7)},
        [X, np.int64(-7)],
    ),
    "a type that the rule gives": (
        """g (float[N, 3] x) => (int64 y) {
            unknown = test.Double(x)
            a = test.Rank(x)
            b = test.Rank(unknown)
            y = Add(a, b)
        }""",
        {"x": X},
        [np.int64(4)],
    ),
    "kernels by type": (
        """g (float[N, 3] x, int64 k) => (float[N, 3] y, int64 m) {
            y = test.ByType(x)
            m = test.ByType(k)
        }""",
        {"x": X, "k": np.array(7)},
        [2 * X, np.int64(21)],
    ),
    "kernels by a type that only a run knows": (
        """g (int64[1] k) => (int64[2] y) {
            unknown = test.BlindCopy(k)
            joined = Concat<axis = 0>(unknown, unknown)
            tripled = test.ByType(joined)
            copied = test.BlindCopy(tripled)
            y = Abs(copied)
        }""",
        {"k": np.array([7])},
        [np.array([21, 21])],
    ),
    "subgraphs": (
        """g (float[N, 3] x, bool c) => (float[N, 3] y) <int64 trips = {3}> {
            y = Loop<body = body (int64 i, bool go, float[N, 3] a) => (bool on, float[N, 3] b) {
                on = Identity(go)
                b = If<
                    then_branch = yes () => (float[N, 3] sum) { sum = test.Sum(a, x) },
                    else_branch = no () => (float[N, 3] twice) { twice = test.Double(a) }
                >(c)
            }>(trips, , x)
        }""",
        {"x": X, "c": np.array(True)},
        [4 * X],
    ),
    "functions": (
        f"""g {FLOATS} <float[N, 3] once> {{
            once = local.Squares<parts = 2>(x)
            y = local.Squares<parts = 0>(once)
        }}
        <domain: "local", opset_import: ["": 21, "test": 1]>
        Squares <parts> (a) => (b) {{ b = test.Square<batches: int = @parts>(a) }}""",
        {"x": X},
        [X**4],
    ),
    "branches": (
        f"""g {FLOATS} {{
            a = Neg(x)
            b = Abs(x)
            c = test.Copy(a)
            d = test.Double(b)
            e = Mul(a, b)
            y = Sum(c, d, e)
        }}""",
        {"x": X},
        [X - X * X],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_results(name):
    graph, feeds, expected = CASES[name]
    if name != "packed elements":  # which ONNX Runtime allows no custom operator
        assert_equal(load(onnxruntime, graph).run(None, feeds), expected)
    for fields in (
        {},
        {"graph_optimization_level": ferrule.GraphOptimizationLevel.ORT_DISABLE_ALL},
        {"execution_mode": ferrule.ExecutionMode.ORT_PARALLEL, "inter_op_num_threads": 2},
    ):
        session = load(ferrule, graph, **fields)
        for _ in range(2):
            assert_equal(session.run(None, feeds), expected)


@pytest.mark.parametrize("suffix", [".onnx", ".ort"])
@pytest.mark.parametrize("name", [name for name in CASES if name != "packed elements"])
def test_saved_models(name, suffix, tmp_path):
    graph, feeds, expected = CASES[name]
    for writer in ferrule, onnxruntime:
        path = tmp_path / f"{writer.__name__}{suffix}"
        session = load(writer, graph, optimized_model_filepath=str(path))
        assert_equal(session.run(None, feeds), expected)
        assert_equal(load(ferrule, path).run(None, feeds), expected)
    # In its own format ONNX Runtime wants the type of every value, and here only a run finds one.
    if (name, suffix) != ("a type that the rule gives", ".ort"):
        assert_equal(load(onnxruntime, tmp_path / f"ferrule{suffix}").run(None, feeds), expected)


@pytest.mark.parametrize("opset", [1, 2, 3, 9])
def test_kernels_by_opset(opset):
    model = parse(f"g {FLOATS} {{ y = test.ByOpset(x) }}", opset)
    assert_equal(load(ferrule, model).run(None, {"x": X}), [X * (2 if opset < 3 else 3)])
    assert_equal(load(onnxruntime, model).run(None, {"x": X}), [X * 2])  # always the first


def test_nodes_are_not_folded_or_merged():
    session = load(
        ferrule,
        """g () => (int64 a, int64 b) <float c = {1}> {
            a = test.Count(c)
            b = test.Count(c)
        }""",
    )
    kernel_count = ctypes.CDLL(library_for("ferrule")).count_live_kernels
    for run_count in 1, 2, 3:
        assert session.run(None, {}) == [run_count, run_count]
    gc.collect()
    before = kernel_count()
    del session
    gc.collect()
    assert kernel_count() == before - 2


def test_a_rule_gives_the_optimizer_shapes():
    graph = """g (float[N, 3] x) => (float[] y, float[] z) {
        copied = test.Copy(x)
        y = Transpose(copied)
        z = test.BlindCopy(x)
    }"""
    model = parse(graph)
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    for runtime in onnxruntime, ferrule:
        assert [port.shape for port in load(runtime, model).get_outputs()] == [[3, "N"], []]


@pytest.mark.parametrize("batches", [0, 1, 7, 5000])
def test_threads_share_a_loop_and_a_session(batches):
    graph = f"g {FLOATS} {{ y = test.Square<batches = {batches}>(x) }}"
    session = load(ferrule, graph, intra_op_num_threads=3)
    feeds = [np.arange(3000, dtype=np.float32).reshape(-1, 3) + i for i in range(8)]
    with ThreadPoolExecutor(4) as pool:
        outputs = pool.map(lambda x: session.run(None, {"x": x})[0], feeds)
    assert_equal(outputs, [x * x for x in feeds])
    with pytest.raises(ferrule.RuntimeException, match="a negative number"):
        session.run(None, {"x": -feeds[0]})


def test_the_entries_for_kernels(capfd):
    model = parse("""g (float[N, 3] x) => (string[M] y) <int64[2] c = {5, 6}> {
        [prober] y = test.Probe<
            f = 1.5, i = -2, s = "text", fs = [0.5, 2.0], is = [3, 4, 5], ss = ["a", "", "bc"],
            t = int64[2] {7, 8}
        >(x, x, c)
    }""")
    model.graph.node[0].attribute[2].s = b"te\0xt"
    lines = []
    for runtime in onnxruntime, ferrule:
        options = options_for(runtime, log_severity_level=3)
        options.add_session_config_entry("test.key", "its value")
        capfd.readouterr()
        session = runtime.InferenceSession(model.SerializeToString(), options)
        lines.append(list(session.run(None, {"x": X})[0]))
    assert len(lines[0]) > 150
    assert lines[1] == lines[0]
    (logged,) = capfd.readouterr().err.splitlines()
    assert logged.endswith("node 'prober' (Probe): worth saying")


# ---- Failures ----


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ("y = test.Double(k)", "input 0 has type int64, but the operator takes float"),
        ("y = test.Double(x, x)", "has 2 inputs, but the operator has 1"),
        ("y, z = test.Double(x)", "has 2 outputs, but the operator has 1"),
        ('y = test.Add3("", x)', "the required input 0 is missing"),
        ('"", y = test.Add3(x)', "the required output 0 is missing"),
        ("y = test.Sum(x)", "the required input 1 is missing"),
        ("y = test.Sum(x, k)", "input 1 has type int64, but the operator takes float"),
        ("y = test.ByType(b)", "input 0 has type bool"),
    ],
)
def test_a_node_that_does_not_fit(node, reason):
    graph = f"g (float[2] x, int64 k, bool b) => (float[2] y) {{ [misfit] {node} }}"
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        load(onnxruntime, graph)
    with pytest.raises(ferrule.InvalidGraph, match=rf"node 'misfit' \(\w+\): {reason}"):
        load(ferrule, graph)


def test_a_type_that_does_not_fit_a_run():
    session = load(
        ferrule,
        """g (int64[1] k) => (float[2] y) {
            unknown = test.BlindCopy(k)
            joined = Concat<axis = 0>(unknown, unknown)
            y = test.Double(joined)
        }""",
    )
    with pytest.raises(ferrule.InvalidArgument, match=r"\(Double\): input 0 has type int64"):
        session.run(None, {"k": np.array([7])})


def test_an_output_needs_a_type():
    graph = f"g {FLOATS} {{ y, other = test.CopyEach(x, x) }}"
    with pytest.raises(ferrule.RuntimeException, match="nothing gives the type of output 1"):
        load(ferrule, graph).run(None, {"x": X})


def test_a_graph_is_no_attribute_for_a_custom_operator():
    graph = f"g {FLOATS} {{ y = test.Double<body = b () => (float[N, 3] z) {{ z = Neg(x) }}>(x) }}"
    with pytest.raises(ferrule.NotImplemented, match="attribute 'body' is a graph"):
        load(ferrule, graph)


@pytest.mark.parametrize(
    ("stage", "code", "error"),
    [
        (0, 0, ferrule.Fail),
        (1, 0, ferrule.RuntimeException),
        (1, 2, ferrule.InvalidArgument),
        (2, 0, ferrule.RuntimeException),
        (2, 2, ferrule.InvalidArgument),
        (2, 5, ferrule.Fail),
    ],
)
def test_a_kernel_that_fails(stage, code, error):
    """The stages are inference, creation and the run. It throws if the code is 0."""
    graph = f"g {FLOATS} {{ [grump] y = test.Refuse<stage = {stage}, code = {code}>(x) }}"
    attempt = functools.partial(load, ferrule, graph)
    if stage == 2:
        attempt = functools.partial(attempt().run, None, {"x": X})
    for _ in range(2):
        with pytest.raises(error, match=r"node 'grump' \(Refuse\): refused$"):
            attempt()


def test_a_rule_that_gives_up_does_not_reject_its_node():
    for runtime in onnxruntime, ferrule:
        session = load(runtime, f"g {FLOATS} {{ y = test.Refuse<stage = 0, code = 2>(x) }}")
        assert session.get_outputs()[0].shape == ["N", 3]


def test_an_output_that_is_not_made():
    session = load(ferrule, f"g {FLOATS} {{ y = test.Refuse<stage = 9, code = 0>(x) }}")
    with pytest.raises(ferrule.RuntimeException, match="it did not make output 0"):
        session.run(None, {"x": X})


# ---- Registration ----


def test_bad_libraries(tmp_path):
    options = ferrule.SessionOptions()
    with pytest.raises(ferrule.Fail, match=r"absent\.so"):
        options.register_custom_ops_library(tmp_path / "absent.so")
    with pytest.raises(ferrule.Fail, match="has no function RegisterCustomOps"):
        options.register_custom_ops_library("libm.so.6")
    with pytest.raises(TypeError):
        options.register_custom_ops_library(None)
    options.add_session_config_entry("test.refuse", "1")
    with pytest.raises(ferrule.InvalidArgument, match="refused"):
        options.register_custom_ops_library(library_for("ferrule"))


def test_operators_belong_to_their_options():
    model = parse(f"g {FLOATS} {{ y = test.Double(x) }}").SerializeToString()
    options = options_for(ferrule)
    options.register_custom_ops_library(library_for("ferrule"))
    session = pickle.loads(pickle.dumps(ferrule.InferenceSession(model, options)))
    assert_equal(session.run(None, {"x": X}), [2 * X])
    with pytest.raises(ferrule.Fail, match=r"unsupported operator: test\.Double"):
        ferrule.InferenceSession(model)


def test_the_ways_to_register_in_c(build_dir, tmp_path):
    graph = "g (float[2] x) => (float[2] y) { a = test.Copy(x) b = test.Double(a) c = Neg(b)"
    onnx.save(parse(graph + " y = test.ByType(c) }"), tmp_path / "model.onnx")
    options = "-Wall", "-Werror", "-rdynamic", *sanitizer_flags(build_dir), "-isystem", go_module()
    run("cc", *options, SOURCES / "client.c", "-o", tmp_path / "client", "-ldl")

    def lines_from(library, **variables):
        command = tmp_path / "client", library, library_for("ferrule"), "model.onnx"
        return run(*command, cwd=tmp_path, **variables).stdout.splitlines()

    lines = lines_from(stand_in(build_dir))
    assert lines == lines_from(real_library(), ASAN_OPTIONS="detect_leaks=0")
    assert sum(line.endswith("gives -4 -8") for line in lines) == 3
    assert lines[-1] == "live kernels: 0"
