# Written by `python tools/stubs.py`. Do not edit.
from tinygrad_lite.nn.utils import *
from typing import Any
fusion: Any
prune: Any
