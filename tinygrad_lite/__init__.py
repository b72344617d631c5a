"""A small autograd framework with PyTorch's API: `import tinygrad_lite as torch`."""

from importlib import import_module as _import_module
from math import e as e, inf as inf, nan as nan, pi as pi
from typing import Any as _Any

from tinygrad_lite import (
    amp as amp,
    autograd as autograd,
    compat as _compat,
    distributed as distributed,
    func as func,
    linalg as linalg,
    nn as nn,
    optim as optim,
    profiler as profiler,
    random as random,
    special as special,
)
from tinygrad_lite._tensor import Tensor as Tensor, is_tensor as is_tensor
from tinygrad_lite._tensor.printing import set_printoptions as set_printoptions
from tinygrad_lite._typed_tensors import *
from tinygrad_lite.amp import GradScaler as GradScaler
from tinygrad_lite.amp.autocast_mode import *
from tinygrad_lite.compat import (
    accelerator as accelerator,
    backends as backends,
    cpu as cpu,
    cuda as cuda,
)
from tinygrad_lite.compat.not_planned import missing_name as _missing_name
from tinygrad_lite.compat.permissions import *
from tinygrad_lite.compat.spellings import *
from tinygrad_lite.core.devices import (
    device as device,
    get_default_device as get_default_device,
    set_default_device as set_default_device,
)
from tinygrad_lite.core.dtypes import (
    bfloat16 as bfloat16,
    bool as bool,
    dtype as dtype,
    finfo as finfo,
    float16 as float16,
    float32 as float32,
    float64 as float64,
    get_default_dtype as get_default_dtype,
    iinfo as iinfo,
    int8 as int8,
    int16 as int16,
    int32 as int32,
    int64 as int64,
    set_default_dtype as set_default_dtype,
    uint8 as uint8,
    uint16 as uint16,
    uint32 as uint32,
)
from tinygrad_lite.core.modes import (
    enable_grad as enable_grad,
    inference_mode as inference_mode,
    is_grad_enabled as is_grad_enabled,
    no_grad as no_grad,
    set_grad_enabled as set_grad_enabled,
)
from tinygrad_lite.core.shapes import Size as Size
from tinygrad_lite.func import vmap as vmap
from tinygrad_lite.kernels.runtime.settings import (
    get_num_threads as get_num_threads,
    set_num_threads as set_num_threads,
)
from tinygrad_lite.nn.functional import (
    bilinear as bilinear,
    channel_shuffle as channel_shuffle,
    conv1d as conv1d,
    conv2d as conv2d,
    conv3d as conv3d,
    conv_transpose2d as conv_transpose2d,
    conv_transpose3d as conv_transpose3d,
    cosine_similarity as cosine_similarity,
    dropout as dropout,
    layer_norm as layer_norm,
    max_pool2d as max_pool2d,
    pdist as pdist,
    pixel_shuffle as pixel_shuffle,
    pixel_unshuffle as pixel_unshuffle,
)
from tinygrad_lite.ops import (
    half_precision as _half_precision,  # noqa: F401 (it adds its rule)
    meta as _meta,  # noqa: F401 (it registers itself)
)
from tinygrad_lite.ops.activations import *
from tinygrad_lite.ops.arithmetic import *
from tinygrad_lite.ops.arranging import *
from tinygrad_lite.ops.calculus import *
from tinygrad_lite.ops.conversion import *
from tinygrad_lite.ops.counting import *
from tinygrad_lite.ops.creation import *
from tinygrad_lite.ops.diagonals import *
from tinygrad_lite.ops.distances import *
from tinygrad_lite.ops.dtype_queries import *
from tinygrad_lite.ops.einsum import *
from tinygrad_lite.ops.exchange import *
from tinygrad_lite.ops.factorisations import *
from tinygrad_lite.ops.formats import *
from tinygrad_lite.ops.gathering import *
from tinygrad_lite.ops.generator import *
from tinygrad_lite.ops.histograms import *
from tinygrad_lite.ops.indexing import *
from tinygrad_lite.ops.joining import *
from tinygrad_lite.ops.least_squares import *
from tinygrad_lite.ops.logic import *
from tinygrad_lite.ops.matrix_functions import *
from tinygrad_lite.ops.norms import *
from tinygrad_lite.ops.numbers import *
from tinygrad_lite.ops.order_statistics import *
from tinygrad_lite.ops.powers import *
from tinygrad_lite.ops.products import *
from tinygrad_lite.ops.random import *
from tinygrad_lite.ops.reductions import *
from tinygrad_lite.ops.repeating import *
from tinygrad_lite.ops.reshaping import *
from tinygrad_lite.ops.rounding import *
from tinygrad_lite.ops.sampling import *
from tinygrad_lite.ops.scans import *
from tinygrad_lite.ops.scatter_reductions import *
from tinygrad_lite.ops.scattering import *
from tinygrad_lite.ops.selection import *
from tinygrad_lite.ops.softmax import *
from tinygrad_lite.ops.solving import *
from tinygrad_lite.ops.sorting import *
from tinygrad_lite.ops.special_functions import *
from tinygrad_lite.ops.statistics import *
from tinygrad_lite.ops.storage import *
from tinygrad_lite.ops.ternary import *
from tinygrad_lite.ops.transcendental import *
from tinygrad_lite.ops.trigonometry import *
from tinygrad_lite.ops.vector_products import *
from tinygrad_lite.ops.windows import *

__version__ = "0.2.0"

half, float, double, short, int, long = float16, float32, float64, int16, int32, int64

# These load on first use, so that a program which needs none of them starts sooner.
_LAZY_FUNCTIONS = {"compile": "compiler", "load": "serialization", "save": "serialization"}
_LAZY_MODULES = ("compiler", "distributions", "serialization", "utils")
_LAZY_EXTRAS = ("explain", "multiprocessing", "testing", "vision")  # which `import *` leaves out

_compat.publish()

__all__ = [name for name in (*globals(), *_LAZY_FUNCTIONS, *_LAZY_MODULES) if name[0] != "_"]


def __getattr__(name: str) -> _Any:
    if name in _LAZY_FUNCTIONS:
        home = _import_module(f"{__name__}.{_LAZY_FUNCTIONS[name]}")
        return globals().setdefault(name, getattr(home, name))
    if name not in _LAZY_MODULES + _LAZY_EXTRAS:
        _missing_name(name)
    return _import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *_LAZY_EXTRAS})
