import math

import pytest

import tinygrad_lite as lite


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("copies", [1, 20])
def test_nextafter_takes_one_step_of_its_own_dtype(real_torch, dtype, copies):
    def run(t):
        kind = getattr(t, dtype)
        values = [0.0, 1.0, math.inf, math.nan, t.finfo(kind).max, t.finfo(kind).tiny]
        x = t.tensor((values + [-v for v in values]) * copies, dtype=kind, requires_grad=True)
        result = t.nextafter(*t.meshgrid(x, x.detach()[:12], indexing="ij"))
        result.backward(t.ones_like(result))
        return repr([result.dtype, result.tolist(), x.grad.tolist()])

    assert run(lite) == run(real_torch)
