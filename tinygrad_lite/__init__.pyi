# Written by `python tools/stubs.py`. Do not edit.
# mypy: disable-error-code="overload-overlap, override"
# pyright: reportOverlappingOverload=false, reportIncompatibleMethodOverride=false

import builtins
from collections.abc import Sequence
from typing import Any, Literal, Self, overload

from math import e as e, inf as inf, nan as nan, pi as pi
from tinygrad_lite import amp as amp, autograd as autograd, compiler as compiler, distributed as distributed, distributions as distributions, explain as explain, func as func, linalg as linalg, multiprocessing as multiprocessing, nn as nn, optim as optim, profiler as profiler, random as random, serialization as serialization, special as special, testing as testing, utils as utils, vision as vision
from tinygrad_lite._tensor import Tensor as Tensor, is_tensor as is_tensor
from tinygrad_lite._tensor.printing import set_printoptions as set_printoptions
from tinygrad_lite.amp import GradScaler as GradScaler
from tinygrad_lite.amp.autocast_mode import autocast as autocast, clear_autocast_cache as clear_autocast_cache, get_autocast_cpu_dtype as get_autocast_cpu_dtype, get_autocast_dtype as get_autocast_dtype, get_autocast_gpu_dtype as get_autocast_gpu_dtype, is_autocast_cache_enabled as is_autocast_cache_enabled, is_autocast_cpu_enabled as is_autocast_cpu_enabled, is_autocast_enabled as is_autocast_enabled, set_autocast_cache_enabled as set_autocast_cache_enabled, set_autocast_dtype as set_autocast_dtype, set_autocast_enabled as set_autocast_enabled
from tinygrad_lite.compat import accelerator as accelerator, backends as backends, cpu as cpu, cuda as cuda
from tinygrad_lite.compat.permissions import are_deterministic_algorithms_enabled as are_deterministic_algorithms_enabled, get_float32_matmul_precision as get_float32_matmul_precision, set_float32_matmul_precision as set_float32_matmul_precision, use_deterministic_algorithms as use_deterministic_algorithms
from tinygrad_lite.compat.spellings import adaptive_avg_pool1d as adaptive_avg_pool1d, avg_pool1d as avg_pool1d, batch_norm as batch_norm, celu as celu, constant_pad_nd as constant_pad_nd, conv_transpose1d as conv_transpose1d, embedding as embedding, fill as fill, group_norm as group_norm, hardshrink as hardshrink, instance_norm as instance_norm, pairwise_distance as pairwise_distance, prelu as prelu, rms_norm as rms_norm, rrelu as rrelu, scalar_tensor as scalar_tensor, selu as selu, set_default_tensor_type as set_default_tensor_type, threshold as threshold
from tinygrad_lite.compiler import compile as compile
from tinygrad_lite.core.devices import device as device, get_default_device as get_default_device, set_default_device as set_default_device
from tinygrad_lite.core.dtypes import bfloat16 as bfloat16, bool as bool, dtype as dtype, finfo as finfo, float16 as float16, float32 as float32, float64 as float64, get_default_dtype as get_default_dtype, iinfo as iinfo, int16 as int16, int32 as int32, int64 as int64, int8 as int8, set_default_dtype as set_default_dtype, uint16 as uint16, uint32 as uint32, uint8 as uint8
from tinygrad_lite.core.modes import enable_grad as enable_grad, inference_mode as inference_mode, is_grad_enabled as is_grad_enabled, no_grad as no_grad, set_grad_enabled as set_grad_enabled
from tinygrad_lite.core.shapes import Size as Size
from tinygrad_lite.func import vmap as vmap
from tinygrad_lite.kernels.runtime.settings import get_num_threads as get_num_threads, set_num_threads as set_num_threads
from tinygrad_lite.nn.functional import bilinear as bilinear, channel_shuffle as channel_shuffle, conv1d as conv1d, conv2d as conv2d, conv3d as conv3d, conv_transpose2d as conv_transpose2d, conv_transpose3d as conv_transpose3d, cosine_similarity as cosine_similarity, dropout as dropout, layer_norm as layer_norm, pdist as pdist, pixel_shuffle as pixel_shuffle, pixel_unshuffle as pixel_unshuffle
from tinygrad_lite.ops.arithmetic import positive as positive, rsub as rsub
from tinygrad_lite.ops.arranging import adjoint as adjoint, block_diag as block_diag, cartesian_prod as cartesian_prod, combinations as combinations, diagonal_scatter as diagonal_scatter, is_same_size as is_same_size, masked_scatter as masked_scatter, put as put, rot90 as rot90, select_scatter as select_scatter, slice_scatter as slice_scatter, split_with_sizes as split_with_sizes, unravel_index as unravel_index, vander as vander
from tinygrad_lite.ops.calculus import cumulative_trapezoid as cumulative_trapezoid, gradient as gradient, trapezoid as trapezoid, trapz as trapz
from tinygrad_lite.ops.conversion import clone as clone, conj as conj, detach as detach, is_complex as is_complex, is_conj as is_conj, is_floating_point as is_floating_point, numel as numel, real as real, resolve_conj as resolve_conj, resolve_neg as resolve_neg
from tinygrad_lite.ops.counting import argwhere as argwhere, bincount as bincount, isin as isin
from tinygrad_lite.ops.creation import as_tensor as as_tensor, from_numpy as from_numpy, full_like as full_like, tensor as tensor
from tinygrad_lite.ops.diagonals import diag_embed as diag_embed, diagflat as diagflat, diagonal as diagonal, trace as trace
from tinygrad_lite.ops.distances import cdist as cdist
from tinygrad_lite.ops.dtype_queries import can_cast as can_cast, promote_types as promote_types, result_type as result_type
from tinygrad_lite.ops.einsum import einsum as einsum, tensordot as tensordot
from tinygrad_lite.ops.exchange import asarray as asarray, from_dlpack as from_dlpack, frombuffer as frombuffer, to_dlpack as to_dlpack
from tinygrad_lite.ops.factorisations import SVDByColumns, svd_lowrank as svd_lowrank
from tinygrad_lite.ops.formats import channels_last as channels_last, channels_last_3d as channels_last_3d, contiguous_format as contiguous_format, layout as layout, memory_format as memory_format, preserve_format as preserve_format, strided as strided
from tinygrad_lite.ops.generator import default_generator as default_generator, get_rng_state as get_rng_state, initial_seed as initial_seed, manual_seed as manual_seed, seed as seed, set_rng_state as set_rng_state
from tinygrad_lite.ops.histograms import histogram as histogram
from tinygrad_lite.ops.indexing import narrow as narrow, select as select
from tinygrad_lite.ops.joining import chunk as chunk, split as split, tensor_split as tensor_split, unbind as unbind
from tinygrad_lite.ops.least_squares import pinverse as pinverse
from tinygrad_lite.ops.matrix_functions import matrix_exp as matrix_exp
from tinygrad_lite.ops.norms import dist as dist
from tinygrad_lite.ops.numbers import MantissaAndExponent, angle as angle, is_nonzero as is_nonzero, is_signed as is_signed, isreal as isreal
from tinygrad_lite.ops.order_statistics import MinAndMax, msort as msort
from tinygrad_lite.ops.products import bmm as bmm, mm as mm
from tinygrad_lite.ops.random import Generator as Generator, rand_like as rand_like, randint_like as randint_like, randn_like as randn_like
from tinygrad_lite.ops.reductions import ValuesAndIndices
from tinygrad_lite.ops.repeating import flip as flip, fliplr as fliplr, flipud as flipud, repeat_interleave as repeat_interleave, roll as roll, tile as tile
from tinygrad_lite.ops.reshaping import atleast_1d as atleast_1d, atleast_2d as atleast_2d, atleast_3d as atleast_3d, broadcast_shapes as broadcast_shapes, broadcast_tensors as broadcast_tensors, broadcast_to as broadcast_to, flatten as flatten, meshgrid as meshgrid, moveaxis as moveaxis, movedim as movedim, permute as permute, ravel as ravel, reshape as reshape, squeeze as squeeze, swapaxes as swapaxes, swapdims as swapdims, t as t, transpose as transpose, unflatten as unflatten, unsqueeze as unsqueeze
from tinygrad_lite.ops.sampling import bernoulli as bernoulli, binomial as binomial, poisson as poisson
from tinygrad_lite.ops.scatter_reductions import index_reduce as index_reduce, scatter_reduce as scatter_reduce
from tinygrad_lite.ops.selection import allclose as allclose, equal as equal, isclose as isclose
from tinygrad_lite.ops.softmax import log_softmax as log_softmax, softmax as softmax
from tinygrad_lite.ops.solving import det as det, logdet as logdet, slogdet as slogdet
from tinygrad_lite.ops.sorting import argsort as argsort
from tinygrad_lite.ops.statistics import corrcoef as corrcoef, count_nonzero as count_nonzero, cov as cov
from tinygrad_lite.ops.storage import UntypedStorage as UntypedStorage, as_strided as as_strided, empty_strided as empty_strided
from tinygrad_lite.ops.windows import bartlett_window as bartlett_window, blackman_window as blackman_window, hamming_window as hamming_window, hann_window as hann_window, kaiser_window as kaiser_window
from tinygrad_lite.serialization import load as load, save as save

