# Written by `python tools/stubs.py`. Do not edit.
from tinygrad_lite.multiprocessing import *
