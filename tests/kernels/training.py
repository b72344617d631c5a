"""A training run large enough to put every kind of kernel on the pool."""

import numpy as np

import tinygrad_lite as tl
from tinygrad_lite import nn


def new_model():
    tl.manual_seed(0)
    model = nn.Sequential(nn.Linear(96, 256), nn.ReLU(), nn.Linear(256, 70))
    return model, tl.randn(300, 96), tl.randint(0, 70, (300,))


def train(model, x, labels):
    """Return the loss at each step, and the final parameters as bytes."""
    criterion, optimizer = nn.CrossEntropyLoss(), tl.optim.Adam(model.parameters())
    losses = []
    for _ in range(8):
        optimizer.zero_grad()
        loss = criterion(model(x), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses, b"".join(np.asarray(p.detach()).tobytes() for p in model.parameters())
