"""Layers, activations and losses as functions."""

from tinygrad_lite.nn.functional.activations import *
from tinygrad_lite.nn.functional.attention import *
from tinygrad_lite.nn.functional.bags import *
from tinygrad_lite.nn.functional.bilinear_form import *
from tinygrad_lite.nn.functional.convolution import *
from tinygrad_lite.nn.functional.distances import *
from tinygrad_lite.nn.functional.dropout import *
from tinygrad_lite.nn.functional.embeddings import *
from tinygrad_lite.nn.functional.gated import *
from tinygrad_lite.nn.functional.grouped import *
from tinygrad_lite.nn.functional.interpolation import *
from tinygrad_lite.nn.functional.losses.binary import *
from tinygrad_lite.nn.functional.losses.classification import *
from tinygrad_lite.nn.functional.losses.ctc import *
from tinygrad_lite.nn.functional.losses.custom import *
from tinygrad_lite.nn.functional.losses.focal import *
from tinygrad_lite.nn.functional.losses.likelihood import *
from tinygrad_lite.nn.functional.losses.linear import *
from tinygrad_lite.nn.functional.losses.margin import *
from tinygrad_lite.nn.functional.losses.regression import *
from tinygrad_lite.nn.functional.multi_head import *
from tinygrad_lite.nn.functional.neighbourhoods import *
from tinygrad_lite.nn.functional.normalization import *
from tinygrad_lite.nn.functional.padding import *
from tinygrad_lite.nn.functional.pooling import *
from tinygrad_lite.nn.functional.rearranging import *
from tinygrad_lite.nn.functional.recurrent.cells import *
from tinygrad_lite.nn.functional.recurrent.layers import *
from tinygrad_lite.nn.functional.stochastic import *
from tinygrad_lite.nn.functional.warping import *
from tinygrad_lite.ops.activations import sigmoid as sigmoid
from tinygrad_lite.ops.products import linear as linear
from tinygrad_lite.ops.transcendental import tanh as tanh
