"""The transformer (Vaswani et al., 2017): its layers, stacks of them, and the whole model."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import Any, ClassVar

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.devices import Device
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn import init
from tinygrad_lite.nn.functional import gelu, relu
from tinygrad_lite.nn.modules.attention import MultiheadAttention
from tinygrad_lite.nn.modules.containers import ModuleList
from tinygrad_lite.nn.modules.dropout import Dropout
from tinygrad_lite.nn.modules.linear import Linear
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.modules.normalization import LayerNorm
from tinygrad_lite.ops.creation import full

__all__ = [
    "Transformer", "TransformerDecoder", "TransformerDecoderLayer", "TransformerEncoder",
    "TransformerEncoderLayer",
]  # fmt: skip

Activation = Callable[[Tensor], Tensor]
_ACTIVATIONS: dict[str, Activation] = {"relu": relu, "gelu": gelu}


def _get_activation_fn(activation: str) -> Activation:
    if activation not in _ACTIVATIONS:
        raise RuntimeError(f"activation must be 'relu', 'gelu' or callable, got {activation!r}")
    return _ACTIVATIONS[activation]


class _TransformerLayer(Module):
    """Blocks of attention and then a feed-forward block, each with a norm and a dropout.

    The blocks' methods have PyTorch's names, because subclasses override them.
    """

    _attentions: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Activation = relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        if isinstance(activation, str):
            activation = _get_activation_fn(activation)
        super().__init__()
        for name in self._attentions:
            attention = MultiheadAttention(
                d_model, nhead, dropout, bias, batch_first=batch_first, device=device, dtype=dtype
            )
            self.add_module(name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, bias, device, dtype)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, bias, device, dtype)
        self.norm_first = norm_first
        blocks = range(1, len(self._attentions) + 2)
        for block in blocks:
            norm = LayerNorm(d_model, layer_norm_eps, bias=bias, device=device, dtype=dtype)
            self.add_module(f"norm{block}", norm)
        for block in blocks:
            self.add_module(f"dropout{block}", Dropout(dropout))
        self.activation = activation

    def _residual(
        self, x: Tensor, norm: Activation, block: Callable[..., Tensor], *arguments: object
    ) -> Tensor:
        if self.norm_first:
            return x + block(norm(x), *arguments)
        return norm(x + block(x, *arguments))

    def _sa_block(
        self,
        x: Tensor,
        attn_mask: Tensor | None,
        key_padding_mask: Tensor | None,
        is_causal: bool = False,
    ) -> Tensor:
        attended = _attend(self.self_attn, x, x, attn_mask, key_padding_mask, is_causal)
        out: Tensor = self.dropout1(attended)
        return out

    def _feed_forward(self, x: Tensor, last_dropout: Activation) -> Tensor:
        return last_dropout(self.linear2(self.dropout(self.activation(self.linear1(x)))))


def _attend(
    attention: Module, x: Tensor, keys: Tensor, mask: Any, padding: Any, causal: bool
) -> Any:
    masks = {"attn_mask": mask, "key_padding_mask": padding, "is_causal": causal}
    return attention(x, keys, keys, need_weights=False, **masks)[0]


class TransformerEncoderLayer(_TransformerLayer):
    """Self-attention, then a feed-forward network with `dim_feedforward` hidden units.

    The network is `linear2(dropout(activation(linear1(x))))`. Each of the two blocks takes x to
    `norm(x + dropout(block(x)))`, or with `norm_first` to `x + dropout(block(norm(x)))`. Masks and
    `is_causal` are those of `MultiheadAttention`, so True hides a key.

    Shapes: `src` and the result (L, N, d_model). N comes first with `batch_first`, and may be left
    out. `src_mask` is (L, L) or (N * nhead, L, L), and `src_key_padding_mask` is (N, L).

    >>> layer = nn.TransformerEncoderLayer(16, nhead=4, dim_feedforward=32, batch_first=True)
    >>> layer(torch.ones(2, 5, 16)).shape
    torch.Size([2, 5, 16])
    """

    _attentions = ("self_attn",)

    def forward(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool = False,
    ) -> Tensor:
        masks = src_mask, src_key_padding_mask, is_causal
        x = self._residual(src, self.norm1, self._sa_block, *masks)
        return self._residual(x, self.norm2, self._ff_block)

    def _ff_block(self, x: Tensor) -> Tensor:
        return self._feed_forward(x, self.dropout2)


class TransformerDecoderLayer(_TransformerLayer):
    """Self-attention, attention to the encoder's output `memory`, then a feed-forward network.

    The three blocks, the options and the masks work as in `TransformerEncoderLayer`.

    Shapes: `tgt` (T, N, d_model) and `memory` (S, N, d_model) -> (T, N, d_model). N comes first
    with `batch_first`, and may be left out. `tgt_mask` is (T, T) and `memory_mask` (T, S). Their
    padding masks are (N, T) and (N, S).

    >>> layer = nn.TransformerDecoderLayer(16, nhead=4, dim_feedforward=32, batch_first=True)
    >>> layer(torch.ones(2, 5, 16), memory=torch.ones(2, 7, 16)).shape
    torch.Size([2, 5, 16])
    """

    _attentions = ("self_attn", "multihead_attn")

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Tensor:
        own_masks = tgt_mask, tgt_key_padding_mask, tgt_is_causal
        memory_masks = memory_mask, memory_key_padding_mask, memory_is_causal
        x = self._residual(tgt, self.norm1, self._sa_block, *own_masks)
        x = self._residual(x, self.norm2, self._mha_block, memory, *memory_masks)
        return self._residual(x, self.norm3, self._ff_block)

    def _mha_block(
        self,
        x: Tensor,
        mem: Tensor,
        attn_mask: Tensor | None,
        key_padding_mask: Tensor | None,
        is_causal: bool = False,
    ) -> Tensor:
        attended = _attend(self.multihead_attn, x, mem, attn_mask, key_padding_mask, is_causal)
        out: Tensor = self.dropout2(attended)
        return out

    def _ff_block(self, x: Tensor) -> Tensor:
        return self._feed_forward(x, self.dropout3)


class _Stack(Module):
    def __init__(self, layer: Module, num_layers: int, norm: Module | None) -> None:
        super().__init__()
        self.layers = ModuleList([copy.deepcopy(layer) for _ in range(num_layers)])
        self.num_layers, self.norm = num_layers, norm

    def _run(self, x: Tensor, *arguments: Tensor, **masks: Tensor | bool | None) -> Tensor:
        for layer in self.layers:
            x = layer(x, *arguments, **masks)
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_Stack):
    """Runs `num_layers` copies of `encoder_layer`, which start with equal weights, then `norm`.

    `enable_nested_tensor` and `mask_check` are hints for a fast path of PyTorch's, and change
    nothing here: padded positions are computed like any other.

    Shapes: `src` and the result (L, N, d_model), or as the layer has them. `mask` is its
    `src_mask`.

    >>> layer = nn.TransformerEncoderLayer(16, nhead=4, dim_feedforward=32, batch_first=True)
    >>> causal = nn.Transformer.generate_square_subsequent_mask(5)
    >>> nn.TransformerEncoder(layer, num_layers=2)(torch.ones(2, 5, 16), causal).shape
    torch.Size([2, 5, 16])
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__(encoder_layer, num_layers, norm)
        self.enable_nested_tensor, self.mask_check = enable_nested_tensor, mask_check

    def forward(
        self,
        src: Tensor,
        mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool | None = None,
    ) -> Tensor:
        return self._run(
            src, src_mask=mask, src_key_padding_mask=src_key_padding_mask, is_causal=bool(is_causal)
        )


