"""Profiles have ONNX Runtime's format, and are not lost."""

import json
import re
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

import ferrule

FEED = dict.fromkeys("ab", np.ones((1, 2), np.float32))
EVENT_KEYS = {"cat", "pid", "tid", "dur", "ts", "ph", "name", "args"}


@pytest.fixture
def profiled(options_of, adder_bytes, tmp_path):
    """Makes a profiling session whose first node has the given name."""

    def profiled(package=ferrule, name=b"plus", prefix="p"):
        model, placeholder = onnx.load_from_string(adder_bytes), "#" * len(name)
        model.graph.node[0].name, model.graph.node[1].name = placeholder, "minus"
        options = options_of(package, enable_profiling=True)
        options.profile_file_prefix = str(tmp_path / prefix)
        source = model.SerializeToString().replace(placeholder.encode(), name)
        return package.InferenceSession(source, options)

    return profiled


def events_by_name(path):
    return {event["name"]: event for event in json.loads(Path(path).read_text("utf-8"))}


def test_the_format(runtime, profiled, tmp_path):
    before_ns = time.time_ns()
    session = profiled(runtime)
    assert before_ns <= session.get_profiling_start_time_ns() <= time.time_ns()
    session.run(None, FEED)
    path = Path(session.end_profiling())
    assert path.parent == tmp_path
    assert re.fullmatch(r"p_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_\d{3}\.json", path.name)

    events = events_by_name(path)
    assert {name: event["cat"] for name, event in events.items()} == {
        "model_loading_array": "Session",
        "session_initialization": "Session",
        "plus_kernel_time": "Node",
        "minus_kernel_time": "Node",
        "SequentialExecutor::Execute": "Session",
        "model_run": "Session",
    }
    for event in events.values():
        assert (event.keys(), event["ph"]) == (EVENT_KEYS, "X")
        assert {type(event[key]) for key in ("pid", "tid", "dur", "ts")} == {int}
    node, run = events["plus_kernel_time"], events["model_run"]
    assert run["ts"] <= node["ts"] <= run["ts"] + run["dur"]
    assert node["args"]["node_index"].isdigit()
    assert "thread_scheduling_stats" in node["args"]
    expected = {
        "op_name": "Add",
        "provider": "CPUExecutionProvider",
        "activation_size": "16",
        "parameter_size": "0",
        "output_size": "8",
        "input_type_shape": [{"float": [1, 2]}] * 2,
        "output_type_shape": [{"float": [1, 2]}],
    }
    assert {key: node["args"][key] for key in expected} == expected


@pytest.mark.parametrize(
    "name",
    [b'"}],\\', b"a\nb\t\x1b[2J\x7f", "naïve \u2028 😀".encode(), b"\xff\xc3", b"%s%n" * 20_000],
    ids=["quotes", "controls", "unicode", "not utf-8", "long"],
)
def test_any_node_name_stays_text(profiled, name):
    session = profiled(name=name)
    session.run(None, FEED)
    assert name.decode(errors="replace") + "_kernel_time" in events_by_name(session.end_profiling())


def test_a_profile_ends_once(profiled):
    session = profiled()
    path = session.end_profiling()
    session.run(None, FEED)
    assert session.end_profiling() == ""
    del session
    assert "model_run" not in events_by_name(path)


def test_a_profile_that_was_not_ended_is_written_with_the_session(profiled, tmp_path):
    profiled().run(None, FEED)
    (path,) = tmp_path.iterdir()
    assert "model_run" in events_by_name(path)


def test_an_unwritable_profile_is_an_error_that_loses_nothing(profiled, tmp_path):
    session = profiled(prefix="later/p")
    session.run(None, FEED)
    with pytest.raises(ferrule.NoSuchFile, match="later/p_"):
        session.end_profiling()
    session.run(None, FEED)
    (tmp_path / "later").mkdir()
    events = json.loads(Path(session.end_profiling()).read_text())
    assert [event["name"] for event in events].count("plus_kernel_time") == 2
