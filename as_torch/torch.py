"""Not PyTorch: importing this gives tinygrad_lite."""

import importlib
import importlib.util

if importlib.util.find_spec("tinygrad_lite") is None:
    raise ModuleNotFoundError(
        "this `torch` (2.13.0+lite) is only another name for tinygrad_lite, which is not "
        "installed. Run `pip install .` in its repository, or `pip uninstall torch` to make way "
        "for PyTorch.",
        name="tinygrad_lite",
    )

# This also replaces the present module in sys.modules, and Python hands out what it finds there.
importlib.import_module("tinygrad_lite.compat.aliases").install()
