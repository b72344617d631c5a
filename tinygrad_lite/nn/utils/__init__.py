"""Working on all of a model's parameters at once, and batching sequences."""

from tinygrad_lite.nn.utils import rnn as rnn
from tinygrad_lite.nn.utils.clip_grad import *
from tinygrad_lite.nn.utils.convert_parameters import *
