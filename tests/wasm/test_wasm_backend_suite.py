"""onnx's backend suite on each WebAssembly module.

A case that fails natively, or is in this folder's known_failures.txt, must fail; others must pass.
"""

from pathlib import Path
from types import SimpleNamespace

import pytest
import test_backend_suite as suite
from bridge import WasmSession

import ferrule

OWN_FAILURES = suite.read_known_failures(Path(__file__).with_name("known_failures.txt"))
CASES = [suite.as_parameter(case, suite.KNOWN_FAILURES | OWN_FAILURES) for case in suite.CASES]


@pytest.mark.parametrize("case", CASES)
def test_case(bridge, case):
    def prepare(path, graph_optimization_level):
        options = ferrule.SessionOptions()
        options.graph_optimization_level = graph_optimization_level
        session = WasmSession(bridge, path, options)
        names = [port.name for port in session.get_inputs()]
        return SimpleNamespace(
            run=lambda values: session.run(None, dict(zip(names, values, strict=False)))
        )

    for level in suite.LEVELS.values():
        suite.run_case(suite.CASES[case], level, prepare)


def test_few_cases_fail_only_here_and_each_has_a_reason():
    assert len(OWN_FAILURES) <= 30
    assert OWN_FAILURES.keys() <= suite.CASES.keys() - suite.KNOWN_FAILURES.keys()
    assert all(OWN_FAILURES.values())