__version__: str
BFloat16Tensor = Tensor
BoolTensor = Tensor
ByteTensor = Tensor
CharTensor = Tensor
DoubleTensor = Tensor
FloatTensor = Tensor
HalfTensor = Tensor
IntTensor = Tensor
LongTensor = Tensor
ShortTensor = Tensor
def abs(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return each element's absolute value.

    Shapes: (*) -> (*).

    >>> torch.abs(torch.tensor([-2, 3]))
    tensor([2, 3])
    """
def abs_(self: Tensor, /) -> Tensor:
    r"""Do `abs` in place, and return this tensor."""
def absolute(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return each element's absolute value.

    Shapes: (*) -> (*).

    >>> torch.abs(torch.tensor([-2, 3]))
    tensor([2, 3])
    """
def acos(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the inverse cosine, from 0 to pi."""
def acos_(self: Tensor, /) -> Tensor:
    r"""Do `acos` in place, and return this tensor."""
def acosh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the inverse hyperbolic cosine."""
def acosh_(self: Tensor, /) -> Tensor:
    r"""Do `acosh` in place, and return this tensor."""
def add(input: Tensor, other: Any, last: Tensor | None = None, *, alpha: builtins.float = 1, out: Tensor | None = None) -> Tensor: ...
def addbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: builtins.float = 1, alpha: builtins.float = 1, out: Tensor | None = None) -> Tensor: ...
def addcdiv(input: Tensor, tensor1: Any, tensor2: Tensor, last: Tensor | None = None, *, value: builtins.float = 1, out: Tensor | None = None) -> Tensor: ...
def addcmul(input: Tensor, tensor1: Any, tensor2: Tensor, last: Tensor | None = None, *, value: builtins.float = 1, out: Tensor | None = None) -> Tensor: ...
def addmm(input: Tensor, mat1: Any, mat2: Any, *last: Tensor, beta: builtins.float = 1, alpha: builtins.float = 1, out: Tensor | None = None) -> Tensor: ...
def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: builtins.float = 1, alpha: builtins.float = 1, out: Tensor | None = None) -> Tensor: ...
def addmv_(self: Tensor, /, mat: Tensor, vec: Tensor, *, beta: builtins.float = 1, alpha: builtins.float = 1) -> Tensor:
    r"""Do `addmv` in place, and return this tensor."""
