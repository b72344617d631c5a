"""Convolutions and their transposes.

A convolution ties together an input, a weight and an output. One op finds each of the
three from the other two, and their rules are one another, which gives every higher derivative.
"""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import require_same
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.conv import convolution as kernel
from tinygrad_lite.kernels.conv.geometry import Axis, Geometry
from tinygrad_lite.nn.functional.options import Ints, cached, per_axis
from tinygrad_lite.nn.functional.padding import pad
from tinygrad_lite.ops.creation import arange
from tinygrad_lite.ops.half_precision import may_round
from tinygrad_lite.ops.reductions import SUM

__all__ = [
    "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d",
]  # fmt: skip

Shape = tuple[int, ...]


def _check_dtypes(*arguments: Any) -> None:
    arrays = [array_of(x) for x in arguments if isinstance(x, Tensor)]
    if arrays[0].dtype.kind == "b":
        raise RuntimeError("convolutions do not take bool tensors; convert them with .float()")
    require_same(arrays)


def _bias_rule(grad: Any, geometry: Geometry) -> Any:
    channel_axis = grad.ndim - len(geometry.weight_shape) + 1
    return SUM(grad, tuple(axis for axis in range(grad.ndim) if axis != channel_axis), False)


def _ops(forward: Any, backward: Any, for_weight: Any) -> tuple[Op, Op, Op]:
    """Declare the three products, which are one another's derivatives."""
    convolution: Op = Op(
        "convolution",
        forward,
        [
            lambda grad, weight, geometry: transposed(grad, weight, None, geometry),
            lambda grad, x, weight, geometry: weight_gradient(x, grad, geometry, weight),
            _bias_rule,
        ],
        check=_check_dtypes,
    )
    transposed: Op = Op(
        "convolution_transposed",
        backward,
        [
            lambda grad, weight, geometry: convolution(grad, weight, None, geometry),
            lambda grad, y, weight, geometry: weight_gradient(grad, y, geometry, weight),
            _bias_rule,
        ],
        check=_check_dtypes,
    )
    weight_gradient: Op = Op(
        "convolution_weight_gradient",
        for_weight,
        [
            lambda grad, y, geometry: transposed(y, grad, None, geometry),
            lambda grad, x, geometry: convolution(x, grad, None, geometry),
        ],
        check=_check_dtypes,
    )
    return convolution, transposed, weight_gradient


CONVOLUTION, TRANSPOSED, _ = _ops(kernel.forward, kernel.transposed, kernel.weight_gradient)
_ROUNDED = _ops(kernel.rounded_forward, kernel.rounded_transposed, kernel.rounded_weight_gradient)


