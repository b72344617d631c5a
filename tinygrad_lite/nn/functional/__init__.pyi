# Written by `python tools/stubs.py`. Do not edit.
# mypy: disable-error-code="overload-overlap, override"
# pyright: reportOverlappingOverload=false, reportIncompatibleMethodOverride=false

import builtins
from collections.abc import Sequence
from typing import Any, Literal, Self, overload

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn.functional.activations import celu as celu, celu_ as celu_, elu as elu, elu_ as elu_, hardshrink as hardshrink, hardsigmoid as hardsigmoid, hardswish as hardswish, hardtanh as hardtanh, hardtanh_ as hardtanh_, leaky_relu as leaky_relu, leaky_relu_ as leaky_relu_, log_softmax as log_softmax, logsigmoid as logsigmoid, prelu as prelu, relu as relu, relu6 as relu6, relu_ as relu_, selu as selu, selu_ as selu_, softmax as softmax, softmin as softmin, softplus as softplus, softshrink as softshrink, softsign as softsign, tanhshrink as tanhshrink, threshold as threshold, threshold_ as threshold_
from tinygrad_lite.nn.functional.attention import scaled_dot_product_attention as scaled_dot_product_attention
from tinygrad_lite.nn.functional.bags import embedding_bag as embedding_bag
from tinygrad_lite.nn.functional.bilinear_form import bilinear as bilinear
from tinygrad_lite.nn.functional.convolution import conv1d as conv1d, conv2d as conv2d, conv3d as conv3d, conv_transpose1d as conv_transpose1d, conv_transpose2d as conv_transpose2d, conv_transpose3d as conv_transpose3d
from tinygrad_lite.nn.functional.distances import cosine_similarity as cosine_similarity, normalize as normalize, pairwise_distance as pairwise_distance, pdist as pdist
from tinygrad_lite.nn.functional.dropout import alpha_dropout as alpha_dropout, dropout as dropout, dropout1d as dropout1d, dropout2d as dropout2d, dropout3d as dropout3d, feature_alpha_dropout as feature_alpha_dropout
from tinygrad_lite.nn.functional.embeddings import embedding as embedding, one_hot as one_hot
from tinygrad_lite.nn.functional.gated import gelu as gelu, glu as glu, mish as mish, silu as silu
from tinygrad_lite.nn.functional.grouped import grouped_mm as grouped_mm
from tinygrad_lite.nn.functional.interpolation import interpolate as interpolate, upsample as upsample, upsample_bilinear as upsample_bilinear, upsample_nearest as upsample_nearest
from tinygrad_lite.nn.functional.losses.binary import binary_cross_entropy as binary_cross_entropy, binary_cross_entropy_with_logits as binary_cross_entropy_with_logits, multilabel_soft_margin_loss as multilabel_soft_margin_loss
from tinygrad_lite.nn.functional.losses.classification import cross_entropy as cross_entropy, nll_loss as nll_loss
from tinygrad_lite.nn.functional.losses.ctc import ctc_loss as ctc_loss
from tinygrad_lite.nn.functional.losses.custom import pointwise_loss as pointwise_loss, rowwise_loss as rowwise_loss
from tinygrad_lite.nn.functional.losses.focal import sigmoid_focal_loss as sigmoid_focal_loss, softmax_focal_loss as softmax_focal_loss
from tinygrad_lite.nn.functional.losses.likelihood import gaussian_nll_loss as gaussian_nll_loss, kl_div as kl_div, poisson_nll_loss as poisson_nll_loss
from tinygrad_lite.nn.functional.losses.linear import linear_cross_entropy as linear_cross_entropy
from tinygrad_lite.nn.functional.losses.margin import cosine_embedding_loss as cosine_embedding_loss, hinge_embedding_loss as hinge_embedding_loss, margin_ranking_loss as margin_ranking_loss, multi_margin_loss as multi_margin_loss, multilabel_margin_loss as multilabel_margin_loss, soft_margin_loss as soft_margin_loss, triplet_margin_loss as triplet_margin_loss, triplet_margin_with_distance_loss as triplet_margin_with_distance_loss
from tinygrad_lite.nn.functional.losses.regression import huber_loss as huber_loss, l1_loss as l1_loss, mse_loss as mse_loss, smooth_l1_loss as smooth_l1_loss
from tinygrad_lite.nn.functional.multi_head import multi_head_attention_forward as multi_head_attention_forward
from tinygrad_lite.nn.functional.neighbourhoods import local_response_norm as local_response_norm
from tinygrad_lite.nn.functional.normalization import batch_norm as batch_norm, group_norm as group_norm, instance_norm as instance_norm, layer_norm as layer_norm, rms_norm as rms_norm
from tinygrad_lite.nn.functional.padding import pad as pad, unfold as unfold
from tinygrad_lite.nn.functional.pooling import adaptive_avg_pool1d as adaptive_avg_pool1d, adaptive_avg_pool2d as adaptive_avg_pool2d, adaptive_avg_pool3d as adaptive_avg_pool3d, avg_pool1d as avg_pool1d, avg_pool2d as avg_pool2d, avg_pool3d as avg_pool3d
from tinygrad_lite.nn.functional.rearranging import channel_shuffle as channel_shuffle, fold as fold, pixel_shuffle as pixel_shuffle, pixel_unshuffle as pixel_unshuffle
from tinygrad_lite.nn.functional.stochastic import gumbel_softmax as gumbel_softmax, rrelu as rrelu
from tinygrad_lite.nn.functional.warping import affine_grid as affine_grid, grid_sample as grid_sample
from tinygrad_lite.nn.utils.rnn import PackedSequence
from tinygrad_lite.ops.products import linear as linear

