"""Calling BLAS and LAPACK on one thread, since on more they add in another order."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

_lock = threading.RLock()  # a library's number of threads is one setting for the whole process
if sys.platform != "win32":
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@functools.cache
def _libraries(scipy_is_loaded: bool) -> Any:
    """Find the libraries. SciPy brings its own, so its import calls for another search."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def serially(routine: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call a NumPy or SciPy routine with BLAS on one thread, and then restore BLAS's setting."""
    with _lock, _libraries("scipy.linalg" in sys.modules).limit(limits=1):
        return routine(*arguments, **options)
