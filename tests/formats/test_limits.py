"""Small files that ask for much: each is refused by name, or loads with the work left to its runs.

A load that did the work would take hours or exhaust the cap on loading, so nothing here is timed.
"""

import os
import struct
import threading

import numpy as np
import pytest
from building import X, branch, call, function, load, model, node, port, run, sparse, tensor
from onnx import AttributeProto, TensorProto, helper

import ferrule

LOADING_CAP = r"a model of this size may take 5\d{8} bytes to load, unless memory_limit allows more"
HUGE = 2**20


def ints(name, *values):
    return tensor(name, values, np.int64)


def ones(shape, name):
    return node("ConstantOfShape", shape, name, value=tensor("", [1]))


@pytest.fixture
def steps_of(program_steps):
    return lambda source: program_steps(source.SerializeToString())


@pytest.mark.parametrize(
    ("op", "constants"),
    [
        ("ConstantOfShape", [ints("shape", HUGE, HUGE)]),
        ("Expand", [tensor("one", [1]), ints("shape", HUGE, HUGE)]),
        ("Tile", [tensor("one", [[1]]), ints("repeats", HUGE, HUGE)]),
        ("Range", [tensor("start", 0), tensor("end", HUGE * HUGE), tensor("step", 1)]),
        ("Pad", [tensor("one", [[1]]), ints("pads", 0, 0, HUGE, HUGE)]),
        ("OneHot", [ints("index", 0), tensor("depth", HUGE * HUGE), tensor("values", [0, 1])]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_huge_result_is_not_folded(steps_of, op, constants):
    inputs = " ".join(constant.name for constant in constants)
    assert steps_of(model([node(op, inputs, "y")], "", "y", constants)) == {op: 1}


def test_growth_by_small_steps_ends(steps_of):
    nodes = [node("Concat", f"v{i} v{i}", f"v{i + 1}", axis=0) for i in range(40)]
    left = steps_of(model(nodes, "", "v40", [tensor("v0", [1])]))["Concat"]
    assert 40 - left == 24  # which makes 64 MB, and with the steps before it 128 MB


def test_shape_arithmetic_is_still_folded_when_the_allowance_is_spent(steps_of):
    nodes = [node("Concat", f"v{i} v{i}", f"v{i + 1}", axis=0) for i in range(30)]
    nodes += [node("Sqrt", "four", "two"), node("Mul", "x two", "y")]
    source = model(nodes, "x", "v30 y", [tensor("v0", [1]), tensor("four", 4)])
    assert set(steps_of(source)) == {"Concat", "Mul"}


def test_many_results_count_together_and_the_rest_are_computed_in_the_run(steps_of):
    nodes = [ones(f"shape{i}", f"v{i}") for i in range(40)]
    nodes += [node("ReduceSum", f"v{i}", f"sum{i}") for i in range(40)]
    nodes.append(node("Concat", " ".join(f"sum{i}" for i in range(40)), "y", axis=0))
    source = model(nodes, "", "y", [ints(f"shape{i}", HUGE - i) for i in range(40)])
    assert steps_of(source)["ConstantOfShape"] == 40 - 128 // 4
    assert run(source) == [[HUGE - i for i in range(40)]]


FAR_PAIRS = {
    "mode": "TF",
    "min_gram_length": 2,
    "max_gram_length": 2,
    "max_skip_count": 50_000,
    "ngram_counts": [0, 0],
    "ngram_indexes": [0],
    "pool_int64s": [1, 1],
}


@pytest.mark.parametrize(
    "costly",
    [
        node("Conv", "image filter", "y"),
        node("ConvTranspose", "filter filter", "y"),
        node("LpPool", "image", "y", kernel_shape=[500, 500], p=3),
        node("NonMaxSuppression", "boxes scores count", "y"),
        node("MaxPool", "long", "y", kernel_shape=[1, 250_000]),
        node("LRN", "deep", "y", size=100_000),
        node("RoiAlign", "image box zero", "y", sampling_ratio=16_000),
        node("MaxRoiPool", "image regions", "y", pooled_shape=[1, 1]),
        node("TfIdfVectorizer", "tokens", "y", **FAR_PAIRS),
    ],
    ids=lambda costly: costly.op_type,
)
def test_costly_arithmetic_is_not_folded(steps_of, costly):
    shapes = {
        "image": (1, 1, 1000, 1000),
        "filter": (1, 1, 500, 500),
        "boxes": (1, 250_000, 4),
        "scores": (1, 1, 250_000),
        "long": (1, 1, 1, 500_000),
        "deep": (1, 100_000, 1, 1),
        "box": (1, 4),
    }
    constants = [ints(f"{name}_shape", *shape) for name, shape in shapes.items()]
    nodes = [*(ones(f"{name}_shape", name) for name in shapes), costly]
    constants += [ints("count", HUGE), ints("zero", 0), ints("tokens", *[1] * 50_000)]
    constants.append(tensor("regions", [[0, 0, 0, 999, 999]] * 5000))
    steps = steps_of(model(nodes, "", "y", constants))
    assert any(costly.op_type.removesuffix("Transpose") in name for name in steps)


def test_moderate_arithmetic_is_folded(steps_of):
    nodes = [ones("shape", "a"), node("MatMul", "a a", "y")]
    source = model(nodes, "", "y", [ints("shape", 512, 512)])
    assert not steps_of(source)
    assert np.array_equal(load(source).run(None, {})[0], np.full((512, 512), 512))


def test_strings_are_not_folded(steps_of):
    nodes = [node("StringConcat", f"v{i} v{i}", f"v{i + 1}") for i in range(60)]
    assert steps_of(model(nodes, "", "v60", [tensor("v0", ["a"], object)])) == {"StringConcat": 60}


def test_a_loop_is_not_folded(parse_model, steps_of):
    endless = """g () => (float y) <bool go = {1}, float start = {1}> {
        y = Loop("", go, start) <body = b (int64 i, bool on, float a) => (bool still, float b)
                                { still = Identity(on)  b = Neg(a) }> }"""
    assert steps_of(parse_model(endless))["Loop"] == 1


def test_shared_weights_are_scaled_only_within_the_allowance(steps_of):
    nodes = [ones("shape", "w")]
    for i in range(200):
        nodes += [node("Conv", f"v{i} w", f"c{i}"), node("Mul", f"c{i} half", f"v{i + 1}")]
    constants = [ints("shape", 1024, 1024, 1, 1), tensor("half", 0.5)]
    source = model(nodes, [port("v0", shape=[1, 1024, 1, 1])], "v200", constants)
    assert steps_of(source)["Mul"] == 200 - (128 // 4 - 1)


def test_sizes_whose_expressions_would_double_at_every_node():
    nodes = [node("Shape", "x", "v0")]
    for i in range(200):
        nodes += [node("Add", f"v{i} one", f"w{i}"), node("Mul", f"v{i} w{i}", f"v{i + 1}")]
    source = model(nodes, [port("x", shape=["n"])], "v2 v200", [ints("one", 1)])
    assert run(source, x=X[:0]) == [[0], [0]]
    assert run(source)[0] == [12 * 13]


def test_a_sparse_tensor_is_held_to_the_cap_on_loading():
    source = model([], "", "y", sparse_initializer=[sparse("y", [5], [1], [2**28])])
    with pytest.raises(ferrule.Fail, match=f"initializer 'y': out of memory.*{LOADING_CAP}"):
        load(source)


def test_sparse_tensors_count_together():
    tensors = [sparse("a", [5], [1], [2**20]), sparse("y", [5], [1], [2**29 - 2**19])]
    with pytest.raises(ferrule.Fail, match="sparse tensors take over 2 GB"):
        load(model([], "", "y", sparse_initializer=tensors))


@pytest.mark.full
def test_memory_limit_takes_the_place_of_the_cap_on_loading():
    options = ferrule.SessionOptions()
    options.add_session_config_entry("ferrule.memory_limit", "1G")
    source = model(
        [node("Gather", "table at", "y")],
        [port("at", TensorProto.INT64, [2])],
        sparse_initializer=[sparse("table", [5], [1], [150_000_000])],
    )
    assert load(source, options).run(None, {"at": [1, -1]})[0].tolist() == [5, 0]


def test_packing_is_held_to_the_cap_on_loading():
    """Each group's one column is padded to a whole panel."""
    groups = 2**25
    source = model(
        [node("Conv", "x w", "y", group=groups)],
        [port("x", shape=[1, 2 * groups, 1])],
        sparse_initializer=[sparse("w", [5], [1], [groups, 2, 1])],
    )
    with pytest.raises(ferrule.Fail, match=LOADING_CAP):
        load(source)


def test_a_data_file_counts_once_however_it_is_named(tmp_path):
    (tmp_path / "w").write_bytes(bytes(100_000))
    weights = [TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT) for i in range(50)]
    for i, weight in enumerate(weights):
        weight.data_location = TensorProto.EXTERNAL
        weight.external_data.add(key="location", value=f".{'/' * (i + 1)}w")
    source = model([], "", "y", weights, sparse_initializer=[sparse("y", [5], [1], [2**28])])
    (tmp_path / "m.onnx").write_bytes(source.SerializeToString())
    allowed_bytes = 2**29 + 256 * (source.ByteSize() + 100_000)
    with pytest.raises(ferrule.Fail, match=f"may take {allowed_bytes} bytes"):
        load(tmp_path / "m.onnx")


def doubling_ort_file(depth):
    """Each graph lists one node twice, whose attribute is the next graph."""
    data = bytearray(b"\0\0\0\0ORTM")

    def add(references, content):
        data.extend(bytes(-len(data) % 4))
        for at in references:
            struct.pack_into("<I", data, at, len(data) - at)
        data.extend(content)
        return len(data) - len(content)

    def table(references, *fields):
        """Returns the place of each field, which is a word."""
        places = [4 + 4 * fields.index(i) if i in fields else 0 for i in range(12)]
        vtable = add([], struct.pack("<14H", 28, 4 + 4 * len(fields), *places))
        start = add(references, struct.pack("<i", len(data) - vtable) + bytes(4 * len(fields)))
        return [start + 4 + 4 * i for i in range(len(fields))]

    def vector(reference, count):
        start = add([reference], struct.pack("<I", count) + bytes(4 * count))
        return [start + 4 + 4 * i for i in range(count)]

    graph = table(table([0], 1), 7)  # the session's model, and the model's graph
    for _ in range(depth):
        (nodes,) = table(graph, 2)
        op_type, outputs, attributes = table(vector(nodes, 2), 5, 9, 10)
        add([op_type], struct.pack("<I", 2) + b"If\0")
        vector(vector(outputs, 1)[0], 0)
        kind, *graph = table(vector(attributes, 1), 2, 7)
        struct.pack_into("<i", data, kind, AttributeProto.GRAPH)
    table(graph)
    return bytes(data)


def test_tables_that_an_ort_file_shares_do_not_unfold_without_end():
    with pytest.raises(ferrule.InvalidGraph, match="1 unsupported operator: If"):
        load(doubling_ort_file(3))  # read to its end, though it gives no opset
    with pytest.raises(ferrule.Fail, match="shared tables unfold to more than 4 MB plus 64 times"):
        load(doubling_ort_file(60))


def test_too_many_attributes():
    with pytest.raises(ferrule.InvalidGraph, match="256 attributes at most"):
        load(model([node("Neg", "x", "y", **{f"a{i}": i for i in range(257)})]))


def test_a_result_above_the_highest_rank():
    with pytest.raises(Exception, match=r"13.*limit.* 12"):
        load(model([node("Unsqueeze", "x axes", "y")], "x", "y", [ints("axes", *range(12))]))


def nested(depth):
    """Functions that each wrap three Ifs around a call of the next: four levels apiece."""
    functions = [function("F0", "a flag", "v0", [node("Neg", "a", "v0")])]
    for i in range(1, depth // 4 + 1):
        inner = call(f"F{i - 1}", "a flag", "v0")
        for level in range(3):
            inner = node(
                "If",
                "flag",
                f"v{level + 1}",
                then_branch=branch([inner], f"v{level}"),
                else_branch=branch([], "a"),
            )
        functions.append(function(f"F{i}", "a flag", "v3", [inner]))
    inputs = [port("x"), helper.make_tensor_value_info("flag", TensorProto.BOOL, [])]
    return model([call(functions[-1].name, "x flag", "y")], inputs, functions=functions)


def test_the_deepest_nesting_fits_a_small_stack(tmp_path):
    options, results = ferrule.SessionOptions(), []
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    source, feeds = nested(96).SerializeToString(), {"x": X, "flag": np.array(True)}
    thread = threading.Thread(target=lambda: results.extend(load(source, options).run(None, feeds)))
    is_sanitized = "asan" in os.environ.get("LD_PRELOAD", "")  # which makes frames larger
    usual_bytes = threading.stack_size((2048 if is_sanitized else 256) << 10)
    thread.start()
    threading.stack_size(usual_bytes)
    thread.join()
    assert results[0].tolist() == (-X).tolist()
    with pytest.raises(ferrule.InvalidGraph, match="nested more than 100 deep"):
        load(nested(100))
