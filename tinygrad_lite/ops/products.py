"""Matrix products."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

from tinygrad_lite.core.builtin_ops import BROADCAST_TO, unchanged
from tinygrad_lite.core.dtypes import FLOATING, require_same
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import broadcasts
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.matmul import products as kernel
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.routine import composed
from tinygrad_lite.ops.arithmetic import MUL
from tinygrad_lite.ops.half_precision import may_round, rounding_once
from tinygrad_lite.ops.out import stored
from tinygrad_lite.ops.pointwise import leading_factor
from tinygrad_lite.ops.reshaping import PERMUTE, RESHAPE

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["addmm", "addmv", "baddbmm", "bmm", "dot", "matmul", "mm", "mv", "outer"]


def _as_matrix(x: Any) -> Any:
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def summed_product(x: Any, y: Any, shape: tuple[int, ...], rounding: bool = False) -> Any:
    """Return `x @ y` as the gradient of an operand of `shape`, which may have been broadcast.

    Where a matrix for each entry of the batch would outweigh copies of `x` and `y`, the axes to
    be summed over join the inner one.
    """
    product = MATMULS[rounding]
    ndim, (m, k), n = max(x.ndim, y.ndim), x.shape[-2:], y.shape[-1]
    if ndim == 2 or x.shape[:-2] == shape[:-2] == y.shape[:-2] or m * n <= k * (m + n):
        return product(x, y)
    x, y = (RESHAPE(each, (1,) * (ndim - each.ndim) + tuple(each.shape)) for each in (x, y))
    batch = (1,) * (ndim - len(shape)) + shape[:-2]
    summed = [axis for axis, size in enumerate(batch) if size == 1]
    kept = [axis for axis, size in enumerate(batch) if size != 1]
    k *= math.prod(x.shape[axis] for axis in summed)
    x, y = (
        RESHAPE(
            PERMUTE(each, (*kept, *summed, ndim - 2, ndim - 1)),
            (*(each.shape[axis] for axis in kept), k, each.shape[-1]),
        )
        for each in (x.mT, y)
    )
    return RESHAPE(product(x.mT, y), shape)


def _left_rule(rounding: bool, grad: Any, b: Any, a_shape: tuple[int, ...]) -> Any:
    return summed_product(grad, b.mT, a_shape, rounding)


def _right_rule(rounding: bool, grad: Any, a: Any, b_shape: tuple[int, ...]) -> Any:
    if len(b_shape) == 2:  # the batch joins the inner axis without a copy
        return MATMULS[rounding](_as_matrix(a).mT, _as_matrix(grad))
    return summed_product(a.mT, grad, b_shape, rounding)


def _input_rule(rounding: bool, grad: Any, weight: Any) -> Any:
    return MATMULS[rounding](grad, weight) if grad.ndim > 1 else MATVEC(weight.T, grad)


def _weight_rule(rounding: bool, grad: Any, x: Any) -> Any:
    return MATMULS[rounding](_as_matrix(grad).T, _as_matrix(x))


def _outer(u: Any, v: Any) -> Any:
    if u.size * v.size < copies.SMALLEST_FOR_KERNEL:
        return MUL(u[..., None], v)
    # A formula judges its work by its largest operand, so one is given the full shape.
    return MUL(u[..., None], BROADCAST_TO(v, (*u.shape, v.size)))


def _vector_rule(grad: Any, a: Any) -> Any:
    if a.ndim == 1:
        return MUL(a, grad)
    return MATMUL(grad.reshape(1, math.prod(grad.shape)), _as_matrix(a))[0]


def _matvec(a: Any, v: Any) -> Any:
    return kernel.matmul(a, v[:, None])[..., 0] if a.ndim > 1 else _matvec(a[None], v)[0, ...]


def _linear(x: Any, weight: Any, bias: Any) -> Any:
    return kernel.matmul(x, weight.T, bias) if x.ndim > 1 else _linear(x[None], weight, bias)[0]


def _rounded_linear(x: Any, weight: Any, bias: Any) -> Any:
    return kernel.rounded_matmul(x, weight.T, bias) if x.ndim > 1 else _linear(x, weight, bias)


def _check_product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> None:
    first, second = array_of(left).shape, array_of(right, "other").shape
    if not first or not second or first[-1] != second[-2 if len(second) > 1 else 0]:
        raise RuntimeError(f"matmul: shapes {first} and {second} cannot be multiplied")
    if left._array.dtype.kind == "b":
        raise RuntimeError("matmul does not take bool tensors; convert them with .float()")


def _product(name: str, forward: Any, *rules: Any) -> Op:
    return Op(name, forward, rules, require_same, check=_check_product)


def _bound(rounding: bool, *rules: Any) -> list[Any]:
    return [functools.partial(rule, rounding) for rule in rules]


# Each pair of ops is indexed by `may_round()`.
MATMUL: Op = _product("mm", kernel.matmul, *_bound(False, _left_rule, _right_rule))
MATMULS: tuple[Op, Op] = (
    MATMUL,
    _product("mm", kernel.rounded_matmul, *_bound(True, _left_rule, _right_rule)),
)
_ADDMMS = tuple(_product("addmm", op.forward, *op.rules, unchanged) for op in MATMULS)
MATVEC: Op = _product("mv", composed(_matvec), lambda grad, v: OUTER(grad, v), _vector_rule)
VECMAT = _product(
    "mv",
    composed(lambda v, b: _matvec(b.T, v)),
    lambda grad, b: MATVEC(b, grad),
    lambda grad, v: OUTER(v, grad),
)
OUTER: Op = Op(
    "outer",
    composed(_outer),
    [lambda grad, v: MATVEC(grad, v), lambda grad, u: _vector_rule(u, grad)],
)
LINEARS = tuple(
    Op(
        "addmm",
        composed(forward),
        [*_bound(rounding, _input_rule, _weight_rule), unchanged],
        require_same,
    )
    for rounding, forward in [(False, _linear), (True, _rounded_linear)]
)
LINEAR = LINEARS[False]


def matmul(input: Tensor, other: Tensor) -> Tensor:
    """Multiply vectors, matrices, or stacks of matrices that broadcast.

    This is `input @ other`. A vector acts as a row on the left and as a column on the right, and
    the result lacks that dimension.

    Shapes: (*, N, K) and (*, K, M) -> (*, N, M).

    >>> torch.matmul(torch.tensor([[1, 2], [3, 4]]), torch.tensor([10, 1]))
    tensor([12, 34])
    """
    left, right = array_of(input).ndim, array_of(other, "other").ndim
    if right == 1:
        return apply(MATVEC, input, other)
    if left != 1:
        return apply(MATMULS[may_round()], input, other)
    if right <= 2:
        return apply(VECMAT, input, other)
    return apply(MATMUL, input.unsqueeze(0), other).squeeze(-2)


def _fixed(op: Op, name: str, *ndims: int) -> Op:
    """Return the form of a product that takes only these numbers of dimensions."""

    def check(left: Tensor, right: Tensor) -> None:
        first, second = array_of(left).shape, array_of(right, "other").shape
        if (len(first), len(second)) != ndims or first[:-2] != second[:-2]:
            wanted = f"a {ndims[0]}-d and a {ndims[1]}-d tensor, with equal batch sizes if any"
            raise RuntimeError(f"{name} expects {wanted}, got shapes {first} and {second}")
        _check_product(left, right)

    return Op(op.name, op.forward, op.rules, op.promotion, check=check)


_DOT, _MV = _fixed(MATVEC, "dot", 1, 1), _fixed(MATVEC, "mv", 2, 1)
_MM = [_fixed(op, "mm", 2, 2) for op in MATMULS]
_BMM = [_fixed(op, "bmm", 3, 3) for op in MATMULS]


def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """Return the inner product of two vectors."""
    return apply(_DOT, input, tensor)


def mv(input: Tensor, vec: Tensor) -> Tensor:
    """Multiply a matrix by a vector."""
    return apply(_MV, input, vec)


def mm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Multiply two matrices."""
    product = apply(_MM[may_round()], input, mat2)
    return product if out is None else stored(product, out)


