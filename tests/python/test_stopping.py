"""Ending a run that would not end: by its options, and by a signal."""

import queue
import sys
import time

import pytest

import ferrule

ENDLESS = """g (float[1] x, bool go) => (float[1] y) {
    y = Loop("", go, x) <body = body (int64 i, bool on, float[1] a) => (bool still, float[1] b)
                         { still = Identity(on)  b = Neg(a) }> }"""
SIGNALLED = """
    import os, signal, sys, threading, numpy as np, ferrule

    options = ferrule.SessionOptions()
    options.execution_mode = ferrule.ExecutionMode(int(sys.argv[2]))
    options.inter_op_num_threads = 2
    session = ferrule.InferenceSession(sys.argv[1], options)

    def outcome(handler, run_options=None):
        signal.signal(signal.SIGALRM, handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            session.run(None, {"x": [1], "go": np.array(True)}, run_options)
        except BaseException as error:
            return type(error).__name__

    def in_a_child():
        if not os.fork():
            print(outcome(signal.default_int_handler), flush=True)
            os._exit(0)
        os.wait()

    run_options = ferrule.RunOptions()
    print(outcome(signal.default_int_handler), outcome(signal.default_int_handler, run_options))
    print(outcome(lambda *_: setattr(run_options, "terminate", True), run_options))
    print(session.run(None, {"x": [1], "go": np.array(False)})[0], flush=True)
    threading.Thread(target=in_a_child).start()
"""


@pytest.mark.parametrize("mode", ferrule.ExecutionMode)
def test_terminate_stops_endless_loops_from_another_thread(load, options_of, mode):
    session = load(ENDLESS, options_of(execution_mode=mode, inter_op_num_threads=2))
    options, errors = ferrule.RunOptions(), queue.SimpleQueue()
    for label in "first", "second":
        options.logid = label  # a change must not cut off the run in flight
        feed = {"x": [1], "go": [True]}
        session.run_async(None, feed, lambda _, __, error: errors.put(error), None, options)
        time.sleep(0.02)
    assert errors.empty()
    options.terminate = True
    assert all("terminate flag" in errors.get(timeout=120) for _ in range(2))
    assert session.run(None, {"x": [1], "go": [False]})[0].tolist() == [1]


@pytest.mark.parametrize("mode", ferrule.ExecutionMode)
def test_a_signal_handler_runs_during_a_run_and_can_end_it(saved, fresh_python, mode):
    lines = fresh_python(SIGNALLED, saved(ENDLESS), int(mode)).stdout.splitlines()
    assert lines == ["KeyboardInterrupt KeyboardInterrupt", "Fail", "[1.]", "KeyboardInterrupt"]


def test_what_a_callback_raises_is_reported(adder, monkeypatch):
    reported = queue.SimpleQueue()
    monkeypatch.setattr(sys, "excepthook", lambda kind, *_: reported.put(kind))
    adder.run_async(None, {"a": [[1, 2]], "b": [[1, 2]]}, lambda *_: 1 / 0, None)
    assert reported.get(timeout=120) is ZeroDivisionError
