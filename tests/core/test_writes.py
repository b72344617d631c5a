"""A state machine takes views and writes through them, here and in PyTorch."""

import numpy as np
import pytest
from hypothesis import settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import tinygrad_lite as tl
from tests.support import assert_same, check_parity
from tinygrad_lite.core.ancestry import nodes_behind

# Each takes a matrix to a matrix. Means, unlike sums, keep the values well conditioned.
DERIVED = [
    "a.t()", "a[1:]", "a[:, ::2]", "a[-1:, :2]", "a[None][0]", "a.unsqueeze(1).squeeze(1)",
    "a[:1].t()[:, 0, None]", "a * 0.5", "a + b.mean()", "a.clone()",
    "a.contiguous().view(1, -1)", "a[0].view(-1, 1)", "a.permute(1, 0)[::2]", "a[[0, 0]]",
]  # fmt: skip
WRITES = [
    "a.mul_(0.5)", "a.add_(b.mean())", "a.zero_()", "a.copy_(b.mean())", "a.mul_(b.mean().tanh())",
    "a[:1] = b.mean()", "a[:, 1:] += 1", "a[:, :1] *= w[0, 0]", "a[a > 0.123] = w[1, 1]",
    "a[:, [0]] -= w[2, 2]", "a.copy_((a * 1).tanh())", "a.fill_(w[0, 1])",
]  # fmt: skip
PLACES = st.integers(0, 30)


class Views(RuleBasedStateMachine):
    def __init__(self, torch):
        super().__init__()
        start = np.random.default_rng(0).uniform(-1, 1, (3, 4))
        self.worlds = []
        for lib in (tl, torch):
            w = lib.tensor(start, requires_grad=True)
            self.worlds.append((lib, w, [w * 1, lib.tensor(start)]))

    def names(self, a, b):
        for _, w, tensors in self.worlds:
            yield tensors, {"a": tensors[a % len(tensors)], "b": tensors[b % len(tensors)], "w": w}

    @rule(source=st.sampled_from(DERIVED), a=PLACES, b=PLACES)
    def derive(self, source, a, b):
        for tensors, names in self.names(a, b):
            if (made := eval(source, names)).numel():
                tensors.append(made)

    @rule(source=st.sampled_from(WRITES), a=PLACES, b=PLACES)
    def write(self, source, a, b):
        for _, names in self.names(a, b):
            exec(source, names)

    @invariant()
    def values_and_two_derivatives_agree(self):
        found = []
        for lib, w, tensors in self.worlds:
            total = (w**3).sum() + sum((x.sin() * n).sum() for n, x in enumerate(tensors, 1))
            (slope,) = lib.autograd.grad(total, w, retain_graph=True)
            (recorded,) = lib.autograd.grad(total, w, create_graph=True)
            curvature = lib.autograd.grad(recorded.sum(), w, retain_graph=True)
            found.append([tensors, [x.requires_grad for x in tensors], slope, recorded, curvature])
        assert_same(*found)


def test_writes_through_views_agree_with_pytorch(torch):
    run_state_machine_as_test(lambda: Views(torch), settings=settings(stateful_step_count=12))


def test_a_view_of_a_tensor_reshaped_in_place_cannot_record_a_write():
    base, value = tl.zeros(2, 3), tl.ones(3, requires_grad=True)
    row = base[0]
    base.t_()
    with pytest.raises(RuntimeError, match="take the view again"):
        row.add_(value)
    assert not base.any()


def test_a_long_chain_of_views_adds_a_fixed_number_of_nodes_for_each_write():
    def nodes_after(writes):
        x = tl.ones(writes + 1, requires_grad=True)
        rest = whole = x * 1
        for _ in range(writes):
            rest = rest[1:]
            rest[0].mul_(2)
        count = len(nodes_behind([whole._edge]))
        whole.sum().backward()
        assert x.grad.tolist() == [1] + [2] * writes
        return count

    assert nodes_after(200) <= 10 * nodes_after(20)


@pytest.mark.parametrize(
    "view",
    [
        "b.expand(2, 3, 4)",
        "b.flatten().unfold(0, 4, 2)",
        "b.t()[1:, ::2]",
        "b[1, 2]",
        "b.diagonal()",
    ],
)
def test_a_view_follows_a_later_write_to_its_base(torch, view):
    def call(library, x):
        b = x.t().clone().t() if "flatten" not in view else x.clone()
        early = eval(view, {"b": b})
        b.mul_(x)
        return early * early

    check_parity(torch, call, np.arange(12.0).reshape(3, 4), order=2)


def test_a_part_of_an_expanded_tensor_that_repeats_nothing_is_writable():
    source = tl.ones(1, 2)
    expanded = source.expand(2, 2)
    expanded[0].contiguous().add_(1)
    assert source.tolist() == [[2, 2]]
    for write in (expanded.add_, expanded[:, 0].add_, expanded.fill_):
        with pytest.raises(RuntimeError, match="expanded"):
            write(1)


@pytest.mark.parametrize(
    "key", [1, slice(1, None), (1, ...), (None, 1), True, [1], (1, slice(None), slice(None))]
)
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_a_large_assignment(torch, key, dtype):
    def run(lib):
        image = (lib.arange(224 * 224 * 3) % 251).byte().view(224, 224, 3)
        batch = lib.zeros(2, 3, 224, 224, dtype=getattr(lib, dtype))
        batch[key] = image.permute(2, 0, 1).to(batch.dtype if key in (True, [1]) else lib.uint8)
        return batch.numpy()

    np.testing.assert_array_equal(run(tl), run(torch), strict=True)


def test_a_large_assignment_may_overlap_its_value_and_has_to_fit():
    x = tl.arange(400 * 400).view(400, 400)
    want = x.T.clone()
    x[:] = x.T
    with pytest.raises(RuntimeError, match="cannot assign"):
        x[1:] = tl.zeros(400, 400)
    assert tl.equal(x, want)


@pytest.mark.parametrize("size", [3, 1 << 15])
def test_a_negative_number_wraps_round_in_bytes(torch, size):
    def run(lib):
        x, y = lib.zeros(2, size, dtype=lib.uint8)
        x[x == 0], x[0], x[1:2] = -1, -2, -3
        with pytest.raises(RuntimeError):
            x[0] = -256
        return x.tolist(), y.fill_(-1).tolist()

    assert run(tl) == run(torch)
