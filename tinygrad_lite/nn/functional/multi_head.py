"""Attention with several heads, between learned projections (Vaswani et al., 2017)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tinygrad_lite.core.op import apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn.functional import attention
from tinygrad_lite.nn.functional.dropout import dropout
from tinygrad_lite.ops.half_precision import may_round
from tinygrad_lite.ops.joining import cat
from tinygrad_lite.ops.products import linear

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["multi_head_attention_forward"]

# PyTorch reports most wrong shapes here as AssertionError, and callers catch that.


def _sizes(inputs: Sequence[Tensor], width: int, heads: int, batch_axis: int) -> tuple[int, ...]:
    """Check the query, key and value, and return the numbers of examples, queries and keys."""
    query, key, value = map(array_of, inputs, ("query", "key", "value"))
    if (
        query.ndim not in (2, 3)
        or key.ndim != query.ndim
        or key.shape[:-1] != value.shape[:-1]
        or query.shape[-1] != width
    ):
        raise AssertionError(
            f"expected a 2-d or 3-d query with {width} features, and a key and a value of that "
            f"rank and one length, got shapes {query.shape}, {key.shape} and {value.shape}"
        )
    if heads < 1 or width < 1 or width % heads:
        raise AssertionError(f"embed_dim {width} must be divisible by num_heads {heads}")
    if query.ndim == 2:
        return 1, len(query), len(key)
    if query.shape[batch_axis] != key.shape[batch_axis]:
        raise RuntimeError(
            f"query and key must have the same batch size in dimension {batch_axis}, "
            f"got shapes {query.shape} and {key.shape}"
        )
    return query.shape[batch_axis], query.shape[1 - batch_axis], key.shape[1 - batch_axis]


def _check_mask(mask: Tensor, name: str, shapes: list[Any], error: type[Exception]) -> None:
    array = array_of(mask, name)
    if array.dtype.kind not in "bfV":
        raise AssertionError(f"{name} must be bool or floating point, got {mask.dtype}")
    if array.shape not in shapes:
        wanted = " or ".join(map(str, shapes))
        raise error(f"{name} must have the shape {wanted}, got {array.shape}")


def _merged_mask(
    mask: Tensor | None, padding: Tensor | None, query: Tensor, scores: tuple[int, ...]
) -> Tensor | None:
    """Return one additive mask that broadcasts to `scores`, which is (N, heads, L, S)."""
    if mask is not None:
        mask = attention.additive_mask(mask, query, True, "attn_mask")
        mask = mask if mask.ndim == 2 else mask.reshape(scores)
    if padding is None:
        return mask
    padding = attention.additive_mask(padding, query, True, "key_padding_mask")
    padding = padding.reshape(scores[0], 1, 1, scores[3])
    return padding if mask is None else mask + padding


def _static(given: Tensor, name: str, batch: int, heads: int, depth: int) -> Tensor:
    shape = array_of(given, name).shape
    if len(shape) != 3 or shape[::2] != (batch * heads, depth):
        raise AssertionError(f"{name} must have shape ({batch * heads}, S, {depth}), got {shape}")
    return given.unflatten(0, (batch, heads))


def _with_token(sequence: Tensor, token: Tensor | None) -> Tensor:
    """Append a token of E features, or else of zeros, to each (heads, S, D) of a batch."""
    batch, heads, _, depth = sequence.shape
    token = sequence.new_zeros(()) if token is None else token.reshape(heads, 1, depth)
    return cat([sequence, token.expand(batch, heads, 1, depth)], 2)


def _projections(
    packed: Tensor | None, separate: Sequence[Tensor | None], use_separate: bool, width: int
) -> Sequence[Tensor]:
    weights = [weight for weight in (separate if use_separate else [packed]) if weight is not None]
    rows = [array_of(weight, "weight").shape[:-1] for weight in weights]
    if rows != ([(width,)] * 3 if use_separate else [(3 * width,)]):
        raise AssertionError(
            f"expected in_proj_weight with {3 * width} rows or, with use_separate_proj_weight, "
            f"three weights with {width} each, got shapes {[tuple(w.shape) for w in weights]}"
        )
    return weights


def _project_apart(
    inputs: Sequence[Tensor],
    weights: Sequence[Tensor],
    bias: Tensor | None,
    heads: int,
    batch_first: bool,
) -> list[Tensor]:
    """Project the query, key and value one by one, each to (N, heads, length, E / heads)."""
    weights = weights if len(weights) == 3 else weights[0].chunk(3)
    biases = [None] * 3 if bias is None else bias.chunk(3)
    order = (0, 2, 1, 3) if batch_first else (1, 2, 0, 3)
    return [
        linear(x, weight, own_bias).unflatten(2, (heads, len(weight) // heads)).permute(order)
        for x, weight, own_bias in zip(inputs, weights, biases, strict=True)
    ]


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
    *,
    batch_first: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """Project, attend with each head, and project again. Return that and the weights, or None.

    Each head computes `softmax(q @ k.T / sqrt(E / heads) + mask) @ v` on its share of the E
    projected features. Bool masks are True where a key is hidden, and float masks are added to the
    scores. `is_causal` promises that `attn_mask` is the causal mask, which then need not be read.
    A query that sees no key attends to nothing, and its weights are 0. `need_weights=False` saves
    time and memory.

    `static_k` and `static_v`, of shape (N * heads, S, E / heads), replace the projected keys and
    values. `bias_k` and `bias_v` are appended to those as a token, and with `add_zero_attn` so
    are zeros.

    Shapes: query (L, N, E), key (S, N, kdim) and value (S, N, vdim) -> (L, N, E). N comes first
    with `batch_first`, and may be left out. `attn_mask` is (L, S) or (N * heads, L, S), and
    `key_padding_mask` is (N, S). The weights are (N, L, S), or (N, heads, L, S) without
    `average_attn_weights`.
    """
    width, heads, inputs = embed_dim_to_check, num_heads, (query, key, value)
    batch, queries, keys = _sizes(inputs, width, heads, 0 if batch_first else 1)
    separate = (q_proj_weight, k_proj_weight, v_proj_weight)
    projections = _projections(in_proj_weight, separate, use_separate_proj_weight, width)
    if in_proj_bias is not None and array_of(in_proj_bias, "in_proj_bias").shape != (3 * width,):
        raise AssertionError(
            f"in_proj_bias must have shape ({3 * width},), got {in_proj_bias.shape}"
        )
    batched, depth = query.ndim == 3, width // heads
    static = static_k is not None or static_v is not None
    if static_k is not None:
        static_k = _static(static_k, "static_k", batch, heads, depth)
        keys = static_k.shape[2]
    if static_v is not None:
        static_v = _static(static_v, "static_v", batch, heads, depth)
    if (bias_k is None) != (bias_v is None) or (static and bias_k is not None):
        raise AssertionError("bias_k and bias_v go together, and not with static_k or static_v")
    tokens: list[tuple[Tensor | None, Tensor | None]] = [] if bias_k is None else [(bias_k, bias_v)]
    if add_zero_attn:
        tokens.append((None, None))

    if attn_mask is not None:
        shapes = [(queries, keys), (batch * heads, queries, keys)]
        _check_mask(attn_mask, "attn_mask", shapes, RuntimeError)
    elif is_causal:
        raise RuntimeError(
            "is_causal is a hint about attn_mask, which is missing; "
            "Transformer.generate_square_subsequent_mask makes one"
        )
    if key_padding_mask is not None:
        shape = (batch, keys) if batched else (keys,)
        _check_mask(key_padding_mask, "key_padding_mask", [shape], AssertionError)
    causal = bool(is_causal) and key_padding_mask is None and not need_weights and not tokens
    scores = (batch, heads, queries, keys)
    mask = None if causal else _merged_mask(attn_mask, key_padding_mask, query, scores)
    dropout_p, weights = dropout_p if training else 0.0, None

    one_product = query is key is value and not use_separate_proj_weight
    layout = heads, batch_first and batched
    if not batched:
        inputs = query.unsqueeze(1), key.unsqueeze(1), value.unsqueeze(1)
    packed = linear(inputs[0], projections[0], in_proj_bias) if one_product else None
    if packed is not None and not (need_weights or tokens or static):
        factors = attention.dropout_factors(scores, packed, dropout_p)
        out = apply(attention.PACKED_ATTENTION[may_round()], packed, mask, factors, causal, *layout)
    else:
        if packed is None:
            query, key, value = _project_apart(inputs, projections, in_proj_bias, *layout)
        else:
            query, key, value = attention.split_heads(packed, *layout).unbind()
        key, value = key if static_k is None else static_k, value if static_v is None else static_v
        for key_token, value_token in tokens:
            key, value = _with_token(key, key_token), _with_token(value, value_token)
        if tokens and mask is not None:
            mask = cat([mask, mask.new_zeros((*mask.shape[:-1], len(tokens)))], -1)
        if need_weights:
            weights, sighted = attention.masked_softmax((query * depth**-0.5) @ key.mT, mask)
            weights = dropout(weights if sighted is None else weights.where(sighted, 0), dropout_p)
            out = weights @ value
            weights = weights.mean(1) if average_attn_weights else weights
        else:
            out = attention.scaled_dot_product_attention(query, key, value, mask, dropout_p, causal)
        out = attention.join_heads(out)

    # In memory the result is (L, N, E) as in PyTorch, so a later dropout draws the same mask.
    out = linear(out, out_proj_weight, out_proj_bias)
    if not batched:
        return out.squeeze(1), None if weights is None else weights.squeeze(0)
    return out.transpose(0, 1) if batch_first else out, weights
