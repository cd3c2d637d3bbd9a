"""Scores scikit-learn's handwritten digits on a Ray cluster, which it starts on this machine.

    pip install ray scikit-learn
    python examples/score_on_ray.py

A session pickles as its model and options, so it can be handed to actors like any other argument.
To use more machines, connect with `ray.init(address=...)` in place of `local_cluster`.
"""

import os
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Ray reads these when it is imported. The first, despite its name, keeps Ray on loopback anywhere.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import numpy as np
import ray
from numpy.typing import NDArray
from sklearn.datasets import load_digits

import ferrule

MODEL = Path(__file__).parent / "digits" / "digits.onnx"
WORKERS = 2
BATCHES = 8


class Scorer:
    """An actor, so that a worker loads the model once for all its batches."""

    def __init__(self, session: ferrule.InferenceSession) -> None:
        self._session = session

    def classify(self, images: NDArray[np.float32]) -> tuple[NDArray[np.intp], int]:
        """Return the digit in each image, and the process that found them."""
        (port,) = self._session.get_inputs()
        (scores,) = self._session.run(None, {port.name: images})
        return scores.argmax(axis=1), os.getpid()


@contextmanager
def local_cluster() -> Iterator[None]:
    """Run a cluster that neither listens nor talks to other machines."""
    # Even with statistics off, Ray asks cloud metadata servers where it is running unless it finds
    # this file in the home folder. So it gets a home of its own. It asks them about TPUs too.
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=home)
        ray.init("local", num_cpus=WORKERS, resources={"TPU": 0}, include_dashboard=False)
        try:
            yield
        finally:
            ray.shutdown()


def main() -> None:
    dataset = load_digits()
    labels = dataset.target
    batches = np.array_split(dataset.images.astype(np.float32), BATCHES)

    options = ferrule.SessionOptions()
    options.intra_op_num_threads = 1  # Ray gives each actor one core.
    # From bytes, the model travels in the pickle, and the workers need no copy of the file.
    session = ferrule.InferenceSession(MODEL.read_bytes(), options)

    with local_cluster():
        scorers = [ray.remote(num_cpus=1)(Scorer).remote(session) for _ in range(WORKERS)]
        answers = ray.get(
            [scorers[index % WORKERS].classify.remote(batch) for index, batch in enumerate(batches)]
        )

    digits, processes = zip(*answers, strict=True)
    correct = np.sum(np.concatenate(digits) == labels)
    print(f"{correct} of {len(labels)} digits are right, from {len(set(processes))} workers")


if __name__ == "__main__":
    main()
