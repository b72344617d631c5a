"""Random graphs that use each value many times, where gradients share and reuse memory."""

import random

import numpy as np
import pytest

import tinygrad_lite as tl

STEPS = [
    "a + b", "a - b", "a * b", "a + 1", "-a", "a.tanh()", "a.clone()", "a.T", "a.T.contiguous()",
    "a.reshape(-1).reshape(n, n)", "a.flip(0)", "a.softmax(1)", "a.log_softmax(0)", "a @ b / n",
    "a.mean(0, keepdim=True).expand(n, n)", "a.sum(1, keepdim=True) / n + b", "a.mean() * b",
    "a + b.mean(1)", "a[0] + b", "a[order]", "a[:, order] + a", "lib.cat([a[:1], b[1:]])",
    "lib.stack([a, b]).mean(0)", "lib.stack([a, a]).sum(0)", "a.where(mask, b)", "a.cumsum(0) / n",
    "a.clone().add_(b)", "a.clone().mul_(2)", "a.double().float()", "F.layer_norm(a, (n,))",
    "F.linear(a, b, a[0]) / n", "F.mse_loss(a, b) + a", "F.cross_entropy(a, order) * b",
    "F.adaptive_avg_pool2d(a[None], 1)[0] + b", "sum(a.unbind(0)[:2]) + b", "written(a, b)",
]  # fmt: skip


def written(a, b):
    out = a.clone()
    out[1], out[:, 0] = b[0], out[:, 0] + b[:, 1]
    return out


def gradients(n, seed):
    choose, numbers = random.Random(seed), np.random.default_rng(seed)
    leaves = [tl.tensor(numbers.standard_normal((n, n), "f"), requires_grad=True) for _ in "xy"]
    order, mask = tl.tensor(numbers.integers(n, size=n)), tl.tensor(numbers.random((n, n)) < 0.5)
    scope = dict(lib=tl, F=tl.nn.functional, n=n, order=order, mask=mask, written=written)  # noqa: C408
    values = list(leaves)
    for _ in range(8):
        operands = {"a": choose.choice(values), "b": choose.choice(values)}
        values.append(eval(choose.choice(STEPS), scope | operands))
    ends = ["v.mean()", "v.sum() / n**2", "v.mean(0).sum() / n", "(v * v).mean()"]
    total = sum(eval(choose.choice(ends), {"v": v, "n": n}) for v in choose.sample(values, 10))
    # Recorded gradients are never overwritten, so they show what the arrays should come to.
    expected = tl.autograd.grad(total, leaves, create_graph=True)
    for _ in range(2):
        total.backward(retain_graph=True)
    return [leaf.grad / 2 for leaf in leaves], expected


@pytest.mark.parametrize("n", [3, 24, 70, 370])  # on each side of the sizes that choose a path
def test_gradients_on_arrays_agree_with_recorded_ones(n):
    for seed in range(40 if n < 100 else 8):
        for got, want in zip(*gradients(n, seed), strict=True):
            assert (got - want).abs().max() <= 1e-4 * want.abs().max(), seed
