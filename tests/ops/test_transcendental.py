import numpy as np
import pytest

from tests.support import check_expression, run_python


@pytest.mark.parametrize("row", ["x.logaddexp(y)", "x.xlogy(y)", "lib.xlogy(0, y)", "x.erfc()"])
def test_extreme_arguments(torch, row):
    x, y = np.array([[1e3], [-1e3], [25.0]]), np.array([1e3, 1e-300, -2e3])
    check_expression(torch, row, order=1, x=x, y=y)


def test_erf_on_symbols_leaves_scipy_unimported():
    code = """
        import sys, numpy as np
        from tinygrad_lite.kernels.elementwise.symbols import Symbol
        from tinygrad_lite.ops.transcendental import ERF
        print(ERF(Symbol("input", [0], np.dtype("float32"))).operation, "scipy" in sys.modules)
    """
    assert run_python(code) == "erf False"
