"""Datasets, and loaders that read them in batches."""

from tinygrad_lite.utils.data import _utils as _utils
from tinygrad_lite.utils.data.collate import *
from tinygrad_lite.utils.data.dataloader import *
from tinygrad_lite.utils.data.dataset import *
from tinygrad_lite.utils.data.distributed import *
from tinygrad_lite.utils.data.sampler import *
