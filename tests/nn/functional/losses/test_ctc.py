import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.support import check_parity
from tinygrad_lite.nn import functional as F

pytestmark = pytest.mark.usefixtures("kernels")


def scores(*shape):
    return np.random.default_rng(0).normal(size=shape)


@given(
    st.integers(0, 2**32),
    st.sampled_from(["none", "mean", "sum"]),
    st.sampled_from([np.float32, np.float64]),
    st.booleans(),
    st.booleans(),
)
def test_matches_pytorch(torch, seed, reduction, dtype, concatenated, zero_infinity):
    random = np.random.default_rng(seed)
    time, count, classes, width = map(int, random.integers([1, 1, 2, 1], [30, 5, 20, 19]))
    blank = int(random.integers(classes))
    targets = (blank + random.integers(1, classes, (count, width))) % classes
    frames, lengths = random.integers(1, time + 1, count), random.integers(0, width + 1, count)
    if concatenated:
        targets = targets[np.arange(width) < lengths[:, None]]

    def call(lib, x, *rest):
        log_probs = x.log_softmax(2)
        # PyTorch's float32 recurrence is not accurate enough to be the oracle.
        log_probs = log_probs.double() if lib is torch else log_probs
        return lib.nn.CTCLoss(blank, reduction, zero_infinity)(log_probs, *rest).to(x.dtype)

    x = random.normal(size=(count, time, classes)).astype(dtype).swapaxes(0, 1)
    check_parity(torch, call, x, targets, frames, lengths)


def test_a_long_batch_of_confident_frames(torch):
    targets = np.random.default_rng(1).integers(1, 6, (40, 17), np.int32)
    lengths = tuple(n % 18 for n in range(40))

    def call(lib, x, y):
        return lib.nn.functional.ctc_loss(x.log_softmax(2), y, (60,) * 40, lengths)

    check_parity(torch, call, scores(60, 40, 6) * 200, targets)


@pytest.mark.parametrize("frames", [0, 4])
@pytest.mark.parametrize("target", [[], [2, 2]])
def test_unbatched(torch, frames, target):
    def call(lib, x, *rest):
        return lib.nn.functional.ctc_loss(x.log_softmax(1), *rest, reduction="none")

    check_parity(torch, call, scores(5, 3), np.array(target, np.int64), frames, len(target))


def test_derivatives_are_true_for_unnormalised_and_masked_scores():
    def by_enumeration(x):
        total = 0
        for path in itertools.product(range(3), repeat=4):
            if [label for label, _ in itertools.groupby(path) if label] == [1, 2]:
                total = total + x[np.arange(4), np.array(path)].sum().exp()
        return -total.log()

    def derivatives(loss):
        x = tl.tensor(np.where(np.eye(4, 3, -1), -np.inf, scores(4, 3)), requires_grad=True)
        (plain,) = tl.autograd.grad(loss(x), x)
        (first,) = tl.autograd.grad(loss(x), x, create_graph=True)
        (second,) = tl.autograd.grad((first**2).sum(), x)
        return [value.detach().numpy() for value in (loss(x), plain, first, second)]

    ours = derivatives(lambda x: F.ctc_loss(x, tl.tensor([1, 2]), 4, 2, reduction="sum"))
    for got, want in zip(ours, derivatives(by_enumeration), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-13, equal_nan=False)


def test_nan_spoils_its_own_example_unless_it_is_padding():
    x = scores(4, 2, 3)
    x[3, :, 1] = np.nan
    x = tl.tensor(x, requires_grad=True)
    loss = F.ctc_loss(x, tl.tensor([[1, -5], [1, 99]]), (4, 3), (1, 1), 0, "none", True)
    loss.sum().backward()
    assert loss.isnan().tolist() == [True, False]
    assert x.grad[:, 0].isnan().all()
    assert x.grad[:, 1].isfinite().all()


@pytest.mark.parametrize(
    ("targets", "frames", "lengths", "message"),
    [
        ([[1], [3]], (4, 4), (1, 1), "from 0 to 2.*got 3"),
        ([[1], [-1]], (4, 4), (1, 1), "got -1"),
        ([[1], [0]], (4, 4), (1, 1), "not the blank"),
        ([[1], [1.5]], (4, 4), (1, 1), "not whole"),
        ([[1], [1]], (4, 5), (1, 1), "input_lengths must be from 0 to 4"),
        ([[1], [1]], (4, -1), (1, 1), "input_lengths must be from 0 to 4"),
        ([[1], [1]], (4, 4), (1, 2), "target_lengths must be from 0 to 1"),
        ([1, 1], (4, 4), (3, -1), "target_lengths must be from 0 to 2"),
        ([1, 1], (4, 4), (1, 2), "add up to 3"),
        ([1, 1], (4, 4), (1, 0), "add up to 1"),
        ([1, 1], (4,), (1, 1), "each of 2 inputs"),
        ([[1]], (4, 4), (1, 1), "padded to shape"),
    ],
)
def test_bad_labels_and_lengths_raise(targets, frames, lengths, message):
    with pytest.raises(RuntimeError, match=message):
        F.ctc_loss(tl.zeros(4, 2, 3), tl.tensor(targets), frames, lengths)
