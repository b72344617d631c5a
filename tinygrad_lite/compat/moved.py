"""Modules that pickles written by 0.1.0 name, under the one that holds their contents now."""

from typing import Any

from tinygrad_lite import nn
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
}

# What has left a module which is still there.
FORMER_MEMBERS: dict[Any, list[Any]] = {
    arithmetic: [powers.pow, powers.square, ternary.addcdiv, ternary.addcmul, ternary.lerp],
}
