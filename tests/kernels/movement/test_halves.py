"""The casts between half precision and float32, against NumPy's and ml_dtypes' own."""

import numpy as np
import pytest

from tinygrad_lite.core import dtypes
from tinygrad_lite.kernels.movement import copies


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[:, 3:-4], np.s_[::-2], np.s_[:, ::2]])
@np.errstate(all="ignore")
def test_every_value_and_every_tie(name, part):
    half, wide = getattr(dtypes, name).numpy, np.dtype(np.float32)
    every = np.arange(1 << 16, dtype=np.uint16).view(half)
    values = every.astype(wide)
    ties = values[:-1] / 2 + values[1:] / 2
    anything = np.random.default_rng(0).integers(0, 1 << 32, 1 << 16, np.uint32).view(wide)
    near = [values[1:], ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), anything[1:]]
    for source, dtype in [(np.stack([every] * 5)[part], wide), (np.stack(near)[part], half)]:
        for x in (source, source.T):
            got, want = copies.recast(x, dtype).astype(wide), x.astype(dtype).astype(wide)
            np.testing.assert_array_equal(got, want)
            assert (np.signbit(got) == np.signbit(want))[want == 0].all()
