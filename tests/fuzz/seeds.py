"""Makes the fuzz targets' seeds from the models that the project's tests build.

    python -m tests.fuzz.seeds FOLDER [--quick]

It runs those tests just far enough to see their sessions. What a session is fed becomes the
defaults of its inputs, so that a seed is one ordinary model which runs by itself.
"""

import argparse
import collections
import contextlib
import hashlib
import io
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import ferrule
from tests.conformance.test_backend_suite import CASES, read_values
from tests.formats import building
from tests.ort_abi.ort_models import write_adapter

ROOT = Path(__file__).parents[2]
TESTS = ["tests/ops", "tests/optimizer", *sorted(ROOT.glob("tests/formats/test_onnx_*.py"))]
LARGEST_BYTES = 24_000


def with_defaults(model, feeds):
    if model.ir_version < 4:
        weights = {tensor.name for tensor in model.graph.initializer}
        inputs = [port for port in model.graph.input if port.name not in weights]
        model.graph.ClearField("input")
        model.graph.input.extend(inputs)
        model.ir_version = 4
    given = {tensor.name for tensor in model.graph.initializer}
    for port in model.graph.input:
        value = feeds.get(port.name)
        is_tensor = isinstance(value, np.ndarray | np.generic) and port.type.HasField("tensor_type")
        if is_tensor and port.name not in given:
            value = np.asarray(value, object if value.dtype.kind == "U" else None)
            model.graph.initializer.append(numpy_helper.from_array(value, port.name))
    return model


def shrunk(model, feeds):
    """Cuts long axes short, and frees the shapes. The model may well be refused then."""
    for port in model.graph.input:
        if port.type.HasField("tensor_type"):
            port.type.tensor_type.ClearField("shape")
    return {
        name: array[tuple(slice(size if size <= 16 else 4) for size in array.shape)]
        for name, array in feeds.items()
        if isinstance(array, np.ndarray)
    }


def character(model):
    """What tells a model from others that differ only in numbers."""
    nodes = [
        (node.op_type, node.domain, [bool(name) for name in [*node.input, *node.output]])
        for node in model.graph.node
    ]
    attributes = [(each.name, each.s) for node in model.graph.node for each in node.attribute]
    tensors = sorted((tensor.data_type, len(tensor.dims)) for tensor in model.graph.initializer)
    return repr((nodes, attributes, tensors))


class Enough(BaseException):
    """Ends a test that has nothing more to give."""


class Recorder:
    """A pytest plugin that gathers small models of different characters."""

    def __init__(self, cases_per_test, runs_of_first_case):
        self.cases_per_test, self.runs_of_first_case = cases_per_test, runs_of_first_case
        self.models = {}
        self.last_test = None
        self.runs_left = 0

    def add(self, model, feeds):
        if sum(getattr(value, "nbytes", 0) for value in feeds.values()) > LARGEST_BYTES:
            feeds = shrunk(model, feeds)
        if with_defaults(model, feeds).ByteSize() <= LARGEST_BYTES:
            self.models.setdefault(character(model), model.SerializeToString())

    def pytest_collection_modifyitems(self, items):
        """Keeps some cases of each test, evenly spread. Only the first goes past one run."""
        tests = collections.defaultdict(list)
        for item in items:
            tests[item.nodeid.partition("[")[0]].append(item)
        items[:] = [
            item
            for cases in tests.values()
            for item in cases[:: -(-len(cases) // self.cases_per_test)]
        ]

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem):
        recorder = self

        class RecordingSession(ferrule.InferenceSession):
            def __init__(self, source, *arguments, **keywords):
                super().__init__(source, *arguments, **keywords)
                self.source = source

            def run(self, names, feeds, *arguments):
                if isinstance(self.source, bytes) and len(self.source) <= LARGEST_BYTES:
                    recorder.add(onnx.load_from_string(self.source), feeds)
                recorder.runs_left -= 1
                if recorder.runs_left == 0:
                    raise Enough
                return super().run(names, feeds, *arguments)

        is_first = pyfuncitem.originalname != self.last_test
        self.last_test = pyfuncitem.originalname
        self.runs_left = self.runs_of_first_case if is_first else 1
        with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Enough):
            patch.setattr(ferrule, "InferenceSession", RecordingSession)
            yield
        return True


