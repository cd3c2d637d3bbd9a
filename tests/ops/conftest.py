import numpy as np
import pytest


@pytest.fixture
def rng(request):
    """A fresh generator, seeded by the test's parameter."""
    return np.random.default_rng(request.param)
