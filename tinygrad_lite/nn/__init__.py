"""Building networks: modules, parameters and losses."""

from tinygrad_lite.nn import (
    attention as attention,
    functional as functional,
    init as init,
    parallel as parallel,
    utils as utils,
)
from tinygrad_lite.nn.modules.activations import *
from tinygrad_lite.nn.modules.adaptive_softmax import *
from tinygrad_lite.nn.modules.attention import *
from tinygrad_lite.nn.modules.bilinear import *
from tinygrad_lite.nn.modules.containers import *
from tinygrad_lite.nn.modules.convolution import *
from tinygrad_lite.nn.modules.distances import *
from tinygrad_lite.nn.modules.dropout import *
from tinygrad_lite.nn.modules.embeddings import *
from tinygrad_lite.nn.modules.interpolation import *
from tinygrad_lite.nn.modules.lazy import *
from tinygrad_lite.nn.modules.linear import *
from tinygrad_lite.nn.modules.losses.classification import *
from tinygrad_lite.nn.modules.losses.margin import *
from tinygrad_lite.nn.modules.losses.regression import *
from tinygrad_lite.nn.modules.module import *
from tinygrad_lite.nn.modules.normalization import *
from tinygrad_lite.nn.modules.padding import *
from tinygrad_lite.nn.modules.parameter_containers import *
from tinygrad_lite.nn.modules.pooling import *
from tinygrad_lite.nn.modules.rearranging import *
from tinygrad_lite.nn.modules.recurrent import *
from tinygrad_lite.nn.modules.reshaping import *
from tinygrad_lite.nn.modules.transformer import *
from tinygrad_lite.nn.parallel import DataParallel as DataParallel
from tinygrad_lite.nn.parameter import *
