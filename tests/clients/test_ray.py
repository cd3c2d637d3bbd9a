"""The example that scores a data set on a Ray cluster."""

import numpy as np
import onnxruntime
import pytest
from interpreters import BUILD, ROOT, run
from sklearn.datasets import load_digits

from bench import environments

# Before changing Ray's version, check that the example's settings still keep it on this machine.
REQUIREMENTS = ["ray==2.61.0", "scikit-learn==1.9.1", "ml_dtypes==0.7.0"]


@pytest.mark.full
def test_workers_score_as_onnxruntime_does():
    images, labels = load_digits(return_X_y=True)
    session = onnxruntime.InferenceSession(ROOT / "examples/digits/digits.onnx")
    (port,) = session.get_inputs()
    feed = {port.name: images.astype(np.float32).reshape(-1, *port.shape[1:])}
    correct = np.sum(session.run(None, feed)[0].argmax(axis=1) == labels)

    python = environments.python("ray-env", REQUIREMENTS)
    report = run(python, ROOT / "examples/score_on_ray.py", PYTHONPATH=str(BUILD))
    assert f"{correct} of {len(labels)} digits are right, from 2 workers" in report
