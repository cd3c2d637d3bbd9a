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
