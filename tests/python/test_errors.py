"""Errors have ONNX Runtime's classes and format, name their cause, and leave a session usable."""

import pickle

import numpy as np
import onnxruntime
import pytest

import ferrule

ONES = np.ones((1, 2), np.float32)
FEED = {"a": ONES, "b": ONES}


def raised_by(call):
    with pytest.raises(Exception, match=r".") as caught:
        call()
    return caught.value


def assert_same_kind(ours, theirs):
    assert type(ours).__name__ == type(theirs).__name__
    if str(theirs).startswith("[ONNXRuntimeError]"):
        assert str(ours).split(" : ")[:3] == str(theirs).split(" : ")[:3]


BAD_RUNS = {
    "missing input": (None, {"a": ONES}, "['b']"),
    "misspelt input": (None, {"a": ONES, "B": ONES}, "['b']"),
    "extra input": (None, FEED | {"extra": ONES}, "extra"),
    "unknown output": (["product"], FEED, "product"),
    "wrong type": (None, FEED | {"b": np.ones((1, 2))}, "double"),
    "wrong rank": (None, FEED | {"b": ONES[0]}, "'b'"),
    "wrong size": (None, FEED | {"b": np.ones((1, 3), np.float32)}, "'b'"),
    "tuple": (None, FEED | {"b": ((1, 2),)}, "tuple"),
    "ragged list": (None, FEED | {"b": [[1, 2], [3]]}, "'b'"),
    "number": (None, FEED | {"b": 3}, "int"),
    "NumPy scalar": (None, FEED | {"b": np.float32(3)}, "float32"),
    "one name for a list": ("sum", FEED, "output_names"),
    "name that is no str": ([0], FEED, "output name"),
}


@pytest.mark.parametrize(("names", "feed", "cause"), BAD_RUNS.values(), ids=BAD_RUNS)
def test_a_bad_run_fails_as_in_onnxruntime(adder, adder_bytes, names, feed, cause):
    ours = raised_by(lambda: adder.run(names, feed))
    theirs = raised_by(lambda: onnxruntime.InferenceSession(adder_bytes).run(names, feed))
    assert_same_kind(ours, theirs)
    assert cause in str(ours)
    assert adder.run(None, FEED)[0].tolist() == [[2, 2]]


@pytest.mark.parametrize(
    ("feed", "error", "cause"),
    [
        (FEED | {"b": None}, ferrule.RuntimeException, "'b'"),
        (FEED | {"extra": [1]}, ferrule.InvalidArgument, "extra"),
        (FEED | {"b": np.zeros((1, 2), "datetime64[s]")}, RuntimeError, "datetime64"),
        (FEED | {"b": np.zeros((1,) * 30, np.float32)}, ferrule.InvalidArgument, "30"),
        (FEED | {1: ONES}, TypeError, "input name"),
        ({"a": ONES, "b\0c": ONES}, ValueError, "null character"),
        ([ONES, ONES], TypeError, "input_feed"),
    ],
)
def test_other_bad_feeds_name_their_cause(adder, feed, error, cause):
    with pytest.raises(error, match=cause):
        adder.run(None, feed)
    assert adder.run(None, FEED)[0].tolist() == [[2, 2]]


def test_an_operator_that_fails_leaves_the_session_usable(adder):
    with pytest.raises(ferrule.RuntimeException, match="Add"):
        adder.run(None, {"a": np.ones((2, 2), np.float32), "b": np.ones((3, 2), np.float32)})
    assert adder.run(None, FEED)[0].tolist() == [[2, 2]]


@pytest.mark.parametrize(
    "model", ["no/such/file.onnx", ".", b"", b"<html>Not Found</html>", bytearray(b"x"), None]
)
def test_a_bad_model_fails_as_in_onnxruntime(model):
    ours = raised_by(lambda: ferrule.InferenceSession(model))
    assert_same_kind(ours, raised_by(lambda: onnxruntime.InferenceSession(model)))


def test_a_path_is_not_cut_at_a_null_character(tmp_path, adder_bytes):
    (tmp_path / "m").write_bytes(adder_bytes)
    with pytest.raises(ValueError, match="null"):
        ferrule.InferenceSession(f"{tmp_path}/m\0.onnx")


@pytest.mark.parametrize(
    ("field", "value", "allowed"),
    [
        ("log_severity_level", 9, "from -1 to 4"),
        ("log_severity_level", -2, "from -1 to 4"),
        ("intra_op_num_threads", 2**40, "up to 1024"),
        ("inter_op_num_threads", 1025, "up to 1024"),
        ("graph_optimization_level", 99, "ORT_DISABLE_ALL, ORT_ENABLE_BASIC"),
        ("execution_mode", "parallel", "ORT_SEQUENTIAL, ORT_PARALLEL"),
        ("enable_profiling", "no", "bool"),
        ("logid", "a\0b", "null character"),
        ("threads", 1, "intra_op_num_threads"),
    ],
)
def test_a_bad_option_is_named_with_what_is_allowed(adder_bytes, options_of, field, value, allowed):
    error = raised_by(lambda: ferrule.InferenceSession(adder_bytes, options_of(**{field: value})))
    assert field in str(error)
    assert allowed in str(error)


def test_a_bad_config_entry_is_named_with_what_is_allowed(adder_bytes):
    options = ferrule.SessionOptions()
    options.add_session_config_entry("ferrule.execution_mode", "fast")
    with pytest.raises(ferrule.InvalidArgument, match=r"execution_mode takes sequential\|parallel"):
        ferrule.InferenceSession(adder_bytes, options)


def test_a_bad_run_option_is_refused_and_not_kept(adder):
    options = ferrule.RunOptions()
    with pytest.raises(ferrule.InvalidArgument, match=r"log_severity_level .* from -1 to 4"):
        options.log_severity_level = 7
    options.logid = "still usable"
    assert options.log_severity_level == -1
    assert adder.run(None, FEED, options)[0].tolist() == [[2, 2]]


def test_errors_survive_pickling():
    error = raised_by(lambda: ferrule.InferenceSession("no/such/file.onnx"))
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy)) == (ferrule.NoSuchFile, str(error))
