"""Where Ferrule differs from onnxruntime on purpose. docs/python.md has a row for each."""

import pickle
import queue
from pathlib import Path
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import onnxruntime
import pytest

import ferrule

ONES = np.ones((1, 2), np.float32)
FEED = {"a": ONES, "b": ONES}
DIFFERENCES = {}


def differs(row, *, ours, theirs):
    """Records what a function gives in each package: a result, or the name of an exception."""

    def record(function):
        DIFFERENCES[row] = function, {ferrule: ours, onnxruntime: theirs}
        return function

    return record


@differs("`__version__`", ours=False, theirs=True)
def version(package, kit):
    return package.__version__.startswith("1.")


@differs("Pickling a session or options", ours=2, theirs="TypeError")
def pickling(package, kit):
    return len(pickle.loads(pickle.dumps(kit.load())).run(None, FEED))


@differs("`ml_dtypes` arrays", ours="tensor(bfloat16)", theirs="RuntimeError")
def narrow_arrays(package, kit):
    return package.OrtValue.ortvalue_from_numpy(np.ones(1, ml_dtypes.bfloat16)).data_type()


@differs("Big-endian arrays", ours=True, theirs=False)
def big_endian(package, kit):
    return kit.load().run(["neg"], FEED | {"a": ONES.astype(">f4")})[0].tolist() == [[-1, -1]]


@differs("An `OrtValue` of strings", ours="tensor(string)", theirs="RuntimeError")
def string_values(package, kit):
    return package.OrtValue.ortvalue_from_numpy(np.array(["a"])).data_type()


@differs("An `OrtValue` of a 4- or 2-bit type", ours=4, theirs=2)
def sub_byte_values(package, kit):
    return package.OrtValue.ortvalue_from_shape_and_type([4], 21).tensor_size_in_bytes()


@differs("`update_inplace` with another element type", ours="RuntimeError", theirs=None)
def update_with_another_type(package, kit):
    return package.OrtValue.ortvalue_from_numpy(ONES.copy()).update_inplace(np.int32([1, 2]))


@differs("Binding a null address", ours="RuntimeError", theirs=None)
def null_address(package, kit):
    return kit.load().io_binding().bind_input("a", "cpu", 0, np.float32, [1, 2], 0)


@differs("An output bound without a buffer, on the next run", ours=[3, 2], theirs="RuntimeError")
def output_of_a_new_shape(package, kit):
    session = kit.load()
    binding = session.io_binding()
    binding.bind_output("sum")
    for rows in 1, 3:
        for name in "ab":
            binding.bind_cpu_input(name, np.ones((rows, 2), np.float32))
        session.run_with_iobinding(binding)
    return binding.get_outputs()[0].shape()


@differs("`run_async` with one thread", ours="", theirs="InvalidArgument")
def async_on_one_thread(package, kit):
    errors = queue.SimpleQueue()
    session = kit.load(intra_op_num_threads=1)
    session.run_async(None, FEED, lambda outputs, data, error: errors.put(error), None)
    return errors.get(timeout=120)


@differs("`set_providers` after the options changed", ours="", theirs="late")
def options_on_reload(package, kit):
    options = package.SessionOptions()
    session = package.InferenceSession(kit.model, options)
    options.logid = "late"
    session.set_providers(["CPUExecutionProvider"])
    return session.get_session_options().logid


@differs("`use_per_session_threads = False` with no pool sized", ours=2, theirs="RuntimeError")
def shared_pool_by_default(package, kit):
    return len(kit.load(use_per_session_threads=False).run(None, FEED))


@differs("`session.disable_cpu_ep_fallback` with no provider named", ours=2, theirs="Fail")
def strict_without_providers(package, kit):
    options = package.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return len(package.InferenceSession(kit.model, options).run(None, FEED))


@differs("`add_provider` with an absent provider", ours=None, theirs="InvalidArgument")
def adding_an_absent_provider(package, kit):
    return package.SessionOptions().add_provider("CUDAExecutionProvider", {})


@differs("A session's severity out of range", ours="InvalidArgument", theirs="RuntimeError")
def session_severity(package, kit):
    return kit.load(log_severity_level=7)


@differs("A run's severity out of range", ours="InvalidArgument", theirs=None)
def run_severity(package, kit):
    package.RunOptions().log_severity_level = 7


@differs("A profile that cannot be written", ours="NoSuchFile", theirs=False)
def unwritable_profile(package, kit):
    session = kit.load(enable_profiling=True, profile_file_prefix=str(kit.folder / "absent/p"))
    return Path(session.end_profiling()).exists()


@differs("`get_provider_graph_assignment_info`", ours="NotImplemented", theirs=True)
def graph_assignment(package, kit):
    options = package.SessionOptions()
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    return bool(package.InferenceSession(kit.model, options).get_provider_graph_assignment_info())


@differs("`SparseTensor`, `LoraAdapter`, `ModelCompiler`", ours=0, theirs=3)
def absent_features(package, kit):
    return sum(hasattr(package, name) for name in ("SparseTensor", "LoraAdapter", "ModelCompiler"))


@pytest.mark.parametrize("row", DIFFERENCES, ids=lambda row: DIFFERENCES[row][0].__name__)
def test_a_difference(runtime, options_of, adder_bytes, tmp_path, row):
    def load(**fields):
        options = options_of(runtime, **{"log_severity_level": 4} | fields)
        return runtime.InferenceSession(adder_bytes, options, enable_fallback=0)

    function, outcomes = DIFFERENCES[row]
    try:
        outcome = function(runtime, SimpleNamespace(load=load, model=adder_bytes, folder=tmp_path))
    except Exception as error:
        outcome = type(error).__name__
    assert outcome == outcomes[runtime]


def test_the_manual_lists_exactly_these():
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    section = manual.split("## Differences from onnxruntime")[1].split("\n## ")[0]
    rows = [line.split(" | ")[0][2:] for line in section.splitlines() if line.startswith("| ")]
    assert rows[1:] == list(DIFFERENCES)
