# Written by `python tools/stubs.py`. Do not edit.
from tinygrad_lite.nn.parameter import *
