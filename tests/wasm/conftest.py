import pytest
from bridge import Bridge


@pytest.fixture(
    scope="module", params=[pytest.param("scalar", marks=pytest.mark.full), "simd128", "relaxed"]
)
def variant(request):
    return request.param


@pytest.fixture(scope="module")
def bridge(variant, tmp_path_factory):
    bridge = Bridge(variant, tmp_path_factory.mktemp("driver"))
    yield bridge
    bridge.close()
