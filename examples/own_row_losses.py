"""Four losses over classes, each written for one example and run as one kernel."""

import tinygrad_lite as torch
from tinygrad_lite.nn.functional import rowwise_loss


@rowwise_loss
def generalised_cross_entropy(input, target, q=0.7):
    """Cross-entropy that gives up on labels it cannot fit (Zhang and Sabuncu, 2018)."""
    return (1 - input.softmax(0)[target] ** q) / q


@rowwise_loss
def dice(input, target, smooth=1.0):
    """One minus the overlap of the probabilities with a target row (Milletari et al., 2016)."""
    p = input.softmax(0)
    return 1 - (2 * (p * target).sum() + smooth) / (
        (p * p).sum() + (target * target).sum() + smooth
    )


@rowwise_loss
def poly(input, target, epsilon=2.0):
    """Cross-entropy with more of the first term of its series in 1 - p (Leng et al., 2022)."""
    log_p = input.log_softmax(0)[target]
    return -log_p - epsilon * log_p.expm1()


@rowwise_loss
def z_loss(input, target, weight=1e-4):
    """Cross-entropy that also keeps the logits from drifting (Chowdhery et al., 2022)."""
    return weight * input.logsumexp(0) ** 2 - input.log_softmax(0)[target]


if __name__ == "__main__":
    torch.manual_seed(0)
    labels = torch.randint(4, (2000,))
    points = 3 * torch.eye(4)[labels] + torch.randn(2000, 4)
    noisy = torch.where(torch.rand(2000) < 0.3, torch.randint(4, (2000,)), labels)
    for loss in (generalised_cross_entropy, dice, poly, z_loss):
        model = torch.nn.Linear(4, 4)
        optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
        target = torch.eye(4)[noisy] if loss is dice else noisy
        for _ in range(100):
            optimizer.zero_grad()
            loss(model(points), target).backward()
            optimizer.step()
        accuracy = (model(points).argmax(1) == labels).float().mean()
        print(f"{loss.__name__} labels {accuracy:.0%} of the points correctly")
