# Written by `python tools/stubs.py`. Do not edit.
from tinygrad_lite.utils import *
from typing import Any
backcompat: Any
cpp_extension: Any
flop_counter: Any
hooks: Any
model_zoo: Any
