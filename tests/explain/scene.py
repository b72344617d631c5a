"""A model with every kind of state, and a way to see that none of it changed."""

import io
import random
from collections import OrderedDict

import numpy as np
from matplotlib.figure import Figure

import tinygrad_lite as tl
from tinygrad_lite import nn

AWKWARD = '<b>"$\\bad{$ \\N &amp;'


class Net(nn.Module):
    def __init__(self, forward, **members):
        super().__init__()
        self.run = forward
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, *args, **kwargs):
        return self.run(self, *args, **kwargs)


def classifier(activation=nn.ReLU):
    """The 2-2-3 network of the tour."""
    model = nn.Sequential(OrderedDict(z=nn.Linear(2, 2), h=activation(), logits=nn.Linear(2, 3)))
    numbers = tl.tensor([1.0, -1, 1, 1, 0, -2, 2, -1, -1, 2, -1, -2, 1, 0, 2])
    nn.utils.vector_to_parameters(numbers, model.parameters())
    return model


class Running(nn.Module):
    """Subtracts running means, each kept up to date in its own way."""

    def __init__(self, size):
        super().__init__()
        for name in ("copied", "lerped", "rebound", "through_data", "new_data"):
            self.register_buffer(name, tl.zeros(size))
        self.register_buffer("count", tl.tensor(0))
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        with tl.no_grad():
            mean = x.mean(0)
            self.copied.copy_(0.5 * self.copied + mean)
            self.lerped.lerp_(mean, 0.1)
            self.rebound = 0.5 * self.rebound + mean
            self.through_data.data[0] += 1
            self.new_data.data = self.new_data.data + mean
            self.count += 1
        kept = self.copied + self.lerped + self.rebound + self.through_data + self.new_data
        return x - 0.1 * kept * self.count * self.calls


def stateful_model():
    tl.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 4), Running(4), nn.Dropout(0.3), nn.Tanh(), nn.Linear(4, 2))


def state_of(model):
    def of_tensor(t):
        grad = None if t.grad is None else of_tensor(t.grad)
        values = t.detach().numpy().tobytes()
        return id(t), t.data_ptr(), values, t._version_counter[0], t.requires_grad, grad

    return (
        [of_tensor(tensor) for tensor in (*model.parameters(), *model.buffers())],
        [(m.training, len(m._call_hooks), getattr(m, "calls", 0)) for m in model.modules()],
        tl.get_rng_state().tolist(),
        random.getstate(),
        np.random.get_state()[1].tobytes(),  # noqa: NPY002
        tl.is_grad_enabled(),
    )


def new_axes(projection=None):
    return Figure(dpi=40).add_subplot(projection=projection)


def render(ax):
    """Draw for real, which is when bad mathtext raises, and return the texts."""
    ax.figure.savefig(io.BytesIO(), format="raw")
    return [text.get_text() for text in ax.texts]
