"""Scaled dot-product attention (Vaswani et al., 2017)."""

from __future__ import annotations

import contextlib
import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.op import apply
from tinygrad_lite.core.plan import Wanted
from tinygrad_lite.core.shapes import broadcasts
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.attention.attention import attend
from tinygrad_lite.kernels.attention.attention_loops import Arrays
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.ops.half_precision import can_mix, may_round
from tinygrad_lite.ops.planned import planned_op
from tinygrad_lite.ops.repeating import repeat_interleave
from tinygrad_lite.ops.sampling import COINS

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["scaled_dot_product_attention"]

Shape = tuple[int, ...]


def additive_mask(mask: Tensor, like: Tensor, hidden: bool, name: str) -> Tensor:
    """Return what to add to the scores. A bool mask gives -inf where it equals `hidden`."""
    given, wanted = array_of(mask, name).dtype, like._array.dtype
    if given == wanted:
        return mask
    if given == np.bool_:
        zero, never = like.new_zeros(()), like.new_full((), -math.inf)
        return never.where(mask, zero) if hidden else zero.where(mask, never)
    if given != np.float32:
        raise RuntimeError(
            f"{name} must be bool, float32 or of the query's dtype {like.dtype}, got {mask.dtype}"
        )
    return mask.to(like.dtype)


def dropout_factors(shape: Shape, model: Tensor, p: float) -> Tensor | None:
    """Draw what `dropout` would multiply weights of this shape by, or None if it keeps them all."""
    if not 0 <= p <= 1:
        raise RuntimeError(f"dropout probability has to be between 0 and 1, but got {p}")
    if p == 0:
        return None
    if p == 1 or model.is_meta:
        return model.new_zeros(shape)
    dtype, keep = model._array.dtype, 1 - float(p)
    return apply(COINS, None, shape, None, dtype, keep, 1 / float(dtype.type(keep)))