def margins(padding: Ints | str, taps: Shape, dilation: Shape) -> list[tuple[int, int]]:
    """Return the padding before and after each axis. An odd total puts more after."""
    if padding == "same":
        totals = [step * (size - 1) for size, step in zip(taps, dilation, strict=True)]
        return [(total // 2, total - total // 2) for total in totals]
    if isinstance(padding, str):
        if padding != "valid":
            raise RuntimeError(f"padding must be 'same', 'valid' or integers, got {padding!r}")
        padding = 0
    return [(size, size) for size in per_axis("padding", padding, len(taps), 0)]


def _check_shapes(
    dims: int, x: Shape, weight: Shape, bias: Shape | None, groups: int, transposed: bool
) -> None:
    if len(x) not in (dims + 1, dims + 2):
        wanted = f"{dims + 1}D (unbatched) or {dims + 2}D (batched)"
        raise RuntimeError(f"Expected {wanted} input, but got input of size {list(x)}")
    if len(weight) != dims + 2 or 0 in weight:
        raise RuntimeError(f"expected a non-empty {dims + 2}D weight, got size {list(weight)}")
    if operator.index(groups) < 1 or weight[0] % groups:
        wanted = f"a positive divisor of the first size of the weight, {list(weight)}"
        raise RuntimeError(f"groups must be {wanted}, got {groups}")
    sizes = weight[1] * groups, weight[0]
    taken, made = sizes[::-1] if transposed else sizes
    if x[-dims - 1] != taken:
        raise RuntimeError(
            f"Given groups={groups}, weight of size {list(weight)}, expected input{list(x)} "
            f"to have {taken} channels, but got {x[-dims - 1]} channels instead"
        )
    if bias not in (None, (made,)):
        raise RuntimeError(f"expected a bias of size [{made}], got size {list(bias or ())}")
    if 0 in x[-dims:] and x[0]:
        raise RuntimeError(f"only the batch of an input may be empty, got size {list(x)}")


class _Volume(NamedTuple):
    """A 3-d convolution is a 2-d one of every slice, with the kernel's depth among the channels."""

    depth: Axis
    slices: Geometry


def _geometry(batch: Shape, weight: Shape, groups: int, axes: list[Axis]) -> Any:
    if len(axes) == 3:
        images, flat = math.prod(batch) * axes[0].outputs, weight[1] * weight[2]
        slices = _geometry((images,), (weight[0], flat, *weight[3:]), groups, axes[1:])
        return _Volume(axes[0], slices)
    down, across = [Axis(), *axes][-2:]
    x = (*batch, weight[1] * groups, *(axis.inputs for axis in axes))
    y = (*batch, weight[0], *(axis.outputs for axis in axes))
    images = batch[0] if batch else 1
    return Geometry(images, groups, weight[1], weight[0] // groups, down, across, x, weight, y)


@cached
def _checked(dims: int, x: Shape, weight: Shape, bias: Shape | None, *options: Any) -> Any:
    stride, padding, dilation, groups = options
    _check_shapes(dims, x, weight, bias, groups, transposed=False)
    stride, dilation = per_axis("stride", stride, dims, 1), per_axis("dilation", dilation, dims, 1)
    if padding == "same" and max(stride) > 1:
        raise RuntimeError(f"padding='same' needs a stride of 1, got {stride}")
    sides = margins(padding, weight[2:], dilation)
    padded = [size + sum(both) for size, both in zip(x[-dims:], sides, strict=True)]
    spans = [step * (taps - 1) + 1 for taps, step in zip(weight[2:], dilation, strict=True)]
    if any(map(operator.gt, spans, padded)):
        raise RuntimeError(
            f"Kernel size can't be greater than actual input size: the kernel spans {spans}, "
            f"and the padded input is {padded}"
        )
    outputs = [(padded[at] - spans[at]) // stride[at] + 1 for at in range(dims)]
    before = [both[0] for both in sides]
    axes = list(map(Axis, x[-dims:], outputs, weight[2:], stride, dilation, before))
    return _geometry(x[: -dims - 1], weight, int(groups), axes)


@cached
def _checked_transposed(
    dims: int, y: Shape, weight: Shape, bias: Shape | None, *options: Any
) -> Any:
    stride, padding, extra, groups, dilation = options
    _check_shapes(dims, y, weight, bias, groups, transposed=True)
    stride, dilation = per_axis("stride", stride, dims, 1), per_axis("dilation", dilation, dims, 1)
    padding = per_axis("padding", padding, dims, 0)
    extra = per_axis("output_padding", extra, dims, 0)
    if any(map(operator.ge, extra, map(max, stride, dilation))):
        raise RuntimeError(
            f"output padding must be smaller than either stride or dilation, got "
            f"output_padding={extra}, stride={stride} and dilation={dilation}"
        )
    least = transposed_sizes(y[-dims:], weight[2:], stride, padding, dilation)
    sizes = list(map(operator.add, least, extra))
    if min(sizes) < (1 if y[0] else 0):
        raise RuntimeError(f"Output size is too small: an input of size {list(y)} gives {sizes}")
    axes = list(map(Axis, sizes, y[-dims:], weight[2:], stride, dilation, padding))
    return _geometry(y[: -dims - 1], weight, int(groups), axes)


def transposed_sizes(
    sizes: Shape, taps: Shape, stride: Shape, padding: Shape, dilation: Shape
) -> list[int]:
    """Return the spatial sizes of a transposed convolution's result, before output padding."""
    return [
        (size - 1) * stride[at] + dilation[at] * (taps[at] - 1) + 1 - 2 * padding[at]
        for at, size in enumerate(sizes)
    ]


def _convolve(
    op: Op, dims: int, x: Tensor, weight: Tensor, bias: Tensor | None, *options: Any
) -> Tensor:
    check = _checked if op is CONVOLUTION else _checked_transposed
    bias_shape = None if bias is None else array_of(bias, "bias").shape
    geometry = check(
        dims, array_of(x).shape, array_of(weight, "weight").shape, bias_shape, *options
    )
    if isinstance(geometry, _Volume):
        _check_dtypes(x, weight, bias)
        batch = x if x.ndim == 5 else x.unsqueeze(0)
        method = _convolve_slices if op is CONVOLUTION else _transpose_slices
        out = method(batch, weight.flatten(1, 2), bias, *geometry)
        return out if x.ndim == 5 else out.squeeze(0)
    return apply(_ROUNDED[op is TRANSPOSED] if may_round() else op, x, weight, bias, geometry)


def _convolve_slices(
    x: Tensor, weight: Tensor, bias: Tensor | None, depth: Axis, slices: Geometry
) -> Tensor:
    size, count, taps, stride, dilation, before = depth
    span = (taps - 1) * dilation + 1
    after = max((count - 1) * stride + span - before - size, 0)
    if before or after:
        x = pad(x, (0, 0, 0, 0, before, after))
    windows = x.unfold(2, span, stride)
    windows = (windows[..., ::dilation] if dilation > 1 else windows).permute(0, 2, 1, 5, 3, 4)
    out = apply(CONVOLUTION, windows.flatten(2, 3).flatten(0, 1), weight, bias, slices)
    return out.unflatten(0, (len(x), count)).transpose(1, 2).contiguous()


def _transpose_slices(
    y: Tensor, weight: Tensor, bias: Tensor | None, depth: Axis, slices: Geometry
) -> Tensor:
    size, count, taps, stride, dilation, before = depth
    parts = apply(TRANSPOSED, y.transpose(1, 2).flatten(0, 1), weight, None, slices)
    parts = parts.unflatten(1, (parts.shape[1] // taps, taps)).unflatten(0, (len(y), count))
    positions = arange(count)[:, None] * stride + arange(taps) * dilation
    out = parts.new_zeros(len(y), parts.shape[2], size + 2 * before, *parts.shape[4:])
    out = out.index_add(2, positions.flatten(), parts.transpose(1, 2).flatten(2, 3))
    out = out.narrow(2, before, size)
    return out.contiguous() if bias is None else out + bias.reshape(-1, 1, 1, 1)


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters along signals, with the formula and the options of `conv2d`.

    Shapes: input ([N,] C, L), weight (C', C / groups, k) and bias (C',) -> ([N,] C', L').

    >>> F.conv1d(torch.tensor([[1.0, 2.0, 4.0, 8.0]]), torch.tensor([[[-1.0, 1.0]]]))  # differences
    tensor([[1., 2., 4.]])
    """
    return _convolve(CONVOLUTION, 1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters, unflipped, over the input, and sum the products at each position.

    Along each axis, with x for the padded input:

        out[o, i] = bias[o] + Σ weight[o, c, k] * x[c, i * stride + k * dilation]
        size of out = (size + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1

    The sum is over the kernel's positions k, and the channels c in filter o's group. `padding` is
    an amount for both sides, "valid" for none, or "same" to keep the size.

    Shapes: input ([N,] C, H, W), weight (C', C / groups, kH, kW) and bias (C',)
    -> ([N,] C', H', W').

    >>> F.conv2d(torch.ones(1, 3, 3), torch.ones(1, 1, 3, 3), padding=1)  # pixels in each window
    tensor([[[4., 6., 4.],
             [6., 9., 6.],
             [4., 6., 4.]]])
    """
    return _convolve(CONVOLUTION, 2, input, weight, bias, stride, padding, dilation, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters through ([batch,] channels, depth, height, width). See `conv2d`."""
    return _convolve(CONVOLUTION, 3, input, weight, bias, stride, padding, dilation, groups)


def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """Apply the transpose of `conv1d`. See `conv_transpose2d`."""
    options = stride, padding, output_padding, groups, dilation
    return _convolve(TRANSPOSED, 1, input, weight, bias, *options)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """Add up a copy of the filters for each input element: the gradient of a convolution.

    Along each axis, starting from the bias:

        out[o, i * stride + k * dilation - padding] += input[c, i] * weight[c, o, k]
        size of out = (size - 1) * stride - 2 * padding + dilation * (kernel_size - 1) + 1

    `output_padding` adds to that size, as a strided convolution takes several to the same one.

    Shapes: input ([N,] C, H, W), weight (C, C' / groups, kH, kW) and bias (C',)
    -> ([N,] C', H', W').

    >>> F.conv_transpose2d(torch.tensor([[[1.0, 5.0]]]), torch.ones(1, 1, 2, 2), stride=2)
    tensor([[[1., 1., 5., 5.],
             [1., 1., 5., 5.]]])
    """
    options = stride, padding, output_padding, groups, dilation
    return _convolve(TRANSPOSED, 2, input, weight, bias, *options)


def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """Apply the transpose of `conv3d`. See `conv_transpose2d`."""
    options = stride, padding, output_padding, groups, dilation
    return _convolve(TRANSPOSED, 3, input, weight, bias, *options)