def bmm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Multiply two stacks of matrices, pair by pair.

    Shapes: (B, N, K) and (B, K, M) -> (B, N, M). Unlike in `matmul`, B does not broadcast.

    >>> torch.bmm(torch.ones(8, 2, 3), torch.ones(8, 3, 5)).shape
    torch.Size([8, 2, 5])
    """
    product = apply(_BMM[may_round()], input, mat2)
    return product if out is None else stored(product, out)


def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """Return the matrix of all products of an element of `input` with one of `vec2`."""
    first, second = array_of(input).shape, array_of(vec2, "vec2").shape
    if len(first) != 1 or len(second) != 1:
        raise RuntimeError(f"outer expects two vectors, got shapes {first} and {second}")
    if input._array.dtype is vec2._array.dtype and input._array.dtype.kind in FLOATING:
        return apply(OUTER, input, vec2)
    return apply(MUL, input.unsqueeze(1), vec2)


def added_to(input: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    """Return `beta * input + alpha * product`. With a `beta` of 0, even NaN is left out."""
    addend, wanted = array_of(input), product._array
    require_same([addend, wanted])
    if not broadcasts(addend.shape, wanted.shape):
        raise RuntimeError(f"cannot add shape {addend.shape} to a product of shape {wanted.shape}")
    if wanted.dtype.kind not in FLOATING:
        beta, alpha = int(beta), int(alpha)
    if beta != 1:
        input = input * beta if beta else input.where(input.new_zeros(()).bool(), 0)
    return input.add(product, alpha=alpha)


@rounding_once
def _addmm(input: Tensor, mat1: Tensor, mat2: Tensor, beta: float, alpha: float) -> Tensor:
    return added_to(input, mm(mat1, mat2), beta, alpha)


def addmm(
    input: Tensor, mat1: Any, mat2: Any, *last: Tensor, beta: float = 1, alpha: float = 1
) -> Tensor:
    """Return `beta * input + alpha * mm(mat1, mat2)`. The older order has the factors second."""
    if last:
        beta, alpha = leading_factor(mat1, beta), leading_factor(mat2, alpha)
        mat1, mat2 = last
    bias, x, weight = array_of(input), array_of(mat1, "mat1"), array_of(mat2, "mat2")
    is_layer = x.ndim == weight.ndim == 2 and (x.shape[1], *bias.shape) == weight.shape
    if is_layer and beta == alpha == 1:  # as in GPT-2
        return apply(_ADDMMS[may_round()], mat1, mat2, input)
    return _addmm(input, mat1, mat2, beta, alpha)


@rounding_once
def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return `beta * input + alpha * mv(mat, vec)`."""
    return added_to(input, mv(mat, vec), beta, alpha)


@rounding_once
def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """Return `beta * input + alpha * bmm(batch1, batch2)`."""
    return added_to(input, bmm(batch1, batch2), beta, alpha)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `input @ weight.T + bias`: for each row of `weight`, a weighted sum of the inputs.

    Shapes: input (*, in), weight (out, in) and bias (out,) -> (*, out).

    >>> F.linear(torch.tensor([1.0, 2.0]), torch.tensor([[10.0, 1.0]]), torch.tensor([0.5]))
    tensor([12.5000])
    """
    shape, weight_shape = array_of(input).shape, array_of(weight, "weight").shape
    if len(weight_shape) not in (1, 2) or shape[-1:] != weight_shape[-1:]:
        raise RuntimeError(
            f"linear: input of shape {shape} cannot be multiplied by weight of shape "
            f"{weight_shape}; expected (*, in_features) and (out_features, in_features)"
        )
    if len(weight_shape) == 2 and (
        bias is None or array_of(bias, "bias").shape == weight_shape[:1]
    ):
        return apply(LINEARS[may_round()], input, weight, bias)
    product = matmul(input, weight.t())
    if bias is None:
        return product
    return added_to(bias.squeeze(0) if len(shape) == 1 < bias.ndim else bias, product, 1, 1)
