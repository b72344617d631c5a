import numpy as np
import pytest

from tests.strategies import sample
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.movement import lookups
from tinygrad_lite.kernels.movement.lookups import Lookup

CASES = [
    ((50, 70), (900,), Lookup(0)),
    ((50, 3), (30, 20), Lookup(0, wraps=True)),
    ((300, 50), (77,), Lookup(1, wraps=True)),
    ((999,), (40_000,), Lookup(0)),
    ((3, 5, 6, 35), (300,), Lookup(1, 2)),
    ((300, 50), (300, 77), Lookup(1, each=True)),
    ((50, 70), (400, 70), Lookup(0, each=True)),
    ((9, 5, 40), (8, 30, 33), Lookup(1, each=True)),
]


def operands(shape, index_shape, lookup, dtype="float32"):
    length = int(np.prod(shape[lookup.axis : lookup.axis + lookup.span]))
    index = np.random.default_rng(1).integers(-length * lookup.wraps, length, index_shape)
    return sample(shape, dtype), index, length


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "bool"])
@pytest.mark.parametrize(("shape", "index_shape", "lookup"), CASES)
def test_kernels_match_numpy_exactly_on_any_number_of_threads(
    monkeypatch, shape, index_shape, lookup, dtype
):
    table, index, _ = operands(shape, index_shape, lookup, dtype)

    def results(enabled, threads):
        monkeypatch.setattr(settings, "enabled", enabled)
        monkeypatch.setattr(settings, "threads", threads)
        taken = lookups.take(table, index, lookup)
        strided = lookups.take(np.asfortranarray(table), index.astype(np.int32), lookup)
        values = sample(taken.shape, dtype, seed=2)
        written = [lookups.put(table.copy(), index, lookup, values, add) for add in (True, False)]
        narrow = lookups.put(table.copy(), index.astype(np.int32), lookup, values, True)
        return taken, strided, narrow, *written

    for threads in (1, 3):
        for got, want in zip(results(True, threads), results(False, threads), strict=True):
            np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize(("shape", "index_shape", "lookup"), CASES)
def test_positions_out_of_range_raise(kernels, shape, index_shape, lookup):
    table, index, length = operands(shape, index_shape, lookup)
    for bad in (length, -length * lookup.wraps - 1, 2**62, -(2**63)):
        index.flat[-1] = bad
        with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
            lookups.take(table, index, lookup)
        with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
            lookups.put(table, index, lookup, 1, True)
