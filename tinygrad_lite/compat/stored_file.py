"""`UntypedStorage.from_file`, as far as `safetensors.safe_open(framework="pt")` uses it."""

from __future__ import annotations

from typing import Any

import numpy as np


class StoredFile:
    """The first `nbytes` of a file, to be read in slices."""

    def __init__(self, filename: Any, shared: bool = False, nbytes: int = 0) -> None:
        if shared:
            raise NotImplementedError("a storage cannot write through to its file: got shared=True")
        self._bytes = np.memmap(filename, np.uint8, "r", shape=nbytes)

    def untyped(self) -> StoredFile:
        """Return this."""
        return self

    def __getitem__(self, part: slice) -> Any:
        # A copy is aligned, wherever the file put it, and outlasts any change to the file.
        return np.array(self._bytes[part])
