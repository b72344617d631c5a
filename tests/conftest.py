import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import Parity
from tinygrad_lite.kernels import settings as kernel_settings

# The first call of a kernel compiles it, so no example has a deadline.
settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=500)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Fail a parity test that compared nothing but errors, unless it is marked."""
    Parity.mark = next(filter(item.get_closest_marker, ["raises", "some_raise"]), None)
    Parity.worked, Parity.error = False, None
    yield
    if Parity.error and not (Parity.mark or Parity.worked):
        pytest.fail(f"PyTorch refused every generated input, the last with {Parity.error!r}")


@pytest.fixture(scope="session")
def torch():
    """PyTorch, for the parity tests. They are skipped without it."""
    return pytest.importorskip("torch")


@pytest.fixture(params=[True, False], ids=["kernels", "definitions"])
def kernels(request, monkeypatch):
    """Runs a test with the kernels on, and again with them off."""
    monkeypatch.setattr(kernel_settings, "enabled", request.param)
    return request.param