@overload
def adaptive_max_pool1d(input: Tensor, output_size: int | Sequence[int | None], return_indices: Literal[False] = False) -> Tensor: ...
@overload
def adaptive_max_pool1d(input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False) -> tuple[Tensor, Tensor]: ...
@overload
def adaptive_max_pool2d(input: Tensor, output_size: int | Sequence[int | None], return_indices: Literal[False] = False) -> Tensor: ...
@overload
def adaptive_max_pool2d(input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False) -> tuple[Tensor, Tensor]: ...
@overload
def adaptive_max_pool3d(input: Tensor, output_size: int | Sequence[int | None], return_indices: Literal[False] = False) -> Tensor: ...
@overload
def adaptive_max_pool3d(input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False) -> tuple[Tensor, Tensor]: ...
def categorical_cross_entropy(probabilities: Tensor, target: Tensor, dim: int = 1, reduction: str = 'mean') -> Tensor: ...
@overload
def fractional_max_pool2d(input: Tensor, kernel_size: int | Sequence[int], output_size: int | Sequence[int] | None = None, output_ratio: Any = None, return_indices: Literal[False] = False, _random_samples: Tensor | None = None) -> Tensor:
    r"""Take the maxima of windows at random strides (Graham, 2014).

    Give either `output_size`, or `output_ratio` for that fraction of each size, rounded down.

    Shapes: ([N,] C, *) -> ([N,] C, *output_size).
    """
@overload
def fractional_max_pool2d(input: Tensor, kernel_size: int | Sequence[int], output_size: int | Sequence[int] | None = None, output_ratio: Any = None, return_indices: bool = False, _random_samples: Tensor | None = None) -> tuple[Tensor, Tensor]:
    r"""Take the maxima of windows at random strides (Graham, 2014).

    Give either `output_size`, or `output_ratio` for that fraction of each size, rounded down.

    Shapes: ([N,] C, *) -> ([N,] C, *output_size).
    """
@overload
def fractional_max_pool3d(input: Tensor, kernel_size: int | Sequence[int], output_size: int | Sequence[int] | None = None, output_ratio: Any = None, return_indices: Literal[False] = False, _random_samples: Tensor | None = None) -> Tensor:
    r"""Take the maxima of windows at random strides (Graham, 2014).

    Give either `output_size`, or `output_ratio` for that fraction of each size, rounded down.

    Shapes: ([N,] C, *) -> ([N,] C, *output_size).
    """
@overload
def fractional_max_pool3d(input: Tensor, kernel_size: int | Sequence[int], output_size: int | Sequence[int] | None = None, output_ratio: Any = None, return_indices: bool = False, _random_samples: Tensor | None = None) -> tuple[Tensor, Tensor]:
    r"""Take the maxima of windows at random strides (Graham, 2014).

    Give either `output_size`, or `output_ratio` for that fraction of each size, rounded down.

    Shapes: ([N,] C, *) -> ([N,] C, *output_size).
    """
