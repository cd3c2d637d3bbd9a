"""Python threads, the GIL and fork."""

import multiprocessing
import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import numpy_helper

import ferrule

SIDE = 256  # enough work to be shared between threads
WEIGHTS = np.arange(SIDE * SIDE, dtype=np.float32).reshape(SIDE, SIDE) % 7


@pytest.fixture
def model(parse_model):
    model = parse_model(
        f"""g (float[n, {SIDE}] x) => (float[n, {SIDE}] y)
            {{ a = MatMul(x, w)  b = Neg(x)  y = Max(a, b) }}"""
    )
    model.graph.initializer.append(numpy_helper.from_array(WEIGHTS, "w"))
    return model.SerializeToString()


@pytest.fixture(params=ferrule.ExecutionMode)
def session(model, options_of, request):
    options = options_of(
        intra_op_num_threads=2, inter_op_num_threads=2, execution_mode=request.param
    )
    return ferrule.InferenceSession(model, options)


def check_run(session, rows):
    (y,) = session.run(None, {"x": np.full((rows, SIDE), rows, np.float32)})
    np.testing.assert_array_equal(y, np.tile(WEIGHTS.sum(axis=0) * rows, (rows, 1)))


def check_both_ways(session, rows):
    check_run(session, rows)
    errors = queue.SimpleQueue()
    session.run_async(None, {"x": WEIGHTS}, lambda _, __, error: errors.put(error), None)
    assert errors.get(timeout=60) == ""


def lets_another_thread_run(call):
    """With forced switches off, a waiting thread runs only if `call` releases the GIL."""
    gate = threading.Lock()
    gate.acquire()
    passed = []
    other = threading.Thread(target=lambda: passed.append(gate.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        gate.release()
        return any(call() and passed for _ in range(20_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_the_gil_is_released_during_a_run(session):
    assert lets_another_thread_run(lambda: session.run(None, {"x": WEIGHTS}))
    assert not lets_another_thread_run(session.get_providers)


def test_the_gil_is_released_during_a_load(model):
    assert lets_another_thread_run(lambda: ferrule.InferenceSession(model))


def test_threads_share_a_session(session):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda rows: check_run(session, rows), range(1, 200, 3)))


def test_a_forked_child_uses_its_parents_session(session):
    check_both_ways(session, SIDE)
    child = multiprocessing.get_context("fork").Process(
        target=check_both_ways, args=(session, SIDE)
    )
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0
    check_run(session, SIDE)


ENDLESS = """g (float[n, n] x, int64 count) => (float[n, n] y) {
    y = Loop(count, "", x) <body = b (int64 i, bool go, before) => (bool go_on, after) {
        go_on = Identity(go)  left = MatMul(before, x)  right = MatMul(x, before)
        after = Max(left, right) }> }"""
IN_FLIGHT = """
    import sys, threading, time, numpy as np, ferrule

    def feeds(count):
        return {"x": np.eye(64, dtype=np.float32), "count": np.array(count)}

    def load(mode=ferrule.ExecutionMode.ORT_PARALLEL):
        options = ferrule.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 2
        options.execution_mode = mode
        return ferrule.InferenceSession(sys.argv[1], options)

    def repeat(call):
        def forever():
            while True:
                call()
        threading.Thread(target=forever, daemon=True).start()

    sessions = [load(mode) for mode in ferrule.ExecutionMode]
    for session in sessions:
        repeat(lambda session=session: session.run(None, feeds(2**62)))
        repeat(lambda session=session: session.run(None, feeds(2**62), ferrule.RunOptions()))
        repeat(lambda session=session: session.run(None, feeds(1)))
    repeat(lambda: load().run(None, feeds(1)))
    for _ in range(4):
        session.run_async(None, feeds(50), lambda ys, _, error: print(ys[0].sum(), error), None)
    time.sleep(0.05)
"""


def test_the_interpreter_exits_with_runs_in_flight(saved, fresh_python):
    """It waits for `run_async`, and not for daemon threads."""
    result = fresh_python(IN_FLIGHT, saved(ENDLESS))
    assert (result.stdout.count("64.0"), result.stderr) == (4, "")
