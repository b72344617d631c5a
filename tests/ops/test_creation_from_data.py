import collections

import numpy as np
import pandas as pd
import pytest

import tinygrad_lite as tl
from tinygrad_lite.testing import assert_close
from tinygrad_lite.utils.data import default_collate


class Convertible:
    def __init__(self, array):
        self.array = np.asarray(array)

    def __array__(self, dtype=None, copy=None):
        return self.array


FRAME = pd.DataFrame({"age": [16777217.0, 0.1, 3], "count": [1, 2, 3]}, index=[7, 5, 6])
DATA = {
    "frame": FRAME,
    "float32 frame": FRAME.astype("float32"),
    "empty frame": FRAME[:0],
    "series": FRAME["age"],
    "row": FRAME.iloc[0],
    "integers": FRAME["count"],
    "mask": FRAME["count"] > 1,
    "nullable": pd.Series([1.5, 0.1], dtype="Float64"),
    "categorical": pd.Series([3, 1, 3], dtype="category"),
    "index": FRAME.index,
    "matrix": Convertible([[0.1, 2]]),
    "scalar": Convertible(0.1),
}
MAKERS = [tl.tensor, tl.as_tensor, tl.Tensor, tl.DoubleTensor, tl.LongTensor, tl.ones(1).new_tensor]


@pytest.mark.parametrize("data", DATA.values(), ids=DATA)
def test_what_has_array_is_read_as_that_array(data):
    array = np.array(data)
    for make in MAKERS:
        assert_close(make(data), make(array), rtol=0, atol=0)
        assert_close(make([(data, data)]), make(np.array([(array, array)])), rtol=0, atol=0)
    assert_close(default_collate([data, data]).numpy(), np.stack([array, array]), rtol=0, atol=0)
    tl.as_tensor(data).zero_()
    np.testing.assert_array_equal(data, array)


def test_indices():
    x = tl.arange(4) * 10
    assert x[FRAME["count"]].tolist() == [10, 20, 30]
    assert x[1:][FRAME["count"] > 1].tolist() == [20, 30]
    assert x[Convertible(2)].tolist() == 20
    x[FRAME["count"]] = 1
    assert x.tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("make", MAKERS)
def test_what_is_no_number_is_refused(make):
    dates = pd.Series(pd.to_datetime(["2020-01-01"]))
    for data in ["ab", ["ab"], [1.0, None], {0: 1.0}, {1.0}, FRAME.assign(name="a"), dates]:
        with pytest.raises(TypeError, match="real numbers"):
            make(data)


@pytest.mark.parametrize("make", [*MAKERS, tl.ones(2).__getitem__])
def test_endless_nesting_is_refused(make):
    twice = []
    twice += [twice, twice]
    for data in [twice, collections.UserString("ab")]:
        with pytest.raises(ValueError, match="holds itself"):
            make(data)
