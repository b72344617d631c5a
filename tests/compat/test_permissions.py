import pytest

import tinygrad_lite as tl
from tinygrad_lite.compat import permissions


def test_settings_are_remembered_and_change_no_small_product(monkeypatch):
    monkeypatch.setattr(type(permissions.autocasting), "matmul_precision", "highest")
    monkeypatch.setattr(permissions, "_deterministic", False)
    monkeypatch.setattr(tl.backends.cuda.matmul, "allow_tf32", True)
    x = tl.randn(8, 8)
    exact = x @ x
    tl.set_float32_matmul_precision("medium")
    tl.use_deterministic_algorithms(True, warn_only=True)
    with pytest.raises(ValueError, match="'low'"):
        tl.set_float32_matmul_precision("low")
    assert tl.get_float32_matmul_precision() == "medium"
    assert tl.are_deterministic_algorithms_enabled()
    assert tl.equal(x @ x, exact)
