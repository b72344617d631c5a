"""Losses as modules, by family. The mathematics is explained on the functions."""

import sys

from tinygrad_lite.nn.modules.losses import classification, margin, regression

# Pickles made with 0.1.0 look for the classes in these modules.
for _module, _former_names in [
    (classification, ["binary", "categorical", "ctc", "focal", "linear"]),
    (margin, ["embedding", "multiclass_margin"]),
    (regression, ["likelihood"]),
]:
    sys.modules.update({f"{__name__}.{name}": _module for name in _former_names})
