"""Writes the page that lists what is supported: `python docs/supported.py`."""

from __future__ import annotations

import importlib
import inspect
from pathlib import Path
from typing import Any

import tinygrad_lite

PAGE = Path(__file__).with_suffix(".md")
NAMESPACES = [
    "", "linalg", "autograd", "autograd.functional", "nn", "nn.functional", "nn.init", "nn.utils",
    "optim", "optim.lr_scheduler", "distributions", "utils.data", "random", "serialization", "cuda",
    "accelerator", "amp", "explain", "testing", "testing.strategies", "compiler", "distributed",
    "special", "func", "nn.parallel", "nn.utils.rnn", "vision.datasets", "vision.transforms",
    "optim.swa_utils", "utils.checkpoint", "nn.utils.parametrize", "nn.utils.parametrizations",
    "profiler",
]  # fmt: skip
_INTRODUCTION = """# What is supported

These names work as in PyTorch, for dense tensors on a CPU, with the exceptions in
[Differences from PyTorch](differences.md). `python docs/supported.py` writes this page.

Sparse, complex and quantised tensors, TorchScript, ONNX export, memory shared between processes
and GPUs are left out on purpose.

## `help()`, editors and type checkers

`help()` describes every name below. For each layer and loss, and for the most used functions, it
gives what is computed, the shapes and an example: try `help(nn.CrossEntropyLoss)`. In shapes, `*`
is any number of dimensions, and `[N,]` is a batch that may be left out.

The package carries its types, so editors complete names and arguments, and mypy and pyright report
mistakes such as `torch.rnadn`. That holds for `import torch` too, once this library is
[installed as `torch`](running-scripts.md#install-as-torch), but not under the runner alone.

- Results of a `Sequential` and of `Function.apply`, and a loader's batches, are `Any`. Write
  `y: Tensor = model(x)` to have what follows checked. Other modules have their `forward`'s types.
- `item()` is typed `float`, whatever the dtype. For another type, write `int(x)` or `bool(x)`.
- `grad` may be `None`, so assert that it is not before you use it.
- As `torch`, submodules have types but no source, which pyright warns of. Its setting
  `"reportMissingModuleSource": false` ends that.
- Shapes and dtypes are checked only when the code runs.
"""


def public_names(owner: Any) -> list[str]:
    """Return what a module exports or a class offers, without submodules and borrowed names."""
    if hasattr(owner, "__all__"):
        names = owner.__all__
    elif inspect.ismodule(owner) and not hasattr(owner, "__path__"):
        own = owner.__name__
        names = [n for n, value in vars(owner).items() if getattr(value, "__module__", "") == own]
    else:
        names = dir(owner)
    shown = [name for name in names if not name.startswith("_")]
    return sorted((n for n in shown if not inspect.ismodule(getattr(owner, n))), key=str.lower)


def owners() -> dict[str, Any]:
    """Return each namespace and class that gets a section, by its title."""
    paths = [f"tinygrad_lite.{name}".rstrip(".") for name in NAMESPACES]
    classes = {"Tensor": tinygrad_lite.Tensor, "nn.Module": tinygrad_lite.nn.Module}
    return {path: importlib.import_module(path) for path in paths} | classes


def render() -> str:
    """Return the page."""
    sections = [
        f"## `{title}`\n\n{', '.join(f'`{name}`' for name in public_names(owner))}\n"
        for title, owner in owners().items()
    ]
    return "\n".join([_INTRODUCTION, *sections])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
