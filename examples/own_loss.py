"""A loss of your own, compiled into the same loop as the built-in ones.

Time it with `python -m tinygrad_lite.benchmark examples/own_loss.py:pinball`.
"""

import tinygrad_lite as torch
from tinygrad_lite.nn.functional import pointwise_loss


@pointwise_loss
def pinball(input, target, quantile=0.9):
    """The loss whose minimum lies at a quantile of the targets."""
    miss = target - input
    return torch.maximum(quantile * miss, (quantile - 1) * miss)


if __name__ == "__main__":
    torch.manual_seed(0)
    samples = torch.randn(100_000)
    estimate = torch.zeros((), requires_grad=True)
    optimizer = torch.optim.SGD([estimate], lr=1.0)
    for _ in range(100):
        optimizer.zero_grad()
        pinball(estimate, samples, quantile=0.975).backward()
        optimizer.step()
    print(f"97.5% of a standard normal lies below {estimate:.2f}")
