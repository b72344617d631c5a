import pytest

import tinygrad_lite as tl
from tests.support import assert_same
from tinygrad_lite.utils import data


def values(dataset, **options):
    return sorted(n for (batch,) in data.DataLoader(dataset, 2, **options) for n in batch.tolist())


class Negates:
    def __getitem__(self, index):
        return (-super().__getitem__(index)[0],)


@pytest.mark.filterwarnings("ignore:.*(empty|Length of split)")
@pytest.mark.parametrize("lengths", [[7, 4], [0, 11], [0.5, 0.25, 0.25], [0.99, 0.01], [1]])
@pytest.mark.parametrize("own_generator", [False, True])
def test_random_split_matches_pytorch(torch, lengths, own_generator):
    def run(lib):
        lib.manual_seed(3)
        options = {"generator": lib.Generator().manual_seed(4)} if own_generator else {}
        parts = lib.utils.data.random_split(range(11), lengths, **options)
        return [part.indices for part in parts], lib.rand(1)

    assert_same(run(tl), run(torch))


@pytest.mark.parametrize("lengths", [[3, 3], [0.5, 0.4], [6, -1], [1.5, -0.5]])
def test_random_split_refuses_lengths_that_do_not_fit(lengths):
    with pytest.raises(ValueError, match=str(lengths[0])):
        data.random_split(range(5), lengths)


def test_indexing_matches_pytorch(torch):
    def run(lib):
        whole = lib.utils.data.TensorDataset(lib.arange(10.0).view(5, 2), lib.arange(5))
        part = lib.utils.data.Subset(whole, [4, 1, 2])
        joined = whole + part
        looked_up = [whole[-1], whole[1:3], part[-1], part[[0, 2]], part[:2], joined[-3]]
        return looked_up, list(joined), joined.cumulative_sizes

    assert_same(run(tl), run(torch))


@pytest.mark.parametrize(
    "misuse",
    [
        "data.TensorDataset(lib.ones(2), lib.ones(3))",
        "data.ConcatDataset([])",
        "data.ConcatDataset([data.ChainDataset([])])",
        "data.ConcatDataset([[1]])[1]",
        "data.ConcatDataset([[1]])[-2]",
        "list(iter(data.ChainDataset([[1]])))",
        "data.Dataset()[0]",
    ],
)
def test_misuse_raises_as_in_pytorch(torch, misuse):
    with pytest.raises((AssertionError, IndexError, ValueError, NotImplementedError)) as theirs:
        eval(misuse, {"lib": torch, "data": torch.utils.data})
    with pytest.raises(theirs.type):
        eval(misuse, {"lib": tl, "data": data})


@pytest.mark.parametrize("shuffle", [False, True])
def test_tensors_and_their_subsets_are_read_a_batch_at_a_time(monkeypatch, shuffle):
    monkeypatch.delattr(data.TensorDataset, "__getitem__")

    class Named(data.TensorDataset):
        name = "counting"

    nested = data.Subset(data.Subset(Named(tl.arange(9)), range(4, 9)), [0, 2, -1])
    assert values(nested, shuffle=shuffle) == [4, 6, 8]


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_subclass_that_changes_samples_is_not_bypassed(shuffle):
    class Tensors(Negates, data.TensorDataset):
        pass

    class Part(Negates, data.Subset):
        pass

    class PartInBatches(Negates, data.Subset):
        def __getitems__(self, indices):
            return [(-value,) for (value,) in super().__getitems__(indices)]

    plain, negated = data.TensorDataset(tl.arange(3)), Tensors(tl.arange(3))
    parts = [data.Subset(negated, range(3)), Part(plain, range(3)), PartInBatches(plain, range(3))]
    for dataset in [negated, *parts]:
        assert values(dataset, shuffle=shuffle) == [-2, -1, 0]


def test_a_wrapper_that_forwards_attributes_is_not_bypassed():
    class Wrapper:
        inner = data.TensorDataset(tl.arange(3))

        def __getattr__(self, name):
            return getattr(self.inner, name)

        def __getitem__(self, index):
            return (-self.inner[index][0],)

    assert values(Wrapper(), sampler=range(3)) == [-2, -1, 0]


@pytest.mark.parametrize(("offered", "expected"), [(True, [0, 10, 20]), (False, [0, 1, 2])])
def test_a_dataset_may_offer_or_withhold_its_own_reader(offered, expected):
    class Counting(data.Dataset):
        def __getitem__(self, index):
            return (index,)

        def __len__(self):
            return 3

        def __batch_reader__(self):
            return (lambda rows: [tl.tensor(rows * 10)]) if offered else None

    assert values(Counting(), shuffle=True) == expected


def test_fractions_may_add_up_to_a_rounding_error_above_one():
    parts = tl.utils.data.random_split(range(100), [0.33, 0.56, 0.11])
    assert [len(part) for part in parts] == [33, 56, 11]
