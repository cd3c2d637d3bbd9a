"""The options that decide threads and memory, observed through Linux's /proc."""

import json
import os
import re
import time
from pathlib import Path

import numpy as np
import pytest

import ferrule

PARALLEL = ferrule.ExecutionMode.ORT_PARALLEL
BRANCHES = """g (float[n, n] x) => (float[n, n] y) {
    left = MatMul(x, x)  turned = Transpose(x)  right = MatMul(turned, x)  y = Max(left, right) }"""
SQUARE = {"x": np.ones((320, 320), np.float32)}
# Six intermediate values, of which two are alive at a time and none can be computed in place.
TURNS = """g (float[n, m] x) => (float y) {
    a = Transpose(x)  b = Transpose(a)  c = Transpose(b)  d = Transpose(c)  e = Transpose(d)
    f = Transpose(e)  y = ReduceMax<keepdims = 0>(f) }"""
MEASURE = """
    import json, mmap, os, sys, numpy as np, ferrule

    def resident():
        return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE

    def held(**fields):
        '''What a session holds after a large run and after a small one, in large tensors.'''
        options = ferrule.SessionOptions()
        options.graph_optimization_level = ferrule.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        for name, value in fields.items():
            setattr(options, name, value)
        session, sizes = ferrule.InferenceSession(sys.argv[1], options), []
        session.run(None, {"x": large[:1]})
        before = resident()
        for x in large, large[:1]:
            assert session.run(None, {"x": x})[0] == 1
            sizes.append(round((resident() - before) / tensor_bytes))
        return sizes

    large = np.ones((2048, 2048), np.float32)
    # ASan keeps a byte of its own for every eight.
    tensor_bytes = large.nbytes * (9 / 8 if "asan" in os.environ.get("LD_PRELOAD", "") else 1)
    print(json.dumps({name: held(**fields) for name, fields in json.loads(sys.argv[2]).items()}))
"""


def threads():
    return set(os.listdir("/proc/self/task"))


@pytest.mark.parametrize(
    ("fields", "workers"),
    [
        ({"intra_op_num_threads": 1}, 0),
        ({"intra_op_num_threads": 4}, 3),
        ({"intra_op_num_threads": 1, "inter_op_num_threads": 3}, 0),
        ({"intra_op_num_threads": 1, "inter_op_num_threads": 3, "execution_mode": PARALLEL}, 2),
        ({"intra_op_num_threads": 2, "inter_op_num_threads": 1, "execution_mode": PARALLEL}, 1),
    ],
)
def test_a_session_starts_the_threads_it_is_given(load, options_of, fields, workers):
    before = threads()
    session = load(BRANCHES, options_of(**fields))
    assert (session.run(None, SQUARE)[0] == 320).all()
    assert len(threads() - before) == workers


def test_sessions_can_share_one_pool(saved, fresh_python):
    script = """
        import os, sys, numpy as np, ferrule

        ferrule.set_global_thread_pool_sizes(3, 1)
        options = ferrule.SessionOptions()
        options.use_per_session_threads, options.intra_op_num_threads = False, 7
        before = len(os.listdir("/proc/self/task"))
        sessions = [ferrule.InferenceSession(sys.argv[1], options) for _ in range(4)]
        for session in sessions:
            session.run(None, {"x": np.ones((320, 320), np.float32)})
        print(len(os.listdir("/proc/self/task")) - before)
        try:
            ferrule.set_global_thread_pool_sizes(5, 1)
        except RuntimeError as error:
            print(error)
    """
    workers, refusal = fresh_python(script, saved(BRANCHES)).stdout.splitlines()
    assert (workers, "in use already" in refusal) == ("2", True)


@pytest.fixture
def products(load, options_of, tmp_path):
    """The profile's events for the two matrix products of a run in the given mode."""

    def products(mode):
        options = options_of(intra_op_num_threads=1, inter_op_num_threads=2, execution_mode=mode)
        options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "p")
        session = load(BRANCHES, options)
        session.run(None, {"x": np.ones((640, 640), np.float32)})
        events = json.loads(Path(session.end_profiling()).read_text())
        return [event for event in events if "MatMul" in event["args"].get("op_name", "")]

    return products


def overlap(a, b):
    return a["tid"] != b["tid"] and a["ts"] < b["ts"] + b["dur"] and b["ts"] < a["ts"] + a["dur"]


def test_parallel_mode_runs_branches_at_once(products):
    # A busy machine may keep the second thread waiting through any one run.
    assert any(overlap(*products(PARALLEL)) for _ in range(300))
    first, second = products(ferrule.ExecutionMode.ORT_SEQUENTIAL)
    assert first["tid"] == second["tid"]


def test_the_memory_options(saved, fresh_python, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "quarantine_size_mb=0")  # or freed memory stays resident
    cases = {
        "default": {},
        "no reuse": {"enable_mem_reuse": False},
        "no reuse, no plan": {"enable_mem_reuse": False, "enable_mem_pattern": False},
        "no arena": {"enable_cpu_mem_arena": False},
    }
    held = json.loads(fresh_python(MEASURE, saved(TURNS), json.dumps(cases)).stdout)
    assert held == {
        "default": [2, 0],
        "no reuse": [6, 0],
        "no reuse, no plan": [2, 0],
        "no arena": [0, 0],
    }


def test_one_allowed_cpu_means_no_threads(saved, fresh_python):
    script = """
        import os, sys
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        import numpy as np, ferrule

        before = len(os.listdir("/proc/self/task"))
        for mode in ferrule.ExecutionMode:
            options = ferrule.SessionOptions()
            options.execution_mode = mode
            session = ferrule.InferenceSession(sys.argv[1], options)
            assert (session.run(None, {"x": np.ones((320, 320), np.float32)})[0] == 320).all()
            print(len(os.listdir("/proc/self/task")) - before)
    """
    assert fresh_python(script, saved(BRANCHES)).stdout.split() == ["0", "0"]


def activity(thread):
    """Whether a thread sleeps, and how often it has left a CPU."""
    status = Path(f"/proc/self/task/{thread}/status").read_text()
    return "(sleeping)" in status, re.findall(r"ctxt_switches:\s+(\d+)", status)


def test_an_idle_sessions_threads_neither_spin_nor_wake(load, options_of):
    before = threads()
    options = options_of(intra_op_num_threads=3, inter_op_num_threads=2, execution_mode=PARALLEL)
    session = load(BRANCHES, options)
    session.run(None, SQUARE)
    workers = threads() - before
    assert len(workers) == 3
    # A busy machine may take a while to let them fall asleep.
    for _ in range(200):
        earlier = list(map(activity, workers))
        time.sleep(0.3)
        if all(sleeps for sleeps, _ in earlier) and earlier == list(map(activity, workers)):
            return
    pytest.fail(f"the threads are still at work: {earlier}")
