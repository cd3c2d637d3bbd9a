"""precision=fast stays close on whole models, and keeps their classes and rankings."""

import numpy as np
import pytest

from bench import accuracy, cache, catalogue, engines
from bench.feeds import Files, Photos, Sentences
from bench.sources import Export

MODELS = {model.name: model for model in catalogue.MODELS}


def both_answers(name, case):
    try:
        path = MODELS[name].fetch()
    except cache.UnavailableError as error:
        pytest.skip(str(error))
    return [engines.load(each)(path, 2)(case.feeds()) for each in (engines.SUBJECT, engines.FAST)]


def named(name, *values):
    marks = [pytest.mark.full] if isinstance(MODELS[name].source, Export) else []
    return pytest.param(name, *values, id=name, marks=marks)


@pytest.mark.parametrize("name", [named(name) for name in MODELS])
def test_error(name):
    exact, fast = both_answers(name, MODELS[name].cases[0])
    assert 0 < accuracy.worst_error(fast, exact) < 5e-3


@pytest.mark.parametrize(
    ("name", "case"), [named("resnet50", Photos(32, 224, 224)), named("magika", Files(16))]
)
def test_top_classes_hold(name, case):
    (exact,), (fast,) = both_answers(name, case)
    np.testing.assert_array_equal(fast.argmax(-1), exact.argmax(-1))


def test_embedding_rankings_hold():
    def rankings(states):
        embeddings = states.mean(axis=1)
        embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
        return np.argsort(embeddings @ embeddings.T)

    (exact,), (fast,) = both_answers("minilm", Sentences(8, 24))
    np.testing.assert_array_equal(rankings(fast), rankings(exact))