def masked_softmax(scores: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """Return the weights, and which queries see a key. The others' weights are to be dropped."""
    if mask is None:
        return scores.softmax(-1), None
    # A query that sees no key would get NaN from the softmax, and so would every gradient.
    sighted = (mask != -math.inf).any(-1, keepdim=True)
    return (scores + mask.where(sighted, 0)).softmax(-1), sighted


def _definition(query: Tensor, key: Tensor, value: Tensor, mask: Any, *options: Any) -> Tensor:
    factors, causal, scale = options
    scores = (query * scale) @ key.mT
    if causal:
        earlier = scores.new_ones(scores.shape[-2:]).tril().bool()
        mask = (scores.new_zeros(()) if mask is None else mask).where(earlier, -math.inf)
    weights, sighted = masked_softmax(scores, mask)
    out = (weights if factors is None else weights * factors) @ value
    return out if sighted is None else out.where(sighted, 0)


def _empty_as(like: Buffer, shape: Shape) -> Any:
    """Allocate with the heads of a token side by side if they are in `like`, so joining is free."""
    if like.ndim == 4 == len(shape) and 0 < like.strides[1] < like.strides[2]:
        batch, heads, length, depth = shape
        return like.planner.empty((batch, length, heads, depth), like.dtype).transpose(0, 2, 1, 3)
    return like.planner.empty(shape, like.dtype)


def _plan(rounding: bool, planner: Planner, wanted: Wanted, *arguments: Any) -> Any:
    query, key, value, mask, factors, causal, scale = arguments
    if not (query.size and key.size and value.size) or wanted[3]:  # the mask's gradient
        return None
    batch = np.broadcast_shapes(query.shape[:-2], key.shape[:-2], value.shape[:-2])
    shape = (*batch, query.shape[-2], value.shape[-1])
    # The layout is PyTorch's, on which the success of a later `view` depends.
    follows_query = factors is None and shape == query.shape
    out = _empty_as(query, shape) if follows_query else planner.empty(shape, query.dtype)
    attend(planner, Arrays(query, key, value, mask, factors, out), causal, scale, rounding)
    return (out,)


def _plan_gradients(
    rounding: bool, wanted: Wanted, planner: Planner, grad: Buffer, *arguments: Any
) -> Any:
    query, key, value, mask, factors, causal, scale = arguments
    grads = tuple(_empty_as(x, grad.shape[:-2] + x.shape[-2:]) for x in (query, key, value))
    attend(planner, Arrays(query, key, value, mask, factors, grad, *grads), causal, scale, rounding)
    return grads


def split_heads(packed: Any, heads: int, batch_first: bool) -> Any:
    """View (L, N, 3 * E) or (N, L, 3 * E) as (3, N, heads, L, E / heads)."""
    first, second, width = packed.shape
    stacked = packed.reshape(first, second, 3, heads, width // (3 * heads))
    order = (2, 0, 3, 1, 4) if batch_first else (2, 1, 3, 0, 4)
    return stacked.transpose(order) if type(stacked) is Buffer else stacked.permute(order)


def join_heads(attended: Tensor) -> Tensor:
    """Turn (N, heads, L, D) into (L, N, heads * D)."""
    return attended.permute(2, 0, 1, 3).flatten(2)


def _packed_definition(
    packed: Tensor, mask: Any, factors: Any, causal: bool, *layout: Any
) -> Tensor:
    query, key, value = split_heads(packed, *layout)
    return join_heads(_definition(query, key, value, mask, factors, causal, key.shape[-1] ** -0.5))


def _attend_packed(rounding: bool, packed: Any, joined: Any, grads: Any, *options: Any) -> None:
    mask, factors, causal, heads, batch_first = options
    query, key, value = split_heads(packed, heads, batch_first)
    out = joined.reshape(*joined.shape[:2], heads, -1).transpose(1, 2, 0, 3)
    arrays = Arrays(query, key, value, mask, factors, out, *grads)
    attend(packed.planner, arrays, causal, key.shape[-1] ** -0.5, rounding)


def _plan_packed(
    rounding: bool, planner: Planner, wanted: Wanted, packed: Buffer, *options: Any
) -> Any:
    if not packed.size or wanted[1]:  # the mask's gradient
        return None
    _, batch, heads, length, depth = split_heads(packed, *options[-2:]).shape
    out = planner.empty((length, batch, heads * depth), packed.dtype)
    _attend_packed(rounding, packed, out, (), *options)
    return (out,)


def _plan_packed_gradient(
    rounding: bool, _: Wanted, planner: Planner, grad: Any, packed: Any, *options: Any
) -> Any:
    packed_grad = planner.empty(packed.shape, packed.dtype)
    _attend_packed(rounding, packed, grad, split_heads(packed_grad, *options[-2:]), *options)
    return (packed_grad,)


# Each pair of ops is indexed by `may_round()`.
_ATTENTION = [
    planned_op(
        "scaled_dot_product_attention",
        _definition,
        partial(_plan, rounding),
        partial(_plan_gradients, rounding),
        lambda query, key, value, *_: _scores_shape(query, key, value),
    )
    for rounding in (False, True)
]
# Takes (packed, mask, factors, causal, heads, batch_first) to (L, N, E). The projection that holds
# queries, keys and values gets its gradient in one piece, where three slices would be added up.
PACKED_ATTENTION = [
    planned_op(
        "self_attention",
        _packed_definition,
        partial(_plan_packed, rounding),
        partial(_plan_packed_gradient, rounding),
    )
    for rounding in (False, True)
]


def _scores_shape(*inputs: Tensor) -> Shape:
    """Check that the three fit together, and return the shape of the attention weights."""
    query, key, value = map(array_of, inputs, ("query", "key", "value"))
    alike = query.dtype == key.dtype == value.dtype or can_mix(query.dtype, key.dtype, value.dtype)
    if not alike or query.dtype.kind not in FLOATING:
        raise RuntimeError(
            "query, key and value must have the same floating point dtype, got "
            f"{query.dtype}, {key.dtype} and {value.dtype}"
        )
    shape: Shape = query.shape
    if len(shape) > 1 and shape == key.shape == value.shape:
        return (*shape[:-1], shape[-2])
    if min(query.ndim, key.ndim, value.ndim) > 1:
        if query.shape[-1] == key.shape[-1] and key.shape[-2] == value.shape[-2]:
            with contextlib.suppress(ValueError):
                batch = np.broadcast_shapes(query.shape[:-2], key.shape[:-2])
                np.broadcast_shapes(batch, value.shape[:-2])
                return (*batch, query.shape[-2], key.shape[-2])
    raise RuntimeError(
        "expected query (*, L, E), key (*, S, E) and value (*, S, Ev) whose leading dimensions "
        f"broadcast, got {query.shape}, {key.shape} and {value.shape}"
    )


def _checked_mask(mask: Tensor, query: Tensor, scores: Shape) -> Tensor:
    """Return an additive mask with an entry for every key."""
    shape = array_of(mask, "attn_mask").shape
    if not broadcasts(shape, scores):
        raise RuntimeError(f"attn_mask of shape {shape} does not broadcast to the scores' {scores}")
    mask = additive_mask(mask, query, False, "attn_mask")
    return mask if shape[-1:] == scores[-1:] else mask.expand(*shape[:-1], scores[-1])


def _grouped(
    query: Tensor, key: Tensor, value: Tensor, mask: Any, *options: Any, scale: Any
) -> Tensor:
    """Give each group of query heads an axis, along which their key and value broadcast."""
    shapes = [array_of(tensor).shape for tensor in (query, key, value)]
    if min(map(len, shapes)) < 3 or any(not s[-3] or shapes[0][-3] % s[-3] for s in shapes[1:]):
        raise RuntimeError(
            "enable_gqa needs shapes (*, heads, length, features) in which the heads of key and "
            f"value divide those of query, got {shapes[0]}, {shapes[1]} and {shapes[2]}"
        )
    heads, groups = shapes[0][-3], math.lcm(shapes[1][-3], shapes[2][-3])
    key, value = (
        x if x.shape[-3] == groups else repeat_interleave(x, groups // x.shape[-3], -3)
        for x in (key, value)
    )
    if mask is not None and array_of(mask, "attn_mask").ndim > 2:
        if mask.shape[-3] not in (1, heads):
            raise RuntimeError(f"attn_mask must have 1 or {heads} heads, got shape {mask.shape}")
        mask = mask.unflatten(-3, (groups, heads // groups) if mask.shape[-3] > 1 else (1, 1))
    query = query.unflatten(-3, (groups, heads // groups))
    key, value = key.unsqueeze(-3), value.unsqueeze(-3)
    out = scaled_dot_product_attention(query, key, value, mask, *options, scale=scale)
    return out.flatten(-4, -3)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Return `dropout(softmax(scale * query @ key.mT + attn_mask)) @ value`.

    `scale` defaults to 1 / sqrt(E). A bool `attn_mask` is True where a query may see a key.
    `is_causal` also hides the keys after i from query i. A query that sees no key gives zeros.
    With `enable_gqa`, consecutive heads (dimension -3) of `query` share a head of `key` and
    `value`. Dropout acts whenever `dropout_p` is above 0, so pass 0 to evaluate.

    Memory is linear in L and S, except with dropout, a mask that requires a gradient, second
    derivatives, or the kernels turned off.

    Shapes: query (*, L, E), key (*, S, E) and value (*, S, Ev) -> (*, L, Ev). `attn_mask`
    broadcasts to (*, L, S).

    >>> same, value = torch.ones(3, 4), torch.tensor([[1.0], [2.0], [6.0]])
    >>> F.scaled_dot_product_attention(same, same, value, is_causal=True).T  # running means
    tensor([[1.0000, 1.5000, 3.0000]])
    """
    if enable_gqa:
        return _grouped(query, key, value, attn_mask, dropout_p, is_causal, scale=scale)
    array, factors = array_of(query, "query"), None
    if attn_mask is not None or dropout_p != 0:
        scores = _scores_shape(query, key, value)
        attn_mask = None if attn_mask is None else _checked_mask(attn_mask, query, scores)
        factors = dropout_factors(scores, query, dropout_p)
    scale = max((*array.shape[-1:], 1)) ** -0.5 if scale is None else float(scale)
    return apply(
        _ATTENTION[may_round()], query, key, value, attn_mask, factors, bool(is_causal), scale
    )
