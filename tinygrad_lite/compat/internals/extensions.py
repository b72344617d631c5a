"""`torch.ops`."""

from typing import NoReturn


def load_library(path: str) -> NoReturn:
    """Raise `OSError`, on which torchvision does without its compiled part."""
    raise OSError(f"tinygrad_lite cannot load {path!r}, which is compiled against PyTorch")
