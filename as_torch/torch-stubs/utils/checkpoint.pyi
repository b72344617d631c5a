# Written by `python tools/stubs.py`. Do not edit.
from tinygrad_lite.utils.checkpoint import *
from typing import Any
set_device_states: Any
