"""Working on all of a model's parameters at once, reparametrizing them, and batching sequences."""

from tinygrad_lite.nn.utils import (
    parametrizations as parametrizations,
    parametrize as parametrize,
    rnn as rnn,
)
from tinygrad_lite.nn.utils.clip_grad import *
from tinygrad_lite.nn.utils.convert_parameters import *
from tinygrad_lite.nn.utils.init import *
from tinygrad_lite.nn.utils.spectral_norm import *
from tinygrad_lite.nn.utils.weight_norm import *
