"""Training loops as people write them by hand: many small calls, and no optimiser."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from tinygrad_lite.benchmark.case import Case, Work, as_tensors, on_both


def _normal(torch: ModuleType, *shapes: tuple[int, ...], trained: int) -> list[Any]:
    random = np.random.default_rng(0)
    arrays = [np.asarray(0.3 * random.standard_normal(shape), np.float32) for shape in shapes]
    return as_tensors(torch, arrays, trained)


def _descend(torch: ModuleType, loss: Any, weights: Sequence[Any], rate: float) -> Sequence[Any]:
    loss.backward()
    with torch.no_grad():
        for weight in weights:
            weight -= rate * weight.grad
            weight.grad.zero_()
    return loss.item(), weights[0]


def _scalar_weights(torch: ModuleType) -> Work:
    a, b, c, d = weights = _normal(torch, (), (), (), (), trained=4)
    x = torch.linspace(-3, 3, 200)
    y = x.sin()

    def step() -> Sequence[Any]:
        prediction = a + b * x + c * x**2 + d * x**3
        return _descend(torch, (prediction - y).pow(2).sum(), weights, 1e-6)

    return step


def _embedding_mlp(torch: ModuleType) -> Work:
    weights = _normal(torch, (27, 10), (30, 200), (200,), (200, 27), (27,), trained=5)
    table, w1, b1, w2, b2 = weights
    random = np.random.default_rng(0)
    text = torch.from_numpy(random.integers(27, size=(1000, 4)))
    contexts, following = text[:, :3].clone(), text[:, 3].clone()

    def step() -> Sequence[Any]:
        batch = torch.from_numpy(random.integers(1000, size=32))
        hidden = torch.tanh(table[contexts[batch]].view(-1, 30) @ w1 + b1)
        loss = torch.nn.functional.cross_entropy(hidden @ w2 + b2, following[batch])
        for p in weights:
            p.grad = None
        loss.backward()
        for p in weights:
            p.data += -0.1 * p.grad
        return loss.item(), table

    return step


def _looped_attention(torch: ModuleType) -> Work:
    *weights, tokens, target = _normal(torch, *[(16, 16)] * 3, (6, 16), (6, 16), trained=3)

    def step() -> Sequence[Any]:
        queries, keys, values = (tokens @ weight for weight in weights)
        out = torch.zeros(6, 16)
        for i in range(6):
            scores = torch.zeros(6)
            for j in range(6):
                scores[j] = torch.dot(queries[i], keys[j]) / 4
            out[i] = torch.softmax(scores, 0) @ values
        return _descend(torch, ((out - target) ** 2).mean(), weights, 0.01)

    return step


def _sampled_policy(torch: ModuleType) -> Work:
    w1, b1, w2 = weights = _normal(torch, (32, 4), (32,), (2, 32), trained=3)
    states = np.random.default_rng(0).standard_normal((20, 4))
    linear = torch.nn.functional.linear

    def episode() -> Sequence[Any]:
        log_probs, rewards = [], []
        for state in states:
            observation = torch.from_numpy(state).float().unsqueeze(0)
            probabilities = linear(linear(observation, w1, b1).relu(), w2).softmax(1)
            policy = torch.distributions.Categorical(probabilities)
            action = policy.sample()
            log_probs.append(policy.log_prob(action))
            rewards.append(float(action.item() == (state[0] > 0)))
        _descend(torch, -(torch.cat(log_probs) * torch.tensor(rewards)).mean(), weights, 1e-4)
        return [policy.probs]  # the libraries draw different actions, so not the loss

    return episode


def _rebuilt_features(torch: ModuleType) -> Work:
    *weights, points = _normal(torch, (4, 1), (1,), (32,), trained=2)

    def step() -> Sequence[Any]:
        x = points.unsqueeze(1)
        features = torch.cat([x**power for power in range(1, 5)], 1)
        prediction = features @ weights[0] + weights[1]
        return _descend(
            torch, torch.nn.functional.smooth_l1_loss(prediction, x.cos()), weights, 0.1
        )

    return step


LOOPS = {
    "scalar weights updated under no_grad": _scalar_weights,
    "embedding MLP with p.data +=": _embedding_mlp,
    "attention with Python loops and item assignment": _looped_attention,
    "policy sampled one step at a time": _sampled_policy,
    "features rebuilt with cat in each step": _rebuilt_features,
}


def cases() -> Iterator[Case]:
    """Yield one step of each loop."""
    for name, loop in LOOPS.items():
        yield Case("hand-written loops", name, on_both(loop))
