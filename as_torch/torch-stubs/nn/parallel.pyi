# Written by `python tools/stubs.py`. Do not edit.
from tinygrad_lite.nn.parallel import *
from typing import Any
data_parallel: Any
