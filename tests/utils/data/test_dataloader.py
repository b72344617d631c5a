import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.support import assert_same, check_parity
from tinygrad_lite.utils import data

SAMPLERS = [
    "None",
    "data.SequentialSampler(rows)",
    "data.RandomSampler(rows, generator=generator)",
    "data.RandomSampler(rows, num_samples=2 * size + 1, generator=generator)",
    "data.RandomSampler(rows, True, 64, generator)",
    "data.RandomSampler(rows, True, 70, generator)",
    "data.SubsetRandomSampler(range(0, size, 2), generator)",
    "data.WeightedRandomSampler([1 + row for row in range(size)], 9, generator=generator)",
    "data.WeightedRandomSampler([1 + row for row in range(size)], size, False, generator)",
    "[-1, 0, 0]",
    "lib.arange(size)",
    "np.arange(size)",
]
DATASETS = [
    "whole",
    "list(whole)",
    "data.Subset(whole, range(size - 1, -1, -1))",
    "data.Subset(data.Subset(whole, lib.randperm(size)), list(range(size)))",
    "data.ConcatDataset([data.Subset(whole, [0]), data.Subset(whole, range(1, size))])",
]


def table(lib, size):
    strided = lib.arange(size * 3.0).reshape(3, size).t()
    return lib.utils.data.TensorDataset(strided, lib.arange(size), lib.ones(size, 2, 0))


def two_epochs(lib, loader, generator):
    """Return the batches, with draws among them that show where each random stream stands."""
    seen = [len(loader)]
    for _ in range(2):
        batches = iter(loader)
        seen.append(lib.rand(1))
        seen += [(batch, lib.rand(1), lib.rand(1, generator=generator)) for batch in batches]
        seen += [lib.rand(1), lib.rand(1, generator=generator)]
    return seen


@pytest.mark.parametrize("sampler", ["shuffle", *SAMPLERS])
@given(
    dataset=st.sampled_from(DATASETS),
    size=st.integers(1, 12),
    batch_size=st.sampled_from([None, 1, 3, 4, 40]),
    drop_last=st.booleans(),
    own_generator=st.booleans(),
    seed=st.integers(0, 2**40),
)
def test_batches_and_random_streams_match_pytorch(
    torch, sampler, dataset, size, batch_size, drop_last, own_generator, seed
):
    def run(lib):
        lib.manual_seed(seed)
        generator = lib.Generator().manual_seed(seed + 1) if own_generator else None
        names = {"lib": lib, "np": np, "data": lib.utils.data, "generator": generator}
        names |= {"size": size, "whole": table(lib, size)}
        names["rows"] = eval(dataset, names)
        order = {"shuffle": True} if sampler == "shuffle" else {"sampler": eval(sampler, names)}
        options = {"drop_last": drop_last and bool(batch_size), "generator": generator}
        loader = lib.utils.data.DataLoader(names["rows"], batch_size, **order, **options)
        return two_epochs(lib, loader, generator)

    assert_same(run(tl), run(torch))


@pytest.mark.filterwarnings("ignore:.*(worker processes|fork)")
@pytest.mark.parametrize("persistent", [False, True])
def test_asking_for_workers_draws_as_pytorch_does(torch, persistent):
    def run(lib):
        lib.manual_seed(0)
        rows = lib.utils.data.TensorDataset(lib.arange(10))
        options = {"shuffle": True, "num_workers": 1, "persistent_workers": persistent}
        return two_epochs(lib, lib.utils.data.DataLoader(rows, 3, **options), None)

    assert_same(run(tl), run(torch))


@pytest.mark.parametrize(("batch_size", "drop_last"), [(None, False), (3, False), (3, True)])
def test_streams_match_pytorch(torch, batch_size, drop_last):
    def run(lib):
        class Noise(lib.utils.data.IterableDataset):
            def __iter__(self):
                return ((lib.rand(2), np.int32(place)) for place in range(4))

            def __len__(self):
                return 4

        lib.manual_seed(0)
        loader = lib.utils.data.DataLoader(Noise() + Noise(), batch_size, drop_last=drop_last)
        return two_epochs(lib, loader, None)

    assert_same(run(tl), run(torch))


def test_gradients_reach_the_dataset(torch):
    def call(lib, x):
        rows = lib.utils.data.TensorDataset(x * x)
        return next(iter(lib.utils.data.DataLoader(rows, batch_sampler=[[2, 0, 2, -1]])))

    check_parity(torch, call, np.arange(8.0).reshape(4, 2), order=2)


def test_batches_are_contiguous_copies():
    rows = table(tl, 5)
    for batch in next(iter(data.DataLoader(rows, 5))):
        assert batch.is_contiguous()
        batch.zero_()
    assert_same(rows.tensors, table(tl, 5).tensors)


@pytest.mark.parametrize("replacement", [False, True])
def test_samplers_are_lazy(replacement):
    rows = table(tl, 5)
    sampler = data.RandomSampler(rows, replacement, num_samples=10**12)
    loader = data.DataLoader(rows, 8, sampler=sampler, num_workers=2)
    assert len(loader) == len(iter(loader)) == 10**12 // 8
    assert [len(batch[0]) for batch in itertools.islice(loader, 3)] == [8, 8, 8]
    assert 0 <= next(iter(sampler)) < 5


def test_keys_need_not_be_integers():
    loader = data.DataLoader({"a": 1, "b": 2}, 2, sampler="ba")
    assert [batch.tolist() for batch in loader] == [[2, 1]]
    loader = data.DataLoader(data.TensorDataset(tl.arange(4)), 2, sampler=[[0, 1], [3, 2]])
    assert [batch.tolist() for (batch,) in loader] == [[[0, 1], [3, 2]]]


def test_a_collate_function_gets_the_samples():
    loader = data.DataLoader(table(tl, 3), 2, shuffle=True, collate_fn=lambda batch: batch)
    assert [[type(sample) for sample in batch] for batch in loader] == [[tuple, tuple], [tuple]]


def test_an_epoch_carries_on_after_a_bad_index():
    batches = iter(data.DataLoader(data.TensorDataset(tl.arange(3)), sampler=[3, 1]))
    with pytest.raises(IndexError, match="3"):
        next(batches)
    assert next(batches)[0].tolist() == [1]


@pytest.mark.parametrize(
    "misuse",
    [
        "DataLoader([1], 0)",
        "DataLoader([1], 2.0)",
        "DataLoader([1], True)",
        "DataLoader([], shuffle=True)",
        "DataLoader([1], shuffle=True, sampler=[0])",
        "DataLoader([1], 2, batch_sampler=[[0]])",
        "DataLoader([1], None, drop_last=True)",
        "DataLoader([1], drop_last=1)",
        "DataLoader([1], num_workers=-1)",
        "DataLoader([1], prefetch_factor=2)",
        "DataLoader([1], persistent_workers=True)",
        "DataLoader(ChainDataset([]), shuffle=True)",
        "setattr(DataLoader([1]), 'batch_size', 2)",
        "RandomSampler([1], replacement=1)",
        "RandomSampler([1], num_samples=0)",
        "WeightedRandomSampler([[1.0]], 1)",
        "WeightedRandomSampler([1.0], 0)",
    ],
)
def test_misuse_raises_as_in_pytorch(torch, misuse):
    with pytest.raises((ValueError, TypeError)) as theirs:
        eval(misuse, {**vars(torch.utils.data)})
    with pytest.raises(theirs.type):
        eval(misuse, {**vars(data)})
