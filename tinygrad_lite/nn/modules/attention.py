"""The multi-head attention layer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.devices import Device
from tinygrad_lite.nn import init
from tinygrad_lite.nn.functional.multi_head import multi_head_attention_forward
from tinygrad_lite.nn.modules.docstrings import explained_by
from tinygrad_lite.nn.modules.linear import Linear
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.parameter import Parameter
from tinygrad_lite.ops.creation import empty

__all__ = ["MultiheadAttention"]


class NonDynamicallyQuantizableLinear(Linear):
    """A `Linear`, under the name that PyTorch prints for attention's output projection."""


@explained_by(multi_head_attention_forward)
class MultiheadAttention(Module):
    """Attends with `num_heads` heads, each over its share of `embed_dim` projected features.

    Keys and values have `kdim` and `vdim` features, by default `embed_dim`. `add_bias_kv` appends
    a learnt token to them, and `add_zero_attn` a token of zeros. `dropout` acts on the weights.

    >>> attention = nn.MultiheadAttention(16, num_heads=4, batch_first=True)
    >>> queries, keys = torch.ones(2, 5, 16), torch.ones(2, 7, 16)
    >>> output, weights = attention(queries, keys, keys)
    >>> output.shape, weights.shape
    (torch.Size([2, 5, 16]), torch.Size([2, 5, 7]))
    """

    in_proj_weight: Parameter | Any  # or None, which type checkers should not hold against each use
    q_proj_weight: Parameter | None
    k_proj_weight: Parameter | None
    v_proj_weight: Parameter | None
    in_proj_bias: Parameter | Any
    bias_k: Parameter | None
    bias_v: Parameter | None

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        if embed_dim <= 0 or num_heads <= 0:
            raise ValueError(
                f"embed_dim and num_heads must be greater than 0, got {embed_dim} and {num_heads}"
            )
        if embed_dim % num_heads:
            raise AssertionError(
                f"embed_dim must be divisible by num_heads, got {embed_dim} and {num_heads}"
            )
        super().__init__()
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first
        self._qkv_same_embed_dim = packed = self.kdim == self.vdim == embed_dim

        for name, wanted, shape in [
            ("in_proj_weight", packed, (3 * embed_dim, embed_dim)),
            ("q_proj_weight", not packed, (embed_dim, embed_dim)),
            ("k_proj_weight", not packed, (embed_dim, self.kdim)),
            ("v_proj_weight", not packed, (embed_dim, self.vdim)),
            ("in_proj_bias", bias, (3 * embed_dim,)),
            ("bias_k", add_bias_kv, (1, 1, embed_dim)),
            ("bias_v", add_bias_kv, (1, 1, embed_dim)),
        ]:
            parameter = Parameter(empty(shape, device=device, dtype=dtype)) if wanted else None
            self.register_parameter(name, parameter)
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        separate = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        schemes: list[tuple[Callable[[Tensor], Tensor], tuple[Tensor | None, ...]]] = [
            (init.xavier_uniform_, (self.in_proj_weight, *separate)),
            (init.zeros_, (self.in_proj_bias, self.out_proj.bias)),
            (init.xavier_normal_, (self.bias_k, self.bias_v)),
        ]
        for initialise, parameters in schemes:
            for parameter in parameters:
                if parameter is not None:
                    initialise(parameter)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        return multi_head_attention_forward(
            query,
            key,
            value,
            self.embed_dim,
            self.num_heads,
            self.in_proj_weight,
            self.in_proj_bias,
            self.bias_k,
            self.bias_v,
            self.add_zero_attn,
            self.dropout,
            self.out_proj.weight,
            self.out_proj.bias,
            self.training,
            key_padding_mask,
            need_weights,
            attn_mask,
            not self._qkv_same_embed_dim,
            self.q_proj_weight,
            self.k_proj_weight,
            self.v_proj_weight,
            average_attn_weights=average_attn_weights,
            is_causal=is_causal,
            batch_first=self.batch_first,
        )
