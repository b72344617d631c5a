import importlib
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import NoTorch, Parity, pytorch_is_installed
from tinygrad_lite.kernels import settings as kernel_settings

# The first call of a kernel compiles it, so no example has a deadline.
settings.register_profile(
    "quick",
    max_examples=8,
    derandomize=True,
    deadline=None,
    database=None,
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("full", settings.get_profile("quick"), max_examples=25)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=500)


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="add the slow tests, and more examples")
    parser.addoption("--without-pytorch", action="store_true", help="act as if it were absent")


def pytest_configure(config):
    default = "full" if config.getoption("full") else "quick"
    settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", default))


def pytest_collection_modifyitems(config, items):
    if not config.getoption("full"):
        slow = [item for item in items if item.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Fail a parity test that compared nothing but errors, unless it is marked."""
    Parity.mark = next(filter(item.get_closest_marker, ["raises", "some_raise"]), None)
    Parity.worked, Parity.error = False, None
    Parity.slopes = not item.get_closest_marker("no_slopes")
    Parity.maps = settings().max_examples // 8
    yield
    if Parity.error and not (Parity.mark or Parity.worked):
        pytest.fail(f"every generated input was refused, the last with {Parity.error!r}")


@pytest.fixture(scope="session")
def torch(pytestconfig):
    """PyTorch for the parity tests, or `NoTorch`."""
    if pytestconfig.getoption("without_pytorch") or not pytorch_is_installed():
        return NoTorch()
    return importlib.import_module("torch")


@pytest.fixture(scope="session")
def real_torch(torch):
    """PyTorch, for tests that run code which imports it. They are skipped without it."""
    if isinstance(torch, NoTorch):
        pytest.skip("PyTorch is not installed")
    return torch


@pytest.fixture(params=[True, False], ids=["kernels", "definitions"])
def kernels(request, monkeypatch):
    """Runs a test with the kernels on, and again with them off."""
    monkeypatch.setattr(kernel_settings, "enabled", request.param)
    return request.param
