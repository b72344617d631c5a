"""Importing the packages that only an extra installs."""

from __future__ import annotations

import importlib
from typing import Any


def from_extra(extra: str, module: str) -> Any:
    """Import a module. If it is missing, the error says what to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        error.add_note(f'this needs the {extra} extra: pip install "tinygrad_lite[{extra}]"')
        raise
