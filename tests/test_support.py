"""Without PyTorch, `check_parity` still catches wrong kernels and wrong gradients."""

import numpy as np
import pytest

from tests.support import NoTorch, check_parity
from tinygrad_lite.kernels import settings

X = np.float32([0.5, 0, -1.5])


def test_a_kernel_that_differs_from_its_definition_is_caught(monkeypatch):
    monkeypatch.setattr(settings, "enabled", True)
    with pytest.raises(AssertionError):
        check_parity(NoTorch(), lambda lib, x: x + 1e-3 * settings.enabled, X, order=0)


@pytest.mark.parametrize("name", ["exp", "relu", "abs"])
def test_a_gradient_slightly_off_is_caught_even_at_a_kink(name):
    check_parity(NoTorch(), lambda lib, x: getattr(x, name)(), X)
    with pytest.raises(AssertionError, match="finite differences"):
        check_parity(NoTorch(), lambda lib, x: getattr(x, name)() + 1e-3 * x.detach(), X)


def test_a_wrong_second_derivative_is_caught():
    def square(lib, x):
        return 2 * x * x.detach() - x.detach() ** 2

    check_parity(NoTorch(), square, X, order=1)
    with pytest.raises(AssertionError, match="finite differences"):
        check_parity(NoTorch(), square, X, order=2)
