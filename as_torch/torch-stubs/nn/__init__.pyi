# Written by `python tools/stubs.py`. Do not edit.
from tinygrad_lite.nn import *
from typing import Any
common_types: Any
grad: Any
