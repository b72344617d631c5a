"""Saying which parts of PyTorch are left out on purpose."""

from __future__ import annotations

from typing import NoReturn

_LEFT_OUT = {
    "complex tensors": "complex complex32 complex64 complex128 cfloat cdouble polar fft",
    "sparse tensors": "sparse sparse_coo sparse_coo_tensor sparse_csr_tensor to_sparse",
    "quantised tensors": "quantization quantized quantize_per_tensor qint8 quint8 ao",
    "TorchScript or ONNX": "jit onnx export",
}
_FEATURES = {name: feature for feature, names in _LEFT_OUT.items() for name in names.split()}


def explain(name: str) -> str:
    """Say that a name, perhaps a dotted one, is missing, and why if that is on purpose."""
    name = name.removeprefix("tinygrad_lite.").removeprefix("compat.")
    feature = next((_FEATURES[part] for part in name.split(".") if part in _FEATURES), None)
    reason = f"it does not support {feature}" if feature else "it covers only part of PyTorch"
    return f"tinygrad_lite has no {name!r}: {reason}"


def missing_name(name: str, owner: str = "tinygrad_lite") -> NoReturn:
    """Serve as the `__getattr__` of the module `owner`."""
    raise AttributeError(explain(f"{owner}.{name}"))
