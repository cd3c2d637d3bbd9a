"""Heavy operators take denormal numbers for zero; nothing else does, the caller least of all."""

import numpy as np
import pytest

import ferrule

TINY = np.float32(2.0**-130)
PRODUCT = "g (float[n, k] x, float[k, m] w) => (y, sum) { y = MatMul(x, w) sum = Add(x, x) }"


@pytest.fixture
def run(parse_model):
    def run(graph, dtype=np.float32, tiny=TINY, **entries):
        options = ferrule.SessionOptions()
        options.intra_op_num_threads = 3
        for key, value in entries.items():
            options.add_session_config_entry(key, value)
        session = ferrule.InferenceSession(parse_model(graph).SerializeToString(), options)
        feeds = {"x": np.full((2000, 64), tiny, dtype), "w": np.ones((64, 64), dtype)}
        return session.run(None, feeds)

    return run


def test_products_flush_on_every_thread_and_the_mode_is_restored(run):
    product, total = run(PRODUCT)
    assert not product.view(np.uint32).any()
    assert (total.view(np.uint32) == 2 * TINY.view(np.uint32)).all()
    assert (TINY + TINY).view(np.uint32) == 2 * TINY.view(np.uint32)


@pytest.mark.parametrize("key", ["ferrule.flush_denormals", "session.set_denormal_as_zero"])
def test_flushing_can_be_turned_off(run, key):
    product, _ = run(PRODUCT, **{key: "0"})
    assert (product == 2.0**-124).all()


def test_doubles_are_left_alone(run):
    product, _ = run(PRODUCT.replace("float", "double"), np.float64, 2.0**-1040)
    assert (product == 2.0**-1034).all()