class TransformerDecoder(_Stack):
    """Runs `num_layers` copies of `decoder_layer`, which start with equal weights, then `norm`.

    Shapes: `tgt` (T, N, d_model) and `memory` (S, N, d_model) -> (T, N, d_model), or as the layer
    has them. Every copy gets the same `memory` and masks.

    >>> decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(16, 4, 32), num_layers=2)
    >>> decoder(torch.ones(5, 2, 16), memory=torch.ones(7, 2, 16)).shape
    torch.Size([5, 2, 16])
    """

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        return self._run(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=bool(tgt_is_causal),
            memory_is_causal=memory_is_causal,
        )


class Transformer(Module):
    """An encoder that reads `src`, and a decoder that attends to the result while it reads `tgt`.

    It has no embeddings, positions or output layer (Vaswani et al., 2017). Every matrix is drawn
    afresh by `init.xavier_uniform_`, including those of `custom_encoder` and `custom_decoder`.

    Shapes: `src` (S, N, d_model) and `tgt` (T, N, d_model) -> (T, N, d_model). N comes first with
    `batch_first`, and may be left out. Masks are as in the two kinds of layer.

    >>> model = nn.Transformer(16, 4, num_encoder_layers=1, num_decoder_layers=1, batch_first=True)
    >>> model(src=torch.ones(2, 7, 16), tgt=torch.ones(2, 5, 16)).shape
    torch.Size([2, 5, 16])
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Activation = relu,
        custom_encoder: Module | None = None,
        custom_decoder: Module | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        options = (
            d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps, batch_first,
            norm_first, bias, device, dtype,
        )  # fmt: skip

        def stack(kind: Callable[..., Module], layer: Callable[..., Module], count: int) -> Module:
            norm = LayerNorm(d_model, layer_norm_eps, bias=bias, device=device, dtype=dtype)
            return kind(layer(*options), count, norm)

        if custom_encoder is None:
            custom_encoder = stack(TransformerEncoder, TransformerEncoderLayer, num_encoder_layers)
        if custom_decoder is None:
            custom_decoder = stack(TransformerDecoder, TransformerDecoderLayer, num_decoder_layers)
        self.encoder, self.decoder = custom_encoder, custom_decoder
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for parameter in self.parameters():
            if parameter.ndim > 1:
                init.xavier_uniform_(parameter)

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        source, target = array_of(src, "src").shape, array_of(tgt, "tgt").shape
        batch = slice(0, 1) if self.batch_first else slice(1, 2)
        same_batch = len(source) != 3 or source[batch] == target[batch]
        if not (same_batch and source[-1:] == target[-1:] == (self.d_model,)):
            raise RuntimeError(
                f"src and tgt must have the same batch size and {self.d_model} features, "
                f"got shapes {source} and {target}"
            )
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        out: Tensor = self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )
        return out

    @staticmethod
    def generate_square_subsequent_mask(
        sz: int, device: Device = None, dtype: dtypes.dtype | None = None
    ) -> Tensor:
        """Return the causal mask for `sz` tokens: -inf above the diagonal, and 0 elsewhere."""
        return full((sz, sz), -math.inf, device=device, dtype=dtype).triu(1)
