"""The standard `multiprocessing`, with `spawn`. Tensors reach another process as copies."""

from multiprocessing import *

from tinygrad_lite.multiprocessing.spawn import *

_strategy = "file_descriptor"


def get_all_sharing_strategies() -> set[str]:
    """Return the names that `set_sharing_strategy` takes."""
    return {"file_descriptor", "file_system"}


def get_sharing_strategy() -> str:
    """Return the name that was last set."""
    return _strategy


def set_sharing_strategy(new_strategy: str) -> None:
    """Take a hint on how to send tensors. Copies hold neither descriptors nor files."""
    global _strategy
    if new_strategy not in (known := get_all_sharing_strategies()):
        raise ValueError(f"the sharing strategy should be in {sorted(known)}, got {new_strategy!r}")
    _strategy = new_strategy