def gru(input: Tensor | PackedSequence, hx: Tensor | Sequence[Tensor] | None, params: Sequence[Tensor], has_biases: bool = True, num_layers: int = 1, dropout: float = 0.0, train: bool = False, bidirectional: bool = False, batch_first: bool = False) -> tuple[Any, ...]:
    r"""Run layers of `gru_cell`, and return (output, h_n).

    `input` is (steps, batch, features), (batch, steps, features) if `batch_first`,
    (steps, features), or a `PackedSequence`. A state is (layers * directions, batch, width),
    without the batch if the input has none; `hx=None` means zeros. `params` lists weight_ih,
    weight_hh and, if `has_biases`, bias_ih and bias_hh, for each direction of each layer.
    If `train`, `dropout` applies between the layers.
    """
def gru_cell(input: Tensor, hx: Tensor | Sequence[Tensor] | None, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None) -> Tensor:
    r"""Return the next state of a gated recurrent unit (Cho et al., 2014).

    Cut `x = linear(input, w_ih, b_ih)` and `h = linear(hx, w_hh, b_hh)` each in three:

        r = sigmoid(x[0] + h[0])    the reset gate
        z = sigmoid(x[1] + h[1])    the update gate
        n = tanh(x[2] + r * h[2])   the candidate

    The result is `(1 - z) * n + z * hx`.

    Shapes: input ([N,] features) and state ([N,] hidden) -> ([N,] hidden). `hx=None` means zeros.
    """
def lp_pool1d(input: Tensor, norm_type: float, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, ceil_mode: bool = False) -> Tensor:
    r"""Return `sum(x ** norm_type) ** (1 / norm_type)` of each window.

    Where that is 0, so is its gradient. `stride` defaults to `kernel_size`.

    Shapes: ([N,] C, *), where each pooled size n becomes `(n - kernel_size) // stride + 1`.
    """
def lp_pool2d(input: Tensor, norm_type: float, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, ceil_mode: bool = False) -> Tensor:
    r"""Return `sum(x ** norm_type) ** (1 / norm_type)` of each window.

    Where that is 0, so is its gradient. `stride` defaults to `kernel_size`.

    Shapes: ([N,] C, *), where each pooled size n becomes `(n - kernel_size) // stride + 1`.
    """
def lp_pool3d(input: Tensor, norm_type: float, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, ceil_mode: bool = False) -> Tensor:
    r"""Return `sum(x ** norm_type) ** (1 / norm_type)` of each window.

    Where that is 0, so is its gradient. `stride` defaults to `kernel_size`.

    Shapes: ([N,] C, *), where each pooled size n becomes `(n - kernel_size) // stride + 1`.
    """
def lstm(input: Tensor | PackedSequence, hx: Tensor | Sequence[Tensor] | None, params: Sequence[Tensor], has_biases: bool = True, num_layers: int = 1, dropout: float = 0.0, train: bool = False, bidirectional: bool = False, batch_first: bool = False) -> tuple[Any, ...]:
    r"""Run layers of `lstm_cell` from `hx=(h_0, c_0)`, and return (output, h_n, c_n).

    Each direction's parameters may end with weight_hr, which projects its output.

    `input` is (steps, batch, features), (batch, steps, features) if `batch_first`,
    (steps, features), or a `PackedSequence`. A state is (layers * directions, batch, width),
    without the batch if the input has none; `hx=None` means zeros. `params` lists weight_ih,
    weight_hh and, if `has_biases`, bias_ih and bias_hh, for each direction of each layer.
    If `train`, `dropout` applies between the layers.
    """
def lstm_cell(input: Tensor, hx: Tensor | Sequence[Tensor] | None, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None) -> tuple[Tensor, Tensor]:
    r"""Return the next (h, c) of a long short-term memory (Hochreiter and Schmidhuber, 1997).

    Cut `linear(input, w_ih, b_ih) + linear(h, w_hh, b_hh)` in four: the input gate i, the forget
    gate f, the candidate g and the output gate o. Then:

        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        h = sigmoid(o) * tanh(c)

    Shapes: input ([N,] features) and state ([N,] hidden) -> ([N,] hidden). `hx=None` means zeros.
    """
