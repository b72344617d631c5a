"""Planted faults, and reading a check's report of one."""

import pytest

import tinygrad_lite as tl
from tinygrad_lite import nn


def report(check, *arguments, **options):
    """Return the first line of the failure, and the names that its code defines."""
    with pytest.raises(AssertionError) as raised:
        check(*arguments, **options)
    assert raised.type is AssertionError
    message, names = str(raised.value), {}
    exec(message[message.index("import tinygrad_lite") :], names)
    return message.splitlines()[0], names


def naive_softmax(x):
    return x.exp() / x.exp().sum(-1, keepdim=True)


def steeper(x):
    """The identity, with a gradient that is 1% too large."""
    return x + 0.01 * (x - x.detach())


class AddRow(tl.autograd.Function):
    """Adds a row to a matrix, and forgets to sum the row's gradient over the batch."""

    @staticmethod
    def forward(ctx, matrix, row):
        return matrix + row

    @staticmethod
    def backward(ctx, grad):
        return grad, grad[0]


class Layer(nn.Module):
    """Applies a function to the input, and to a parameter if given one."""

    def __init__(self, function, weight=None):
        super().__init__()
        self.function = function
        self.weight = None if weight is None else nn.Parameter(weight)

    def forward(self, x):
        return self.function(x, *self.parameters())
