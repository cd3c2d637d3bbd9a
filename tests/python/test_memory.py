"""Who owns which memory."""

import contextlib
import gc
import sys
import tracemalloc

import numpy as np

import ferrule

NEGATE = "g (float[n] x) => (float[n] y) { y = Neg(x) }"


@contextlib.contextmanager
def tracing():
    """Traces what Python and NumPy allocate; the library's own memory does not show."""
    tracemalloc.start()
    try:
        yield
    finally:
        tracemalloc.stop()


def test_arrays_cross_without_a_copy(load):
    session = load(NEGATE)
    array = np.ones(1 << 20, np.float32)

    def peak_bytes(feed):
        with tracing():
            session.run(None, {"x": feed})
            return tracemalloc.get_traced_memory()[1]

    assert peak_bytes(array) < array.nbytes / 100
    assert peak_bytes(array[::-1]) >= array.nbytes


def test_outputs_outlive_later_runs_and_the_session(load):
    session = load(
        """g (float[n] x) => (float[n] y, seq(float[n]) items, string[1] word)
           <string[1] constant = {"kept"}>
           { y = Neg(x)  items = SequenceConstruct(x, y)  word = Identity(constant) }"""
    )
    y, (x_again, y_again), word = session.run(None, {"x": np.ones(1000, np.float32)})
    session.run(None, {"x": np.zeros(1000, np.float32)})
    del session
    gc.collect()
    assert (y.sum(), x_again.sum(), y_again.sum(), word[0]) == (-1000, 1000, -1000, "kept")


def test_writing_to_an_output_changes_nothing_else(load):
    session = load(
        """g (float[2] x) => (float[2] same, float[2] fixed) <float[2] w = {1, 2}>
           { same = Identity(x)  fixed = Identity(w) }"""
    )
    feed = {"x": np.float32([3, 4])}
    same, same_again, fixed = session.run(["same", "same", "fixed"], feed)
    same[:] = fixed[:] = 0
    assert feed["x"].tolist() == same_again.tolist() == [3, 4]
    assert session.run(["fixed"], feed)[0].tolist() == [1, 2]


def test_runs_keep_no_references(load):
    session = load(
        """g (float[n] x, string[n] s, seq(float[n]) q) => (string[n] t, seq(float[n]) r)
           { t = Identity(s)  r = SequenceInsert(q, x) }"""
    )
    array = np.ones(4, np.float32)
    feed = {"x": array, "s": np.array(list("abcd")), "q": [array]}

    def run_many():
        for _ in range(500):
            session.run(None, feed)
            with contextlib.suppress(ferrule.InvalidArgument):
                session.run(["unknown"], feed)
            with contextlib.suppress(RuntimeError):
                session.run(None, feed | {"q": [array, 1]})
        gc.collect()
        return sys.getrefcount(array), tracemalloc.get_traced_memory()[0]

    with tracing():
        (references, size_bytes), (later_references, later_size_bytes) = run_many(), run_many()
    assert later_references == references
    assert later_size_bytes - size_bytes < 500 * 16  # less than the smallest object for each run
