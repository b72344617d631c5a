"""The path by which programs reach into PyTorch's loader."""

import sys

from tinygrad_lite.utils.data import collate, worker

sys.modules.update({f"{__name__}.collate": collate, f"{__name__}.worker": worker})
