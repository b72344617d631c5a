import collections
import types

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.support import assert_same
from tinygrad_lite.utils.data import default_collate

Pair = collections.namedtuple("Pair", "left right")
SAMPLES = [
    "n", "n / 2", "n > 0", "str(n)", "b'ab'", "np.float32(n)", "np.float64(n)", "np.uint8(n)",
    "np.bool_(n)", "np.array(n)", "np.ones((2, 3)).T * n", "np.ones(2, ['f4', 'f8'][n % 2])",
    "lib.tensor(n)", "lib.ones(2, 0)", "[n, [n, 'a']]", "(lib.ones(2), n)", "()", "range(n, n + 2)",
    "Pair(n, {'a': np.ones(2), 'b': 'c'})", "collections.OrderedDict(b=n, a=1.0)",
    "collections.defaultdict(list, a=n)", "types.MappingProxyType({'a': n})",
    "collections.deque([n, n])",
]  # fmt: skip


def assert_same_nest(ours, theirs):
    if hasattr(theirs, "detach"):
        return assert_same(ours, theirs)
    assert type(ours) is type(theirs)
    if isinstance(theirs, collections.abc.Mapping):
        return assert_same_nest(list(ours.items()), list(theirs.items()))
    if isinstance(theirs, list | tuple | collections.deque):
        return [assert_same_nest(*pair) for pair in zip(ours, theirs, strict=True)]
    return assert_same(ours, theirs)


@pytest.mark.parametrize("function", ["default_collate", "default_convert"])
@pytest.mark.parametrize("sample", SAMPLES)
def test_matches_pytorch(torch, function, sample):
    def run(lib):
        names = {"lib": lib, "np": np, "collections": collections, "types": types, "Pair": Pair}
        return getattr(lib.utils.data, function)([eval(sample, names | {"n": n}) for n in range(3)])

    assert_same_nest(run(tl), run(torch))


@pytest.mark.parametrize(
    ("batch", "error", "message"),
    [
        ([None], TypeError, "NoneType"),
        ([np.array(["a"])], TypeError, "arrays of numbers"),
        ([[1], [1, 2]], RuntimeError, "equal size"),
        ([np.ones(1), np.ones(2)], RuntimeError, "equal size"),
        ([tl.ones(1), tl.ones(2)], RuntimeError, "equal size"),
    ],
)
def test_samples_that_make_no_batch_raise(batch, error, message):
    with pytest.raises(error, match=message):
        default_collate(batch)
