# Written by `python tools/stubs.py`. Do not edit.
from tinygrad_lite.distributions import *
from typing import Any
wishart: Any
