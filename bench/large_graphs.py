"""Models of any size, each of a shape that would show up a step whose cost is not linear.

A writer takes a path and a size, writes the model there, and returns feeds for it.
"""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from bench.feeds import Feeds

Writer = Callable[[Path, int], Feeds]
GRAPHS: dict[str, Writer] = {}

_ROW = (1, 4)
_IMAGE = (1, 4, 3, 3)


def _write(
    path: Path,
    nodes: Iterable[str],
    outputs: Iterable[str],
    constants: Iterable[str] = (),
    shape: tuple[int, ...] = _ROW,
    inputs: Iterable[str] = ("v0",),
    functions: str = "",
    dtype: str = "float",
    as_files: bool = False,
) -> Feeds:
    """The first axis of each input is free, so that shapes are symbolic while loading."""
    import onnx  # Not in the processes that measure, which import this module too.

    sizes = ",".join(["N", *map(str, shape[1:])])
    feeds = dict.fromkeys(inputs, np.full(shape, 0.5, np.float32 if dtype == "float" else dtype))
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 21, "local": 1]>
        g ({",".join(f"{dtype}[{sizes}] {name}" for name in feeds)})
          => ({",".join(f"{dtype}[] {name}" for name in outputs)})
        <{",".join(["float unused = {0}", *constants])}> {{ {" ".join(nodes)} }} {functions}"""
    )
    if as_files:
        for tensor in model.graph.initializer:
            tensor.CopyFrom(
                onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name)
            )
        onnx.external_data_helper.convert_model_to_external_data(
            model, all_tensors_to_one_file=False, size_threshold=0
        )
    onnx.save(model, path)
    return feeds


def _graph(writer: Writer) -> Writer:
    GRAPHS[writer.__name__.strip("_").replace("_", "-")] = writer
    return writer


def _names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{i}" for i in range(count)]


def _numbers(count: int, value: float) -> str:
    return "{" + ",".join([str(value)] * count) + "}"


def _stack(layer: str, count: int) -> tuple[list[str], list[str]]:
    """The nodes and the output of layers from $x to $y. Each layer's number replaces its #."""
    layers = max(count // layer.count(" = "), 1)
    return [
        layer.replace("$x", f"v{i}").replace("$y", f"v{i + 1}").replace("#", str(i))
        for i in range(layers)
    ], [f"v{layers}"]


@_graph
def _chain(path: Path, count: int) -> Feeds:
    return _write(path, *_stack("a# = Sin($x)  b# = Add(a#, v0)  $y = Tanh(b#)", count))


@_graph
def _chain_backwards(path: Path, count: int) -> Feeds:
    nodes, outputs = _stack("$y = Softmax($x)", count)
    return _write(path, reversed(nodes), outputs)


@_graph
def _fan(path: Path, count: int) -> Feeds:
    """All branches are alive at once, until one node joins them."""
    nodes = [f"a{i} = LeakyRelu<alpha = {i}.5>(v0)" for i in range(count)]
    return _write(path, [*nodes, f"y = Concat<axis = 0>({','.join(_names('a', count))})"], ["y"])


@_graph
def _duplicates(path: Path, count: int) -> Feeds:
    nodes = [f"a{i} = Sin(v0)" for i in range(count)]
    return _write(path, [*nodes, f"y = Sum({','.join(_names('a', count))})"], ["y"])


@_graph
def _ports(path: Path, count: int) -> Feeds:
    nodes = [f"y{i} = Sin(v{i})" for i in range(count)]
    return _write(path, nodes, _names("y", count), inputs=_names("v", count))


@_graph
def _initializers(path: Path, count: int) -> Feeds:
    constants = [f"float[4] c{i} = {_numbers(4, i)}" for i in range(count)]
    return _write(path, *_stack("$y = Add($x, c#)", count), constants)


@_graph
def _data_files(path: Path, count: int) -> Feeds:
    """A file of external data for every five nodes."""
    layer = "a# = Add($x, c#)  b# = Sin(a#)  d# = Neg(b#)  e# = Cos(d#)  $y = Softmax(e#)"
    constants = [f"float[4] c{i} = {_numbers(4, i)}" for i in range(count // 5)]
    for stale in path.parent.glob("c[0-9]*"):
        stale.unlink()
    return _write(path, *_stack(layer, count), constants, as_files=True)


@_graph
def _folded_split(path: Path, count: int) -> Feeds:
    split = f"{','.join(_names('c', count))} = Split<num_outputs = {count}>(whole)"
    nodes, outputs = _stack("$y = Add($x, c#)", count)
    return _write(path, [split, *nodes], outputs, [f"float[{count}] whole = {_numbers(count, 1)}"])


@_graph
def _layers(path: Path, count: int) -> Feeds:
    layer = "a# = MatMul($x, w)  b# = Add(a#, bias)  $y = Relu(b#)"
    constants = [f"float[4,4] w = {_numbers(16, 0.1)}", f"float[4] bias = {_numbers(4, 1)}"]
    return _write(path, *_stack(layer, count), constants)


@_graph
def _half_floats(path: Path, count: int) -> Feeds:
    layer = "a# = Softmax($x)  $y = Mul(a#, v0)"
    return _write(path, *_stack(layer, count), dtype="float16")


@_graph
def _convolutions(path: Path, count: int) -> Feeds:
    layer = """a# = Conv($x, w)  b# = BatchNormalization(a#, c, c, c, c)
               d# = Add(b#, $x)  $y = Sigmoid(d#)"""
    constants = [f"float[4,4,1,1] w = {_numbers(16, 0.1)}", f"float[4] c = {_numbers(4, 1)}"]
    return _write(path, *_stack(layer, count), constants, _IMAGE)


@_graph
def _attention(path: Path, count: int) -> Feeds:
    """Every layer's keys come from the end of one long run of factors."""
    factors = [f"k{i + 1} = Mul(k{i}, one)" for i in range(count // 2)]
    layer = f"s# = MatMul($x, k{len(factors)})  p# = Softmax(s#)  $y = MatMul(p#, v0)"
    nodes, outputs = _stack(layer, count // 2)
    return _write(path, ["k0 = Neg(v0)", *factors, *nodes], outputs, ["float one = {1}"], _IMAGE)


@_graph
def _shape_arithmetic(path: Path, count: int) -> Feeds:
    """Each layer's size is a new expression of the one before."""
    layer = """a# = Concat<axis = 0>($x, v0)  b# = Slice(a#, zero, end, zero, two)
               s# = Shape(b#)  $y = Reshape(b#, s#)"""
    numbers = {"zero": 0, "two": 2, "end": 2**63 - 1}
    constants = [f"int64[1] {name} = {{{value}}}" for name, value in numbers.items()]
    return _write(path, *_stack(layer, count), constants)


@_graph
def _segments(path: Path, count: int) -> Feeds:
    """Every other shape depends on data."""
    layer = "a# = Compress<axis = 0>($x, yes)  $y = Sin(a#)"
    nodes, outputs = _stack(layer, count)
    start = ["sums = ReduceSum<keepdims = 0>(v0, last)", "yes = Cast<to = 9>(sums)"]
    return _write(path, [*start, *nodes], outputs, ["int64[1] last = {1}"])


@_graph
def _branches(path: Path, count: int) -> Feeds:
    layer = """$y = If(yes) <then_branch=t () => (float[] a#) { a# = Sin($x) },
                             else_branch=e () => (float[] b#) { b# = Add($x, v0) }>"""
    nodes, outputs = _stack(layer, count)
    start = ["sum = ReduceSum<keepdims = 0>(v0)", "yes = Cast<to = 9>(sum)"]
    return _write(path, [*start, *nodes], outputs)


@_graph
def _function_calls(path: Path, count: int) -> Feeds:
    function = """<domain: "local", opset_import: ["": 21]>
                  F (a) => (c) { b = Sin(a)  c = Softmax(b) }"""
    return _write(path, *_stack("$y = local.F($x)", count // 2), functions=function)


def write_heavy_model(path: Path, megabytes: int) -> Feeds:
    """Layers of 1 MB or of 25 MB, with their weights in one file of external data."""
    import onnx

    side = 2500 if megabytes >= 250 else 500
    weights = np.random.default_rng(0).normal(0, side**-0.5, (side, side)).astype(np.float32)
    count = max(megabytes * 10**6 // weights.nbytes, 1)
    feeds = _write(path, *_stack("$y = MatMul($x, w#)", count), shape=(1, side))
    model = onnx.load(path)
    with path.with_suffix(".data").open("wb") as data:
        for i in range(count):
            tensor = model.graph.initializer.add(
                name=f"w{i}",
                data_type=onnx.TensorProto.FLOAT,
                dims=weights.shape,
                data_location=onnx.TensorProto.EXTERNAL,
            )
            tensor.external_data.add(key="location", value=path.with_suffix(".data").name)
            tensor.external_data.add(key="offset", value=str(data.tell()))
            data.write(weights.tobytes())
    onnx.save(model, path)
    return feeds
