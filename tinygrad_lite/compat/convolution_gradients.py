"""`nn.grad`: a convolution's gradients as functions, for hand-written backward passes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.autograd import grad
from tinygrad_lite.core.modes import enable_grad, is_grad_enabled
from tinygrad_lite.nn import functional as F


def _transposed(
    linear: Callable[[Tensor], Tensor], size: Sequence[int], other: Tensor, grad_output: Tensor
) -> Tensor:
    # A linear function has the same derivative everywhere, so zeros stand for its argument.
    recorded = is_grad_enabled() and (other.requires_grad or grad_output.requires_grad)
    with enable_grad():
        zeros = grad_output.new_zeros(tuple(size), requires_grad=True)
        return grad(linear(zeros), zeros, grad_output, create_graph=recorded)[0]


def _gradients(convolve: Callable[..., Tensor]) -> tuple[Callable[..., Tensor], ...]:
    def of_input(
        input_size: Sequence[int], weight: Tensor, grad_output: Tensor, *args: Any, **kwargs: Any
    ) -> Tensor:
        """Return the input's gradient. The other arguments are those that follow the bias."""
        return _transposed(
            lambda x: convolve(x, weight, None, *args, **kwargs), input_size, weight, grad_output
        )

    def of_weight(
        input: Tensor, weight_size: Sequence[int], grad_output: Tensor, *args: Any, **kwargs: Any
    ) -> Tensor:
        """Return the weight's gradient. The other arguments are those that follow the bias."""
        return _transposed(
            lambda w: convolve(input, w, None, *args, **kwargs), weight_size, input, grad_output
        )

    return of_input, of_weight


conv1d_input, conv1d_weight = _gradients(F.conv1d)
conv2d_input, conv2d_weight = _gradients(F.conv2d)
conv3d_input, conv3d_weight = _gradients(F.conv3d)
