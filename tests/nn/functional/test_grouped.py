import numpy as np
import pytest

import tinygrad_lite as tl

ENDS = [4, 4, 12]


@pytest.mark.parametrize(
    "shapes",
    [[(12, 8), (3, 8, 4)], [(3, 4, 8), (8, 12)], [(4, 12), (12, 8)], [(3, 4, 8), (3, 8, 4)]],
    ids=str,
)
def test_values_and_gradients_are_pytorchs(shapes, real_torch):
    def run(library):
        random = np.random.default_rng(0)
        a, b = (library.tensor(random.random(s, np.float32), requires_grad=True) for s in shapes)
        offs = None if a.ndim == b.ndim == 3 else library.tensor(ENDS, dtype=library.int32)
        out = library.nn.functional.grouped_mm(a, b, offs=offs)
        out.square().sum().backward()
        return out.detach(), a.grad, b.grad

    for got, want in zip(run(tl), run(real_torch), strict=True):
        np.testing.assert_allclose(got.numpy(), want.numpy(), rtol=1e-5, strict=True)


def test_rows_past_the_last_group_give_zeros():
    out = tl.nn.functional.grouped_mm(tl.ones(3, 2), tl.ones(2, 2, 1), offs=tl.tensor([1, 2]))
    assert out.tolist() == [[2], [2], [0]]


@pytest.mark.parametrize("ends", [[2, 1], [1, 4], [3], [1.0, 3.0]], ids=str)
def test_bad_offsets_are_refused(ends):
    with pytest.raises(RuntimeError, match="offs must"):
        tl.nn.functional.grouped_mm(tl.ones(3, 2), tl.ones(2, 2, 1), offs=tl.tensor(ends))
