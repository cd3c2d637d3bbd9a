"""A pytest plugin that saves what the tests run as cases for `torture`, in $FERRULE_CASES."""

import hashlib
import os
import re
from pathlib import Path

import numpy as np
import pytest
from cases import write_case

from ferrule import InferenceSession
from ferrule._loaded import LoadedModel

MOST_BYTES = 4 << 20
MOST_PER_TEST = 6
KEPT_OPTIONS = ("graph_optimization_level", "execution_mode", "disabled_passes", "config_entry")


def is_small(model, feeds):
    arrays = [value for value in feeds.values() if isinstance(value, np.ndarray)]
    is_plain = all(isinstance(v, np.ndarray | np.generic | list | dict) for v in feeds.values())
    return is_plain and len(model) + sum(array.nbytes for array in arrays) < MOST_BYTES


@pytest.fixture(autouse=True)
def record_cases(request, monkeypatch):
    folder, title = Path(os.environ["FERRULE_CASES"]), re.sub(r"\W", "_", request.node.name)[:80]
    load, run = LoadedModel.__init__, InferenceSession.run
    keys = set()

    def record(model, feeds, options):
        if len(keys) < MOST_PER_TEST and isinstance(model, bytes) and is_small(model, feeds):
            settings = [pair for pair in options._to_settings() if pair[0] in KEPT_OPTIONS]
            shapes = [getattr(value, "shape", None) for value in feeds.values()]
            key = hashlib.sha256(model + repr((settings, shapes)).encode()).hexdigest()[:12]
            if key not in keys:
                keys.add(key)
                write_case(folder / f"{title}-{key}", model, feeds, settings)

    def load_or_record(self, source, options, *rest):
        try:
            load(self, source, options, *rest)
        except Exception:
            record(source, {}, options)
            raise

    def record_and_run(self, output_names, input_feed, run_options=None):
        record(self._sess.source, input_feed, self._sess.options)
        return run(self, output_names, input_feed, run_options)

    monkeypatch.setattr(LoadedModel, "__init__", load_or_record)
    monkeypatch.setattr(InferenceSession, "run", record_and_run)
