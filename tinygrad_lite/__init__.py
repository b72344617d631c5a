"""A small autograd framework with PyTorch's API: `import tinygrad_lite as torch`."""

from math import e, inf, nan, pi

from tinygrad_lite import autograd, nn, optim
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.devices import device
from tinygrad_lite.core.dtypes import (
    bool,
    dtype,
    float32,
    float32 as float,
    float64,
    float64 as double,
    get_default_dtype,
    int8,
    int16,
    int16 as short,
    int32,
    int32 as int,
    int64,
    int64 as long,
    set_default_dtype,
    uint8,
)
from tinygrad_lite.core.modes import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
)
from tinygrad_lite.core.shapes import Size
from tinygrad_lite.kernels.settings import get_num_threads, set_num_threads
from tinygrad_lite.ops.activations import relu, sigmoid
from tinygrad_lite.ops.arithmetic import abs, add, div, mul, neg, pow, reciprocal, sign, square, sub
from tinygrad_lite.ops.conversion import clone, detach
from tinygrad_lite.ops.creation import (
    arange,
    as_tensor,
    empty,
    empty_like,
    eye,
    from_numpy,
    full,
    full_like,
    linspace,
    ones,
    ones_like,
    tensor,
    zeros,
    zeros_like,
)
from tinygrad_lite.ops.joining import cat, split, stack
from tinygrad_lite.ops.products import bmm, dot, matmul, mm, mv
from tinygrad_lite.ops.random import (
    Generator,
    default_generator,
    manual_seed,
    rand,
    rand_like,
    randint,
    randn,
    randn_like,
    randperm,
)
from tinygrad_lite.ops.reductions import all, amax, amin, any, argmax, argmin, max, mean, min, sum
from tinygrad_lite.ops.reshaping import flatten, permute, reshape, squeeze, t, transpose, unsqueeze
from tinygrad_lite.ops.selection import (
    bitwise_and,
    bitwise_not,
    bitwise_or,
    bitwise_xor,
    clamp,
    clamp as clip,
    eq,
    ge,
    gt,
    isfinite,
    isinf,
    isnan,
    le,
    lt,
    maximum,
    minimum,
    ne,
    where,
)
from tinygrad_lite.ops.softmax import log_softmax, logsumexp, softmax
from tinygrad_lite.ops.transcendental import cos, exp, expm1, log, log1p, rsqrt, sin, sqrt, tanh

__version__ = "0.1.0"

__all__ = [
    "Generator", "Size", "Tensor", "abs", "add", "all", "amax", "amin", "any", "arange", "argmax",
    "argmin", "as_tensor", "autograd", "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor",
    "bmm", "bool", "cat", "clamp", "clip", "clone", "cos", "default_generator", "detach", "device",
    "div", "dot", "double", "dtype", "e", "empty", "empty_like", "enable_grad", "eq", "exp",
    "expm1", "eye", "flatten", "float", "float32", "float64", "from_numpy", "full", "full_like",
    "ge", "get_default_dtype", "get_num_threads", "gt", "inf", "inference_mode", "int", "int8",
    "int16", "int32", "int64", "is_grad_enabled", "isfinite", "isinf", "isnan", "le", "linspace",
    "log", "log1p", "log_softmax", "logsumexp", "long", "lt", "manual_seed", "matmul", "max",
    "maximum", "mean", "min", "minimum", "mm", "mul", "mv", "nan", "ne", "neg", "nn", "no_grad",
    "ones", "ones_like", "optim", "permute", "pi", "pow", "rand", "rand_like", "randint", "randn",
    "randn_like", "randperm", "reciprocal", "relu", "reshape", "rsqrt", "set_default_dtype",
    "set_grad_enabled", "set_num_threads", "short", "sigmoid", "sign", "sin", "softmax", "split",
    "sqrt", "square", "squeeze", "stack", "sub", "sum", "t", "tanh", "tensor", "transpose", "uint8",
    "unsqueeze", "where", "zeros", "zeros_like",
]  # fmt: skip
