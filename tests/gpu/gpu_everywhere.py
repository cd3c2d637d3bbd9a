"""A pytest plugin that puts every session on the provider under test."""

import pytest

import ferrule


@pytest.fixture(scope="session", autouse=True)
def _sessions_on_gpu():
    from on_gpu import open_session  # once pytest has set the path

    def on_gpu(model, options=None, providers=None, **keywords):
        return open_session(model, options, {}, **keywords)

    ferrule.InferenceSession = on_gpu
