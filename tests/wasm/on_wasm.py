"""A pytest plugin that runs every session on the WebAssembly module that FERRULE_WASM names."""

import os

import pytest
from bridge import Bridge, WasmSession

import ferrule


@pytest.fixture(scope="session", autouse=True)
def _sessions_on_wasm(tmp_path_factory):
    bridge = Bridge(os.environ["FERRULE_WASM"], tmp_path_factory.mktemp("driver"))

    def on_wasm(model, options=None, providers=None, **keywords):
        return WasmSession(bridge, model, options, **keywords)

    ferrule.InferenceSession = on_wasm
    yield
    bridge.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except Exception as failure:
        for error in failure, failure.__context__:
            if "which the WebAssembly build cannot load" in str(error):
                pytest.skip(str(error))
        raise
