"""Turning images into the tensors that a network takes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_lite._extras import from_extra
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.nn import Module
from tinygrad_lite.ops.creation import as_tensor, from_numpy
from tinygrad_lite.ops.half_precision import widened

__all__ = ["Compose", "Lambda", "Normalize", "ToTensor"]


class Compose:
    """Applies transforms in turn."""

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, img: Any) -> Any:
        """Return what the last transform gives."""
        for transform in self.transforms:
            img = transform(img)
        return img

    def __repr__(self) -> str:
        steps = "".join(f"\n    {transform}" for transform in self.transforms)
        return f"{type(self).__name__}({steps}\n)"


class Lambda:
    """Applies a function."""

    def __init__(self, lambd: Callable[[Any], Any]) -> None:
        if not callable(lambd):
            raise TypeError(f"Lambda expects a function, got {type(lambd).__name__}")
        self.lambd = lambd

    def __call__(self, img: Any) -> Any:
        """Return `lambd(img)`."""
        return self.lambd(img)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _pixels_of(image: Any) -> Array:
    if not isinstance(image, from_extra("vision", "PIL.Image").Image):
        raise TypeError(f"ToTensor expects a PIL image or an ndarray, got {type(image).__name__}")
    if image.mode.startswith("I;16"):  # few ops take uint16
        return np.asarray(image).astype(np.int32)
    return np.asarray(image.convert("L") if image.mode == "1" else image)


class ToTensor:
    """Turns a PIL image, or an array of shape (H, W) or (H, W, C), into a tensor (C, H, W).

    Bytes become floats from 0 to 1. Other types keep their values.
    """

    def __call__(self, pic: Any) -> Tensor:
        """Return a new tensor."""
        pixels = pic if isinstance(pic, np.ndarray) else _pixels_of(pic)
        if pixels.ndim not in (2, 3):
            raise ValueError(f"ToTensor expects shape (H, W) or (H, W, C), got {pixels.shape}")
        planes = pixels[None] if pixels.ndim == 2 else pixels.transpose(2, 0, 1)
        if planes.dtype != np.uint8:
            return from_numpy(planes.copy())
        dtype = dtypes.get_default_dtype().numpy
        scaled = np.divide(planes, 255, dtype=widened(dtype), order="C")
        return from_numpy(scaled.astype(dtype, copy=False))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Normalize(Module):
    """Computes `(tensor - mean) / std` for a floating tensor of shape (..., C, H, W).

    `mean` and `std` each hold one number, or one for each channel.
    """

    def __init__(self, mean: Any, std: Any, inplace: bool = False) -> None:
        super().__init__()
        self.mean, self.std, self.inplace = mean, std, inplace

    def forward(self, tensor: Tensor) -> Tensor:
        """Return the normalised tensor, which with `inplace` is `tensor` itself."""
        pixels = array_of(tensor, "tensor")
        if not tensor.is_floating_point():
            raise TypeError(f"Normalize expects a floating point tensor, got {tensor.dtype}")
        if pixels.ndim < 3:
            raise ValueError(f"Normalize expects shape (..., C, H, W), got {pixels.shape}")
        mean, std = _by_channel("mean", self.mean, tensor), _by_channel("std", self.std, tensor)
        if not std._array.all():
            raise ValueError(f"Normalize divides by std, which must not hold 0, got {self.std}")
        return tensor.sub_(mean).div_(std) if self.inplace else (tensor - mean) / std

    def extra_repr(self) -> str:
        """Return the options, for printing."""
        return f"mean={self.mean}, std={self.std}"


def _by_channel(name: str, numbers: Any, images: Tensor) -> Tensor:
    values, channels = as_tensor(numbers, images.dtype), images.shape[-3]
    if values.ndim > 1:  # the caller has shaped it for broadcasting
        return values
    if values.numel() not in (1, channels):
        raise RuntimeError(
            f"Normalize expects one {name}, or one for each of the {channels} channels of shape "
            f"{tuple(images.shape)}, got {values.numel()}"
        )
    return values.reshape(-1, 1, 1)


def _steps(transform: Any) -> list[Any]:
    if type(transform) is Compose:
        return [step for inner in transform.transforms for step in _steps(inner)]
    return [transform]


def _treats_pixels_alike(step: Any) -> bool:
    if type(step) is not Normalize or step._call_hooks:
        return False
    return as_tensor(step.mean).ndim <= 1 and as_tensor(step.std).ndim <= 1


def grey_levels(transform: Any) -> Array | None:
    """Return what `transform` makes of each of the 256 greys, if that says all that it does.

    So it is for a `ToTensor` and then any number of `Normalize`. Subclasses may do anything.
    """
    steps = _steps(transform)
    if not steps or type(steps[0]) is not ToTensor or not all(map(_treats_pixels_alike, steps[1:])):
        return None
    levels: Tensor = transform(np.arange(256, dtype=np.uint8)[None])
    return None if levels.requires_grad else levels._array.ravel()
