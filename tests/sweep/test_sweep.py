"""A quick sweep. `python -m tests.sweep` takes more points, and compiles every kernel too."""

import numpy as np
import pytest

from tests.sweep.cases import LOSSES, OPS
from tests.sweep.measure import computed, lost, sample
from tinygrad_lite.kernels import settings

CASES = OPS | LOSSES


def check(name, dtype, large):
    case = CASES[name]
    points, exact = sample(case, dtype, 60 if dtype == "float32" else 25)
    for order, found in enumerate(computed(case, points, large)):
        faults = lost(found, exact[order], order >= case.may_vanish).any(0)
        assert not faults.any(), f"order {order} at {points[:, faults].T}: {found[:, faults].T}"
        if order < case.may_vanish:
            true = exact[order].astype(float)
            normal = (abs(true) > np.finfo(dtype).tiny) & (abs(true) < np.finfo(dtype).max)
            np.testing.assert_allclose(found[normal], true[normal], 1e-2)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", CASES)
def test_definition_loses_no_result(name, dtype, monkeypatch):
    monkeypatch.setattr(settings, "enabled", False)
    check(name, dtype, large=False)


@pytest.mark.parametrize("name", ["asinh", "pow -0.25", "sigmoid_focal_loss, gamma=0.5"])
def test_kernel_loses_no_result(name):
    check(name, "float32", large=True)
