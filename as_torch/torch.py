"""Not PyTorch: importing this gives tinygrad_lite."""

import importlib
import importlib.util
import sys

if importlib.util.find_spec("tinygrad_lite") is None:
    raise ModuleNotFoundError(
        "this `torch` (2.13.0+lite) is only another name for tinygrad_lite, which is not "
        "installed. Run `pip install .` in its repository, or `pip uninstall torch` to make way "
        "for PyTorch.",
        name="tinygrad_lite",
    )

importlib.import_module("tinygrad_lite.compat.aliases").install()
# Python hands out whatever is left in sys.modules, and the aliases now answer before this file.
del sys.modules[__name__]
importlib.import_module(__name__)