def add_backend_cases(recorder):
    for name, folder in CASES.items():
        data = folder / "test_data_set_0"
        if "expanded" in name or sum(f.stat().st_size for f in data.glob("in*")) > LARGEST_BYTES:
            continue
        model = onnx.load(folder / "model.onnx")
        weights = {tensor.name for tensor in model.graph.initializer}
        ports = [port for port in model.graph.input if port.name not in weights]
        values = read_values(data, "input", ports)
        recorder.add(model, {port.name: value for port, value in zip(ports, values, strict=True)})


def external_model():
    weight = building.tensor("w", [1, 2, 3])
    onnx.external_data_helper.set_external_data(weight, "data", offset=16, length=12)
    weight.ClearField("raw_data")
    return building.model([building.node("Add", "x w", "y")], constants=[weight])


def ort_files(models, scratch):
    """The first is written by onnxruntime, the others by Ferrule, if it can."""
    options = ferrule.SessionOptions()
    options.graph_optimization_level = ferrule.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.optimized_model_filepath = str(scratch)
    options.log_severity_level = 4
    for index, model in enumerate(models):
        with contextlib.suppress(Exception):
            if index == 0:
                building.save_as_ort(model, scratch)
            else:
                ferrule.InferenceSession(model, options)
            yield scratch.read_bytes()


def adapter_file(scratch):
    write_adapter(scratch, a=np.ones((2, 3), np.float32), b=np.ones((0, 2), np.int64))
    return scratch.read_bytes()


def npy_files():
    for dtype in ["?", "u1", "<i2", ">i8", "<f2", ">f4", "<c8", ">c16", "S3", "<U2", ">U2"]:
        array = np.arange(6).astype(dtype)
        layouts = [array[0], array[:0], array.reshape(2, 3), array.reshape(3, 1, 2).T]
        for index, layout in enumerate(layouts):
            file = io.BytesIO()
            np.lib.format.write_array(file, np.asarray(layout), version=(index % 3 + 1, 0))
            yield file.getvalue()


def option_files():
    table = (ROOT / "docs/options.md").read_text().partition("-->")[2]
    values = ["1", "true", "n=2", "B=3", "t", "*", "basic", "cuda,cpu", "cuda.device_id=0"]
    yield b""
    for name in re.findall(r"^\| `(\w+)`", table, re.MULTILINE):
        yield f"config_entry=ferrule.{name}=0".encode()
        yield from (f"{name}={value}\n".encode() for value in values)


def write_all(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for contents in files:
        (folder / hashlib.sha256(contents).hexdigest()[:16]).write_bytes(contents)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--quick", action="store_true", help="one model from each test")
    args = parser.parse_args()

    recorder = Recorder(1, 1) if args.quick else Recorder(80, 60)
    flags = ["-qq", "-m", "not full", "-p", "no:cacheprovider", "--assert=plain"]
    if status := pytest.main([*flags, *(str(ROOT / path) for path in TESTS)], [recorder]):
        raise SystemExit(status)
    if not args.quick:
        add_backend_cases(recorder)
    models = [building.varied_model().SerializeToString(), *recorder.models.values()]
    write_all(args.folder / "onnx", [*models, external_model().SerializeToString()])
    some = models[:: 4 if args.quick else 3]
    write_all(args.folder / "ort", ort_files(some, args.folder / "scratch.ort"))
    write_all(args.folder / "adapter", [adapter_file(args.folder / "scratch.onnx_adapter")])
    write_all(args.folder / "npy", npy_files())
    write_all(args.folder / "options", option_files())


if __name__ == "__main__":
    main()