def addr(input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: builtins.float = 1, alpha: builtins.float = 1, out: Tensor | None = None) -> Tensor: ...
def all(input: Tensor, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    r"""Tell whether every element along `dim` is nonzero.

    Shapes: (A, B) -> (A,) for dim 1, (A, 1) with `keepdim`, or () with no dim.

    >>> torch.tensor([[1, 0], [1, 1]]).all(1)
    tensor([False,  True])
    """
def amax(input: Tensor, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    r"""Return the largest values along `dim`. Ties share the gradient."""
def amin(input: Tensor, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    r"""Return the lowest values along `dim`. Ties share the gradient."""
def aminmax(input: Tensor, *, dim: builtins.int | None = None, keepdim: builtins.bool = False, out: Tensor | tuple[Tensor, ...] | None = None) -> MinAndMax: ...
def any(input: Tensor, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    r"""Tell whether some element along `dim` is nonzero.

    Shapes: (A, B) -> (A,) for dim 1, (A, 1) with `keepdim`, or () with no dim.

    >>> torch.tensor([[1, 0], [0, 0]]).any(1)
    tensor([ True, False])
    """
def arange(start: builtins.float = 0, end: builtins.float | None = None, step: builtins.float = 1, *, out: Tensor | None = None, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor: ...
def arccos(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the inverse cosine, from 0 to pi."""
def arccos_(self: Tensor, /) -> Tensor:
    r"""Do `acos` in place, and return this tensor."""
def arccosh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the inverse hyperbolic cosine."""
def arccosh_(self: Tensor, /) -> Tensor:
    r"""Do `acosh` in place, and return this tensor."""
def arcsin(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the inverse sine, from -pi/2 to pi/2."""
def arcsin_(self: Tensor, /) -> Tensor:
    r"""Do `asin` in place, and return this tensor."""
def arcsinh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the inverse hyperbolic sine."""
def arcsinh_(self: Tensor, /) -> Tensor:
    r"""Do `asinh` in place, and return this tensor."""
def arctan(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the inverse tangent, from -pi/2 to pi/2."""
def arctan2(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return the angle of the point (`other`, `input`), from -pi to pi."""
def arctan_(self: Tensor, /) -> Tensor:
    r"""Do `atan` in place, and return this tensor."""
def arctanh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the inverse hyperbolic tangent."""
def arctanh_(self: Tensor, /) -> Tensor:
    r"""Do `atanh` in place, and return this tensor."""
def argmax(input: Tensor, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    r"""Return the index of the first largest value along `dim`, or in the flattened tensor.

    Shapes: (A, B) -> (A,) for dim 1, (A, 1) with `keepdim`, or () with no dim.

    >>> torch.tensor([[1, 9, 2], [7, 3, 7]]).argmax(1)
    tensor([1, 0])
    """
def argmin(input: Tensor, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor:
    r"""Return the index of the first smallest value along `dim`, or in the flattened tensor."""
def asin(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the inverse sine, from -pi/2 to pi/2."""
def asin_(self: Tensor, /) -> Tensor:
    r"""Do `asin` in place, and return this tensor."""
def asinh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the inverse hyperbolic sine."""
def asinh_(self: Tensor, /) -> Tensor:
    r"""Do `asinh` in place, and return this tensor."""
def atan(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the inverse tangent, from -pi/2 to pi/2."""
def atan2(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return the angle of the point (`other`, `input`), from -pi to pi."""
def atan_(self: Tensor, /) -> Tensor:
    r"""Do `atan` in place, and return this tensor."""
def atanh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the inverse hyperbolic tangent."""
def atanh_(self: Tensor, /) -> Tensor:
    r"""Do `atanh` in place, and return this tensor."""
def baddbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: builtins.float = 1, alpha: builtins.float = 1, out: Tensor | None = None) -> Tensor: ...
def bitwise_and(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `input & other`."""
def bitwise_left_shift(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `input << other`."""
def bitwise_not(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `~input`."""
def bitwise_or(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `input | other`."""
def bitwise_right_shift(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `input >> other`."""
def bitwise_xor(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `input ^ other`."""
def bucketize(input: Tensor | builtins.float, boundaries: Tensor, *, out_int32: builtins.bool = False, right: builtins.bool = False, out: Tensor | None = None) -> Tensor: ...
def cat(tensors: Sequence[Tensor], dim: builtins.int = 0, *, axis: builtins.int | None = None, out: Tensor | None = None) -> Tensor: ...
def ceil(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Round up to a whole number.

    Shapes: (*) -> (*).

    >>> torch.ceil(torch.tensor([-1.5, 1.5]))
    tensor([-1.,  2.])
    """
def ceil_(self: Tensor, /) -> Tensor:
    r"""Do `ceil` in place, and return this tensor."""
def cholesky_inverse(input: Tensor, upper: builtins.bool = False, *, out: Tensor | None = None) -> Tensor: ...
def cholesky_solve(input: Tensor, input2: Tensor, upper: builtins.bool = False, *, out: Tensor | None = None) -> Tensor: ...
def clamp(input: Tensor, min: Tensor | builtins.float | None = None, max: Tensor | builtins.float | None = None, *, out: Tensor | None = None) -> Tensor: ...
def clamp_(self: Tensor, /, min: Tensor | builtins.float | None = None, max: Tensor | builtins.float | None = None) -> Tensor:
    r"""Do `clamp` in place, and return this tensor."""
def clamp_max(input: Tensor, max: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor: ...
def clamp_max_(self: Tensor, /, max: Tensor | builtins.float) -> Tensor:
    r"""Do `clamp_max` in place, and return this tensor."""
def clamp_min(input: Tensor, min: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor: ...
def clamp_min_(self: Tensor, /, min: Tensor | builtins.float) -> Tensor:
    r"""Do `clamp_min` in place, and return this tensor."""
def clip(input: Tensor, min: Tensor | builtins.float | None = None, max: Tensor | builtins.float | None = None, *, out: Tensor | None = None) -> Tensor: ...
def clip_(self: Tensor, /, min: Tensor | builtins.float | None = None, max: Tensor | builtins.float | None = None) -> Tensor:
    r"""Do `clamp` in place, and return this tensor."""
def column_stack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor: ...
def concat(tensors: Sequence[Tensor], dim: builtins.int = 0, *, axis: builtins.int | None = None, out: Tensor | None = None) -> Tensor: ...
def concatenate(tensors: Sequence[Tensor], dim: builtins.int = 0, *, axis: builtins.int | None = None, out: Tensor | None = None) -> Tensor: ...
def copysign(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return the magnitude of `input` with the sign of `other`."""
def cos(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the cosine.

    Shapes: (*) -> (*).

    >>> torch.cos(torch.tensor([0, torch.pi / 3]))
    tensor([1.0000, 0.5000])
    """
def cos_(self: Tensor, /) -> Tensor:
    r"""Do `cos` in place, and return this tensor."""
def cosh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the hyperbolic cosine."""
def cosh_(self: Tensor, /) -> Tensor:
    r"""Do `cosh` in place, and return this tensor."""
def cross(input: Tensor, other: Tensor, dim: builtins.int | None = None, *, out: Tensor | None = None) -> Tensor: ...
def cummax(input: Tensor, dim: builtins.int, *, out: Tensor | tuple[Tensor, ...] | None = None) -> ValuesAndIndices:
    r"""Return the largest element so far along `dim`, and where it last was. NaN spreads."""
def cummin(input: Tensor, dim: builtins.int, *, out: Tensor | tuple[Tensor, ...] | None = None) -> ValuesAndIndices:
    r"""Return the smallest element so far along `dim`, and where it last was. NaN spreads."""
def cumprod(input: Tensor, dim: builtins.int | None = None, *, dtype: dtype | None = None, axis: builtins.int | None = None, out: Tensor | None = None) -> Tensor:
    r"""Return the running products along `dim`. Integers and bools give int64."""
def cumsum(input: Tensor, dim: builtins.int | None = None, *, dtype: dtype | None = None, axis: builtins.int | None = None, out: Tensor | None = None) -> Tensor:
    r"""Return the running sums along `dim`. Integers and bools give int64.

    Shapes: (*) -> (*).

    >>> torch.tensor([1, 2, 3]).cumsum(0)
    tensor([1, 3, 6])
    """
def deg2rad(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Convert degrees to radians."""
def deg2rad_(self: Tensor, /) -> Tensor:
    r"""Do `deg2rad` in place, and return this tensor."""
def detach_(self: Any) -> Tensor:
    r"""Forget this tensor's history, so that it becomes a leaf without gradient."""
def diag(input: Tensor, diagonal: builtins.int = 0, *, out: Tensor | None = None) -> Tensor: ...
def diff(input: Tensor, n: builtins.int = 1, dim: builtins.int = -1, prepend: Tensor | None = None, append: Tensor | None = None, *, axis: builtins.int | None = None, out: Tensor | None = None) -> Tensor: ...
def digamma(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the derivative of `lgamma`."""
def div(input: Tensor | builtins.float, other: Tensor | builtins.float, *, rounding_mode: Literal['floor', 'trunc'] | None = None, out: Tensor | None = None) -> Tensor: ...
def divide(input: Tensor | builtins.float, other: Tensor | builtins.float, *, rounding_mode: Literal['floor', 'trunc'] | None = None, out: Tensor | None = None) -> Tensor: ...
def dot(input: Tensor, tensor: Tensor, *, out: Tensor | None = None) -> Tensor: ...
double: dtype
def dsplit(input: Tensor, indices_or_sections: builtins.int | Sequence[builtins.int]) -> tuple[Tensor, ...]:
    r"""Cut the third dimension into equal parts, or at the indices listed."""
def dstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor: ...
def empty(*sizes: Any, size: Sequence[builtins.int] | None = None, memory_format: memory_format | None = None, out: Tensor | None = None, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor:
    r"""Return a tensor of unset elements, in the default floating type or `dtype`.

    Shapes: sizes A and B, one by one or in a tuple -> (A, B).

    >>> torch.empty(2, 3).shape
    torch.Size([2, 3])
    """
def empty_like(input: Tensor, *, memory_format: memory_format = ..., dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor:
    r"""Return unset elements in the shape of `input`, and by default its dtype."""
def eq(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return where `input` equals `other`.

    Shapes: the two broadcast, so (A, 1) and (B,) -> (A, B).

    >>> torch.eq(torch.tensor([1, 2]), 2)
    tensor([False,  True])
    """
def erf(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the error function: `2 / sqrt(pi)` times the integral of `exp(-t²)`."""
def erf_(self: Tensor, /) -> Tensor:
    r"""Do `erf` in place, and return this tensor."""
def erfc(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `1 - erf(input)`, accurately for large inputs."""
def erfc_(self: Tensor, /) -> Tensor:
    r"""Do `erfc` in place, and return this tensor."""
def erfinv(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the inverse of `erf`."""
def exp(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return e to the power of each element.

    Shapes: (*) -> (*).

    >>> torch.exp(torch.tensor([0.0, 1.0]))
    tensor([1.0000, 2.7183])
    """
def exp2(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return 2 to the power of each element."""
def exp2_(self: Tensor, /) -> Tensor:
    r"""Do `exp2` in place, and return this tensor."""
def exp_(self: Tensor, /) -> Tensor:
    r"""Do `exp` in place, and return this tensor."""
def expm1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `exp(input) - 1`, accurately near 0."""
def expm1_(self: Tensor, /) -> Tensor:
    r"""Do `expm1` in place, and return this tensor."""
def eye(n: builtins.int, m: builtins.int | None = None, *, out: Tensor | None = None, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor: ...
def fill_(self: Tensor, value: Tensor | builtins.float) -> Tensor:
    r"""Set every element to `value`."""
def fix(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Round towards 0."""
def fix_(self: Tensor, /) -> Tensor:
    r"""Do `trunc` in place, and return this tensor."""
float: dtype
def float_power(input: Tensor | builtins.float, exponent: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor: ...
def floor(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Round down to a whole number.

    Shapes: (*) -> (*).

    >>> torch.floor(torch.tensor([-1.5, 1.5]))
    tensor([-2.,  1.])
    """
def floor_(self: Tensor, /) -> Tensor:
    r"""Do `floor` in place, and return this tensor."""
def floor_divide(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `input / other`, rounded down."""
def fmax(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return the larger, passing over NaN."""
def fmin(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return the smaller, passing over NaN."""
def fmod(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return the remainder of `input / other` that has the sign of `input`."""
def frac(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `input - trunc(input)`."""
def frac_(self: Tensor, /) -> Tensor:
    r"""Do `frac` in place, and return this tensor."""
def frexp(input: Tensor, *, out: Tensor | tuple[Tensor, ...] | None = None) -> MantissaAndExponent: ...
def full(size: Sequence[builtins.int], fill_value: builtins.float, *, out: Tensor | None = None, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor: ...
def gather(input: Tensor, dim: builtins.int, index: Tensor, *, sparse_grad: builtins.bool = False, out: Tensor | None = None) -> Tensor: ...
def gcd(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return the greatest common divisor."""
def gcd_(self: Tensor, /, other: Tensor | builtins.float) -> Tensor:
    r"""Do `gcd` in place, and return this tensor."""
def ge(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return where `input` is at least `other`."""
def ger(input: Tensor, vec2: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def greater(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return where `input` is greater than `other`.

    Shapes: the two broadcast, so (A, 1) and (B,) -> (A, B).

    >>> torch.gt(torch.tensor([1, 2, 3]), 2)
    tensor([False, False,  True])
    """
def greater_equal(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return where `input` is at least `other`."""
def gt(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return where `input` is greater than `other`.

    Shapes: the two broadcast, so (A, 1) and (B,) -> (A, B).

    >>> torch.gt(torch.tensor([1, 2, 3]), 2)
    tensor([False, False,  True])
    """
half: dtype
def heaviside(input: Tensor, values: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def histc(input: Tensor, bins: builtins.int = 100, min: builtins.float = 0, max: builtins.float = 0, *, out: Tensor | None = None) -> Tensor: ...
def hsplit(input: Tensor, indices_or_sections: builtins.int | Sequence[builtins.int]) -> tuple[Tensor, ...]:
    r"""Cut the columns, or a vector, into equal parts, or at the indices listed."""
def hstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor: ...
def hypot(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `sqrt(input² + other²)`, without overflow."""
def i0(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the modified Bessel function of the first kind and order 0."""
def i0_(self: Tensor, /) -> Tensor:
    r"""Do `i0` in place, and return this tensor."""
def igamma(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return the regularised lower incomplete gamma function."""
def igammac(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `1 - igamma(input, other)`, accurately where that is small."""
def index_add(input: Tensor, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: builtins.float = 1) -> Tensor: ...
def index_copy(input: Tensor, dim: builtins.int, index: Tensor, source: Tensor) -> Tensor: ...
def index_fill(input: Tensor, dim: builtins.int, index: Tensor, value: Tensor | builtins.float) -> Tensor: ...
def index_put(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: builtins.bool = False) -> Tensor: ...
def index_put_(self: Tensor, /, indices: Sequence[Tensor], values: Tensor, accumulate: builtins.bool = False) -> Tensor:
    r"""Do `index_put` in place, and return this tensor."""
def index_select(input: Tensor, dim: builtins.int, index: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def inner(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor: ...
int: dtype
def inverse(A: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def isfinite(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return where elements are neither infinite nor NaN."""
def isinf(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return where elements are infinite."""
def isnan(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return where elements are NaN."""
def isneginf(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return where elements are -inf."""
def isposinf(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return where elements are +inf."""
def kron(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def kthvalue(input: Tensor, k: builtins.int, dim: builtins.int = -1, keepdim: builtins.bool = False, *, out: Tensor | tuple[Tensor, ...] | None = None) -> ValuesAndIndices: ...
def lcm(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return the least common multiple."""
def lcm_(self: Tensor, /, other: Tensor | builtins.float) -> Tensor:
    r"""Do `lcm` in place, and return this tensor."""
def ldexp(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def ldexp_(self: Tensor, /, other: Tensor) -> Tensor:
    r"""Do `ldexp` in place, and return this tensor."""
def le(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return where `input` is at most `other`."""
def lerp(input: Tensor, end: Tensor, weight: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor: ...
def less(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return where `input` is less than `other`."""
def less_equal(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return where `input` is at most `other`."""
def lgamma(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the logarithm of the gamma function's absolute value."""
def linspace(start: builtins.float, end: builtins.float, steps: builtins.int, *, out: Tensor | None = None, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor: ...
def log(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the natural logarithm.

    Shapes: (*) -> (*).

    >>> torch.log(torch.tensor([1.0, 10.0, 0.0]))
    tensor([0.0000, 2.3026,   -inf])
    """
def log10(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the logarithm to base 10."""
def log10_(self: Tensor, /) -> Tensor:
    r"""Do `log10` in place, and return this tensor."""
def log1p(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `log(1 + input)`, accurately near 0."""
def log1p_(self: Tensor, /) -> Tensor:
    r"""Do `log1p` in place, and return this tensor."""
def log2(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the logarithm to base 2.

    Shapes: (*) -> (*).

    >>> torch.log2(torch.tensor([0.5, 8.0, 10.0]))
    tensor([-1.0000,  3.0000,  3.3219])
    """
def log2_(self: Tensor, /) -> Tensor:
    r"""Do `log2` in place, and return this tensor."""
def log_(self: Tensor, /) -> Tensor:
    r"""Do `log` in place, and return this tensor."""
def logaddexp(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `log(exp(input) + exp(other))`, without overflow."""
def logaddexp2(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `log2(2 ** input + 2 ** other)`, without overflow."""
def logcumsumexp(input: Tensor, dim: builtins.int, *, out: Tensor | None = None) -> Tensor: ...
def logical_and(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return where both are nonzero."""
def logical_not(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return where elements are 0."""
def logical_or(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return where either is nonzero."""
def logical_xor(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return where exactly one is nonzero."""
def logit(input: Tensor, eps: builtins.float | None = None, *, out: Tensor | None = None) -> Tensor: ...
def logit_(self: Tensor, /, eps: builtins.float | None = None) -> Tensor:
    r"""Do `logit` in place, and return this tensor."""
def logspace(start: builtins.float, end: builtins.float, steps: builtins.int, base: builtins.float = 10.0, *, out: Tensor | None = None, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor: ...
def logsumexp(input: Tensor, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor: ...
long: dtype
def lt(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return where `input` is less than `other`."""
def masked_fill(input: Tensor, mask: Tensor, value: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor: ...
def masked_select(input: Tensor, mask: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def matmul(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def matrix_power(input: Tensor, n: builtins.int, *, out: Tensor | None = None) -> Tensor: ...
@overload
def max(input: Tensor, dim: Tensor | None = None, keepdim: builtins.bool = False, *, other: Tensor | None = None, axis: None = None, keepdims: builtins.bool = False, out: Tensor | tuple[Tensor, ...] | None = None) -> Tensor:
    r"""Return the largest element, or along `dim` a pair of `values` and their `indices`.

    With a second tensor in place of `dim`, return `maximum` of the two.

    Shapes: (A, B) -> (A,) for dim 1, (A, 1) with `keepdim`, or () with no dim.

    >>> tuple(torch.tensor([1, 9, 7]).max(0))
    (tensor(9), tensor(1))
    """
@overload
def max(input: Tensor, dim: Tensor | builtins.int | None = None, keepdim: builtins.bool = False, *, other: Tensor | None = None, axis: builtins.int | None = None, keepdims: builtins.bool = False, out: Tensor | tuple[Tensor, ...] | None = None) -> ValuesAndIndices:
    r"""Return the largest element, or along `dim` a pair of `values` and their `indices`.

    With a second tensor in place of `dim`, return `maximum` of the two.

    Shapes: (A, B) -> (A,) for dim 1, (A, 1) with `keepdim`, or () with no dim.

    >>> tuple(torch.tensor([1, 9, 7]).max(0))
    (tensor(9), tensor(1))
    """
@overload
def max_pool1d(input: Tensor, kernel_size: builtins.int | Sequence[builtins.int], stride: builtins.int | Sequence[builtins.int] | None = None, padding: builtins.int | Sequence[builtins.int] = 0, dilation: builtins.int | Sequence[builtins.int] = 1, ceil_mode: builtins.bool = False, return_indices: Literal[False] = False) -> Tensor: ...
@overload
def max_pool1d(input: Tensor, kernel_size: builtins.int | Sequence[builtins.int], stride: builtins.int | Sequence[builtins.int] | None = None, padding: builtins.int | Sequence[builtins.int] = 0, dilation: builtins.int | Sequence[builtins.int] = 1, ceil_mode: builtins.bool = False, return_indices: builtins.bool = False) -> tuple[Tensor, Tensor]: ...
@overload
def max_pool2d(input: Tensor, kernel_size: builtins.int | Sequence[builtins.int], stride: builtins.int | Sequence[builtins.int] | None = None, padding: builtins.int | Sequence[builtins.int] = 0, dilation: builtins.int | Sequence[builtins.int] = 1, ceil_mode: builtins.bool = False, return_indices: Literal[False] = False) -> Tensor: ...
@overload
def max_pool2d(input: Tensor, kernel_size: builtins.int | Sequence[builtins.int], stride: builtins.int | Sequence[builtins.int] | None = None, padding: builtins.int | Sequence[builtins.int] = 0, dilation: builtins.int | Sequence[builtins.int] = 1, ceil_mode: builtins.bool = False, return_indices: builtins.bool = False) -> tuple[Tensor, Tensor]: ...
@overload
def max_pool3d(input: Tensor, kernel_size: builtins.int | Sequence[builtins.int], stride: builtins.int | Sequence[builtins.int] | None = None, padding: builtins.int | Sequence[builtins.int] = 0, dilation: builtins.int | Sequence[builtins.int] = 1, ceil_mode: builtins.bool = False, return_indices: Literal[False] = False) -> Tensor: ...
@overload
def max_pool3d(input: Tensor, kernel_size: builtins.int | Sequence[builtins.int], stride: builtins.int | Sequence[builtins.int] | None = None, padding: builtins.int | Sequence[builtins.int] = 0, dilation: builtins.int | Sequence[builtins.int] = 1, ceil_mode: builtins.bool = False, return_indices: builtins.bool = False) -> tuple[Tensor, Tensor]: ...
def maximum(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return the larger of each pair. A tie splits the gradient."""
def mean(input: Tensor, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, dtype: dtype | None = None, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor: ...
@overload
def median(input: Tensor, dim: None = None, keepdim: builtins.bool = False, *, axis: None = None, out: Tensor | tuple[Tensor, ...] | None = None) -> Tensor: ...
@overload
def median(input: Tensor, dim: builtins.int | None = None, keepdim: builtins.bool = False, *, axis: builtins.int | None = None, out: Tensor | tuple[Tensor, ...] | None = None) -> ValuesAndIndices: ...
@overload
def min(input: Tensor, dim: Tensor | None = None, keepdim: builtins.bool = False, *, other: Tensor | None = None, axis: None = None, keepdims: builtins.bool = False, out: Tensor | tuple[Tensor, ...] | None = None) -> Tensor:
    r"""Return the smallest element, or along `dim` a pair of `values` and their `indices`.

    With a second tensor in place of `dim`, return `minimum` of the two.

    Shapes: (A, B) -> (A,) for dim 1, (A, 1) with `keepdim`, or () with no dim.

    >>> tuple(torch.tensor([5, 9, 2]).min(0))
    (tensor(2), tensor(2))
    """
@overload
def min(input: Tensor, dim: Tensor | builtins.int | None = None, keepdim: builtins.bool = False, *, other: Tensor | None = None, axis: builtins.int | None = None, keepdims: builtins.bool = False, out: Tensor | tuple[Tensor, ...] | None = None) -> ValuesAndIndices:
    r"""Return the smallest element, or along `dim` a pair of `values` and their `indices`.

    With a second tensor in place of `dim`, return `minimum` of the two.

    Shapes: (A, B) -> (A,) for dim 1, (A, 1) with `keepdim`, or () with no dim.

    >>> tuple(torch.tensor([5, 9, 2]).min(0))
    (tensor(2), tensor(2))
    """
def minimum(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return the smaller of each pair. A tie splits the gradient."""
def mode(input: Tensor, dim: builtins.int = -1, keepdim: builtins.bool = False, *, out: Tensor | tuple[Tensor, ...] | None = None) -> ValuesAndIndices: ...
def mul(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `input * other`.

    Shapes: the two broadcast, so (A, 1) and (B,) -> (A, B).

    >>> torch.mul(torch.tensor([1, 2]), torch.tensor([3, 4]))
    tensor([3, 8])
    """
def multinomial(input: Tensor, num_samples: builtins.int, replacement: builtins.bool = False, *, generator: Generator | None = None, out: Tensor | None = None) -> Tensor: ...
def multiply(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `input * other`.

    Shapes: the two broadcast, so (A, 1) and (B,) -> (A, B).

    >>> torch.mul(torch.tensor([1, 2]), torch.tensor([3, 4]))
    tensor([3, 8])
    """
def mv(input: Tensor, vec: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def mvlgamma(input: Tensor, p: builtins.int, *, out: Tensor | None = None) -> Tensor: ...
def nan_to_num(input: Tensor, nan: builtins.float | None = 0.0, posinf: builtins.float | None = None, neginf: builtins.float | None = None, *, out: Tensor | None = None) -> Tensor: ...
def nan_to_num_(self: Tensor, /, nan: builtins.float | None = 0.0, posinf: builtins.float | None = None, neginf: builtins.float | None = None) -> Tensor:
    r"""Do `nan_to_num` in place, and return this tensor."""
def nanmean(input: Tensor, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, dtype: dtype | None = None, out: Tensor | None = None) -> Tensor: ...
@overload
def nanmedian(input: Tensor, dim: None = None, keepdim: builtins.bool = False, *, out: Tensor | tuple[Tensor, ...] | None = None) -> Tensor: ...
@overload
def nanmedian(input: Tensor, dim: builtins.int | None = None, keepdim: builtins.bool = False, *, out: Tensor | tuple[Tensor, ...] | None = None) -> ValuesAndIndices: ...
def nanquantile(input: Tensor, q: Tensor | builtins.float, dim: builtins.int | None = None, keepdim: builtins.bool = False, *, interpolation: Literal['linear', 'lower', 'higher', 'midpoint', 'nearest'] = 'linear', axis: builtins.int | None = None, out: Tensor | None = None) -> Tensor:
    r"""Return `quantile` of the elements that are not NaN."""
def nansum(input: Tensor, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, dtype: dtype | None = None, out: Tensor | None = None) -> Tensor: ...
def narrow_copy(input: Tensor, dim: builtins.int, start: builtins.int, length: builtins.int, *, out: Tensor | None = None) -> Tensor: ...
def ne(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return where `input` differs from `other`.

    Shapes: the two broadcast, so (A, 1) and (B,) -> (A, B).

    >>> torch.ne(torch.tensor([1, 2]), 2)
    tensor([ True, False])
    """
def neg(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `-input`."""
def neg_(self: Tensor, /) -> Tensor:
    r"""Do `neg` in place, and return this tensor."""
def negative(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `-input`."""
def negative_(self: Tensor, /) -> Tensor:
    r"""Do `neg` in place, and return this tensor."""
def nextafter(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return the float next to `input` in the direction of `other`."""
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False] = False, out: Tensor | tuple[Tensor, ...] | None = None) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: builtins.bool = False, out: Tensor | tuple[Tensor, ...] | None = None) -> tuple[Tensor, ...]: ...
def norm(input: Tensor, p: builtins.float | str | None = 'fro', dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, dtype: dtype | None = None, out: Tensor | None = None) -> Tensor: ...
def normal(mean: Tensor | builtins.float, std: Tensor | builtins.float = 1.0, size: Sequence[builtins.int] | None = None, *, generator: Generator | None = None, out: Tensor | None = None, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor: ...
def not_equal(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return where `input` differs from `other`.

    Shapes: the two broadcast, so (A, 1) and (B,) -> (A, B).

    >>> torch.ne(torch.tensor([1, 2]), 2)
    tensor([ True, False])
    """
def ones(*sizes: Any, size: Sequence[builtins.int] | None = None, memory_format: memory_format | None = None, out: Tensor | None = None, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor:
    r"""Return a tensor of ones, in the default floating type or `dtype`.

    Shapes: sizes A and B, one by one or in a tuple -> (A, B).

    >>> torch.ones(2, dtype=torch.int64)
    tensor([1, 1])
    """
def ones_like(input: Tensor, *, memory_format: memory_format = ..., dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor:
    r"""Return ones in the shape of `input`, and by default its dtype.

    Shapes: (*) -> (*).

    >>> torch.ones_like(torch.tensor([0.5, 2.0]))
    tensor([1., 1.])
    """
def outer(input: Tensor, vec2: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def polygamma(n: builtins.int, input: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def pow(input: Tensor | builtins.float, exponent: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor: ...
def prod(input: Tensor, dim: builtins.int | None = None, keepdim: builtins.bool = False, *, dtype: dtype | None = None, axis: builtins.int | None = None, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor: ...
def quantile(input: Tensor, q: Tensor | builtins.float, dim: builtins.int | None = None, keepdim: builtins.bool = False, *, interpolation: Literal['linear', 'lower', 'higher', 'midpoint', 'nearest'] = 'linear', axis: builtins.int | None = None, out: Tensor | None = None) -> Tensor:
    r"""Return the values that fractions `q` of all lie below."""
def rad2deg(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Convert radians to degrees."""
def rad2deg_(self: Tensor, /) -> Tensor:
    r"""Do `rad2deg` in place, and return this tensor."""
def rand(*sizes: Any, size: Sequence[builtins.int] | None = None, generator: Generator | None = None, out: Tensor | None = None, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor:
    r"""Draw uniformly from [0, 1).

    Shapes: sizes A and B, one by one or in a tuple -> (A, B).

    >>> torch.rand(3, generator=torch.manual_seed(0))
    tensor([0.4963, 0.7682, 0.0885])
    """
def randint(low: Any = 0, high: Any = None, size: Sequence[builtins.int] | None = None, *, generator: Generator | None = None, out: Tensor | None = None, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor: ...
def randn(*sizes: Any, size: Sequence[builtins.int] | None = None, generator: Generator | None = None, out: Tensor | None = None, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor:
    r"""Draw from the standard normal distribution.

    Shapes: sizes A and B, one by one or in a tuple -> (A, B).

    >>> torch.randn(3, generator=torch.manual_seed(0))
    tensor([ 1.5410, -0.2934, -2.1788])
    """
def randperm(n: builtins.int, *, generator: Generator | None = None, out: Tensor | None = None, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor: ...
def reciprocal(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `1 / input`."""
def reciprocal_(self: Tensor, /) -> Tensor:
    r"""Do `reciprocal` in place, and return this tensor."""
def relu(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `max(input, 0)` for each element.

    Shapes: (*) -> (*).

    >>> torch.relu(torch.tensor([-2.0, 0.0, 3.0]))
    tensor([0., 0., 3.])
    """
def relu_(self: Tensor, /) -> Tensor:
    r"""Do `relu` in place, and return this tensor."""
def remainder(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `input % other`, which has the sign of `other`."""
def renorm(input: Tensor, p: builtins.float, dim: builtins.int, maxnorm: builtins.float, *, out: Tensor | None = None) -> Tensor: ...
def round(input: Tensor, *, decimals: builtins.int = 0, out: Tensor | None = None) -> Tensor: ...
def round_(self: Tensor, /, *, decimals: builtins.int = 0) -> Tensor:
    r"""Do `round` in place, and return this tensor."""
def row_stack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor: ...
def rsqrt(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `1 / sqrt(input)`.

    Shapes: (*) -> (*).

    >>> torch.rsqrt(torch.tensor([4.0, 0.0]))
    tensor([0.5000,    inf])
    """
def rsqrt_(self: Tensor, /) -> Tensor:
    r"""Do `rsqrt` in place, and return this tensor."""
def scatter(input: Tensor, dim: builtins.int, index: Tensor, src: Tensor | builtins.float | None = None, *, value: builtins.float | None = None, reduce: Literal['add', 'multiply'] | None = None) -> Tensor: ...
def scatter_add(input: Tensor, dim: builtins.int, index: Tensor, src: Tensor) -> Tensor: ...
def searchsorted(sorted_sequence: Tensor, input: Tensor | builtins.float, *, out_int32: builtins.bool = False, right: builtins.bool = False, side: Literal['left', 'right'] | None = None, sorter: Tensor | None = None, out: Tensor | None = None) -> Tensor: ...
def sgn(input: Tensor, *, out: Tensor | None = None) -> Tensor: ...
short: dtype
def sigmoid(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `1 / (1 + exp(-input))`.

    Shapes: (*) -> (*).

    >>> torch.sigmoid(torch.tensor([-2.0, 0.0, 2.0]))
    tensor([0.1192, 0.5000, 0.8808])
    """
def sigmoid_(self: Tensor, /) -> Tensor:
    r"""Do `sigmoid` in place, and return this tensor."""
def sign(input: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def signbit(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Tell where the sign is minus, as in -0.0."""
def sin(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the sine.

    Shapes: (*) -> (*).

    >>> torch.sin(torch.tensor([0, torch.pi / 6]))
    tensor([0.0000, 0.5000])
    """
def sin_(self: Tensor, /) -> Tensor:
    r"""Do `sin` in place, and return this tensor."""
def sinc(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `sin(pi * input) / (pi * input)`, or 1 at 0."""
def sinc_(self: Tensor, /) -> Tensor:
    r"""Do `sinc` in place, and return this tensor."""
def sinh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the hyperbolic sine."""
def sinh_(self: Tensor, /) -> Tensor:
    r"""Do `sinh` in place, and return this tensor."""
def sort(input: Tensor, dim: builtins.int = -1, descending: builtins.bool = False, *, stable: builtins.bool | None = False, axis: builtins.int | None = None, out: Tensor | tuple[Tensor, ...] | None = None) -> ValuesAndIndices: ...
def sqrt(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the square root.

    Shapes: (*) -> (*).

    >>> torch.sqrt(torch.tensor([4, 9, -1]))
    tensor([2., 3., nan])
    """
def sqrt_(self: Tensor, /) -> Tensor:
    r"""Do `sqrt` in place, and return this tensor."""
def square(input: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def square_(self: Tensor, /) -> Tensor:
    r"""Do `square` in place, and return this tensor."""
def stack(tensors: Sequence[Tensor], dim: builtins.int = 0, *, axis: builtins.int | None = None, out: Tensor | None = None) -> Tensor: ...
def std(input: Tensor, dim: builtins.int | Sequence[builtins.int] | None = None, unbiased: builtins.bool | None = None, keepdim: builtins.bool = False, *, correction: builtins.float | None = None, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False, out: Tensor | tuple[Tensor, ...] | None = None) -> Tensor:
    r"""Return the square root of `var`."""
def std_mean(input: Tensor, dim: builtins.int | Sequence[builtins.int] | None = None, unbiased: builtins.bool | None = None, keepdim: builtins.bool = False, *, correction: builtins.float | None = None, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False) -> tuple[Tensor, Tensor]:
    r"""Return `std` and `mean`."""
def sub(input: Tensor | builtins.float, other: Any, last: Tensor | None = None, *, alpha: builtins.float = 1, out: Tensor | None = None) -> Tensor: ...
def subtract(input: Tensor | builtins.float, other: Any, last: Tensor | None = None, *, alpha: builtins.float = 1, out: Tensor | None = None) -> Tensor: ...
def sum(input: Tensor, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, dtype: dtype | None = None, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False, out: Tensor | None = None) -> Tensor: ...
def svd(input: Tensor, some: builtins.bool = True, compute_uv: builtins.bool = True, *, out: Tensor | tuple[Tensor, ...] | None = None) -> SVDByColumns: ...
def take(input: Tensor, index: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def take_along_dim(input: Tensor, indices: Tensor, dim: builtins.int | None = None, *, out: Tensor | None = None) -> Tensor: ...
def tan(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the tangent."""
def tan_(self: Tensor, /) -> Tensor:
    r"""Do `tan` in place, and return this tensor."""
def tanh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the hyperbolic tangent.

    Shapes: (*) -> (*).

    >>> torch.tanh(torch.tensor([-20.0, 0.0, 1.0]))
    tensor([-1.0000,  0.0000,  0.7616])
    """
def tanh_(self: Tensor, /) -> Tensor:
    r"""Do `tanh` in place, and return this tensor."""
def topk(input: Tensor, k: builtins.int, dim: builtins.int = -1, largest: builtins.bool = True, sorted: builtins.bool = True, *, axis: builtins.int | None = None, out: Tensor | tuple[Tensor, ...] | None = None) -> ValuesAndIndices: ...
def tril(input: Tensor, diagonal: builtins.int = 0, *, out: Tensor | None = None) -> Tensor: ...
def tril_indices(row: builtins.int, col: builtins.int, offset: builtins.int = 0, *, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor:
    r"""Return the rows and columns of what `tril` keeps."""
def triu(input: Tensor, diagonal: builtins.int = 0, *, out: Tensor | None = None) -> Tensor: ...
def triu_indices(row: builtins.int, col: builtins.int, offset: builtins.int = 0, *, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor:
    r"""Return the rows and columns of what `triu` keeps."""
def true_divide(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `input / other`. Integers give the default floating type."""
def trunc(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Round towards 0."""
def trunc_(self: Tensor, /) -> Tensor:
    r"""Do `trunc` in place, and return this tensor."""
@overload
def unique(input: Tensor, sorted: builtins.bool = True, return_inverse: Literal[False] = False, return_counts: Literal[False] = False, dim: builtins.int | None = None) -> Tensor: ...
@overload
def unique(input: Tensor, sorted: builtins.bool = True, return_inverse: builtins.bool = False, return_counts: builtins.bool = False, dim: builtins.int | None = None) -> tuple[Tensor, ...]: ...
@overload
def unique_consecutive(input: Tensor, return_inverse: Literal[False] = False, return_counts: Literal[False] = False, dim: builtins.int | None = None) -> Tensor: ...
@overload
def unique_consecutive(input: Tensor, return_inverse: builtins.bool = False, return_counts: builtins.bool = False, dim: builtins.int | None = None) -> tuple[Tensor, ...]: ...
def var(input: Tensor, dim: builtins.int | Sequence[builtins.int] | None = None, unbiased: builtins.bool | None = None, keepdim: builtins.bool = False, *, correction: builtins.float | None = None, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False, out: Tensor | tuple[Tensor, ...] | None = None) -> Tensor:
    r"""Return `sum((input - mean) ** 2) / (n - correction)`; 1 by default."""
def var_mean(input: Tensor, dim: builtins.int | Sequence[builtins.int] | None = None, unbiased: builtins.bool | None = None, keepdim: builtins.bool = False, *, correction: builtins.float | None = None, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False) -> tuple[Tensor, Tensor]:
    r"""Return `var` and `mean`."""
def vdot(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def vsplit(input: Tensor, indices_or_sections: builtins.int | Sequence[builtins.int]) -> tuple[Tensor, ...]:
    r"""Cut the rows into equal parts, or at the indices listed."""
def vstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor: ...
@overload
def where(condition: Any, input: None = None, other: None = None, *, out: Tensor | tuple[Tensor, ...] | None = None) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Any, input: Any = None, other: Any = None, *, out: Tensor | tuple[Tensor, ...] | None = None) -> Tensor: ...
def xlogy(input: Tensor, other: Tensor | builtins.float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `input * log(other)`, or 0 where `input` is 0 and `other` not NaN."""
def xlogy_(self: Tensor, /, other: Tensor | builtins.float) -> Tensor:
    r"""Do `xlogy` in place, and return this tensor."""
def zero_(self: Tensor) -> Tensor:
    r"""Set every element to 0.

    Shapes: (*) -> (*), the tensor itself.

    >>> torch.ones(2).zero_()
    tensor([0., 0.])
    """
def zeros(*sizes: Any, size: Sequence[builtins.int] | None = None, memory_format: memory_format | None = None, out: Tensor | None = None, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor:
    r"""Return a tensor of zeros, in the default floating type or `dtype`.

    Shapes: sizes A and B, one by one or in a tuple -> (A, B).

    >>> torch.zeros(2, 3)
    tensor([[0., 0., 0.],
            [0., 0., 0.]])
    """
def zeros_like(input: Tensor, *, memory_format: memory_format = ..., dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor:
    r"""Return zeros in the shape of `input`, and by default its dtype.

    Shapes: (*) -> (*).

    >>> torch.zeros_like(torch.tensor([1, 2]))
    tensor([0, 0])
    """
