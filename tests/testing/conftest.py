import pytest

from tinygrad_lite.kernels import settings


@pytest.fixture(autouse=True)
def _definitions(request, monkeypatch):
    """Compiling a kernel takes longer than a whole check, so only tests that ask get them."""
    if "kernels" not in request.fixturenames:
        monkeypatch.setattr(settings, "enabled", False)
