"""Modules that pickles written by 0.1.0 name, under the one that holds their contents now."""

import importlib
import sys
from typing import Any

from tinygrad_lite import distributed, nn
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn.modules import normalization
from tinygrad_lite.ops import arithmetic, powers, ternary
from tinygrad_lite.optim import lr_scheduler

FORMER_NAMES = {
    normalization: "nn.modules.batchnorm",
    nn: """nn.modules.recurrent_cells nn.modules.transformer_layers nn.modules.losses.binary
        nn.modules.losses.categorical nn.modules.losses.ctc nn.modules.losses.embedding
        nn.modules.losses.focal nn.modules.losses.likelihood nn.modules.losses.linear
        nn.modules.losses.multiclass_margin""",
    nn.functional: """nn.functional.encodings nn.functional.patches nn.functional.unit_vectors
        nn.functional.losses.categorical nn.functional.losses.embedding
        nn.functional.losses.multiclass_margin""",
    lr_scheduler: """optim.lr_scheduler.formulas optim.lr_scheduler.plateau
        optim.lr_scheduler.sequential""",
    distributed: "distributed.collectives",
    sys.modules[__name__]: """backends.permissions kernels.settings _printing _tensor_base
        _methods.draws _methods.elementwise _methods.reductions _methods.shapes
        explain.graph_reading testing.losses testing.modules""",
}

# What has left a module which is still there.
FORMER_MEMBERS: dict[Any, list[Any]] = {
    arithmetic: [powers.pow, powers.square, ternary.addcdiv, ternary.addcmul, ternary.lerp],
}

_SETTINGS = """are_deterministic_algorithms_enabled use_deterministic_algorithms set_printoptions
    get_float32_matmul_precision set_float32_matmul_precision get_num_threads set_num_threads"""
_HOMES = dict.fromkeys(_SETTINGS.split(), "tinygrad_lite") | {
    "draw_graph": "tinygrad_lite.explain",
    "check_loss": "tinygrad_lite.testing",
    "check_module": "tinygrad_lite.testing",
}
TensorBase = DrawMethods = ElementwiseMethods = ReductionMethods = ShapeMethods = Tensor


def __getattr__(name: str) -> Any:
    # On request, so that `explain` and `testing` are not imported at start-up.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
