# Written by `python tools/stubs.py`. Do not edit.
from tinygrad_lite.autograd import *
from typing import Any
graph: Any