@overload
def max_pool1d(input: Tensor, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, ceil_mode: bool = False, return_indices: Literal[False] = False) -> Tensor: ...
@overload
def max_pool1d(input: Tensor, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, ceil_mode: bool = False, return_indices: bool = False) -> tuple[Tensor, Tensor]: ...
@overload
def max_pool2d(input: Tensor, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, ceil_mode: bool = False, return_indices: Literal[False] = False) -> Tensor: ...
@overload
def max_pool2d(input: Tensor, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, ceil_mode: bool = False, return_indices: bool = False) -> tuple[Tensor, Tensor]: ...
@overload
def max_pool3d(input: Tensor, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, ceil_mode: bool = False, return_indices: Literal[False] = False) -> Tensor: ...
@overload
def max_pool3d(input: Tensor, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, ceil_mode: bool = False, return_indices: bool = False) -> tuple[Tensor, Tensor]: ...
def max_unpool1d(input: Tensor, indices: Tensor, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, output_size: Any = None) -> Tensor:
    r"""Put maxima back at the `indices` that max pooling returned, with zeros elsewhere.

    Pooling takes several sizes to the same one, and `output_size` picks among them.

    Shapes: input and indices ([N,] C, *). Unless `output_size` is given, each pooled size n
    becomes `(n - 1) * stride + kernel_size - 2 * padding`.
    """
def max_unpool2d(input: Tensor, indices: Tensor, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, output_size: Any = None) -> Tensor:
    r"""Put maxima back at the `indices` that max pooling returned, with zeros elsewhere.

    Pooling takes several sizes to the same one, and `output_size` picks among them.

    Shapes: input and indices ([N,] C, *). Unless `output_size` is given, each pooled size n
    becomes `(n - 1) * stride + kernel_size - 2 * padding`.
    """
def max_unpool3d(input: Tensor, indices: Tensor, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, output_size: Any = None) -> Tensor:
    r"""Put maxima back at the `indices` that max pooling returned, with zeros elsewhere.

    Pooling takes several sizes to the same one, and `output_size` picks among them.

    Shapes: input and indices ([N,] C, *). Unless `output_size` is given, each pooled size n
    becomes `(n - 1) * stride + kernel_size - 2 * padding`.
    """
def rnn_relu(input: Tensor | PackedSequence, hx: Tensor | Sequence[Tensor] | None, params: Sequence[Tensor], has_biases: bool = True, num_layers: int = 1, dropout: float = 0.0, train: bool = False, bidirectional: bool = False, batch_first: bool = False) -> tuple[Any, ...]:
    r"""Run layers of `rnn_relu_cell`, and return (output, h_n).

    `input` is (steps, batch, features), (batch, steps, features) if `batch_first`,
    (steps, features), or a `PackedSequence`. A state is (layers * directions, batch, width),
    without the batch if the input has none; `hx=None` means zeros. `params` lists weight_ih,
    weight_hh and, if `has_biases`, bias_ih and bias_hh, for each direction of each layer.
    If `train`, `dropout` applies between the layers.
    """
def rnn_relu_cell(input: Tensor, hx: Tensor | Sequence[Tensor] | None, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None) -> Tensor:
    r"""Return `relu(linear(input, w_ih, b_ih) + linear(hx, w_hh, b_hh))`.

    Shapes: input ([N,] features) and state ([N,] hidden) -> ([N,] hidden). `hx=None` means zeros.
    """
def rnn_tanh(input: Tensor | PackedSequence, hx: Tensor | Sequence[Tensor] | None, params: Sequence[Tensor], has_biases: bool = True, num_layers: int = 1, dropout: float = 0.0, train: bool = False, bidirectional: bool = False, batch_first: bool = False) -> tuple[Any, ...]:
    r"""Run layers of `rnn_tanh_cell`, and return (output, h_n).

    `input` is (steps, batch, features), (batch, steps, features) if `batch_first`,
    (steps, features), or a `PackedSequence`. A state is (layers * directions, batch, width),
    without the batch if the input has none; `hx=None` means zeros. `params` lists weight_ih,
    weight_hh and, if `has_biases`, bias_ih and bias_hh, for each direction of each layer.
    If `train`, `dropout` applies between the layers.
    """
def rnn_tanh_cell(input: Tensor, hx: Tensor | Sequence[Tensor] | None, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None) -> Tensor:
    r"""Return `tanh(linear(input, w_ih, b_ih) + linear(hx, w_hh, b_hh))`.

    Shapes: input ([N,] features) and state ([N,] hidden) -> ([N,] hidden). `hx=None` means zeros.
    """
def sigmoid(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `1 / (1 + exp(-input))`.

    Shapes: (*) -> (*).

    >>> torch.sigmoid(torch.tensor([-2.0, 0.0, 2.0]))
    tensor([0.1192, 0.5000, 0.8808])
    """
def tanh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the hyperbolic tangent.

    Shapes: (*) -> (*).

    >>> torch.tanh(torch.tensor([-20.0, 0.0, 1.0]))
    tensor([-1.0000,  0.0000,  0.7616])
    """
