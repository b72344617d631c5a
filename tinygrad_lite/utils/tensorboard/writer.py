"""tensorboardX's writer, with PyTorch's signatures and taking this library's tensors."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from tinygrad_lite._extras import from_extra
from tinygrad_lite._tensor import Tensor

__all__ = ["SummaryWriter"]

_Writer: Any = from_extra("tensorboard", "tensorboardX").SummaryWriter


def _plain(value: Any) -> Any:
    """Turn tensors into arrays and numbers, as tensorboardX knows tensors by their module."""
    if isinstance(value, Tensor):
        return value.numpy(force=True) if value.ndim else value.item()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _taking_tensors(method: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(method)
    def converting(self: SummaryWriter, *args: Any, **kwargs: Any) -> None:
        method(self, *_plain(args), **_plain(kwargs))

    return converting


class SummaryWriter(_Writer):  # type: ignore[misc]
    """Writes event files for TensorBoard into `log_dir`, by default a new folder in `runs/`."""

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: int = 120,
        filename_suffix: str = "",
    ) -> None:
        folder = None if log_dir is None else os.fspath(log_dir)
        super().__init__(folder, comment, purge_step, max_queue, flush_secs, filename_suffix)
        self.log_dir: str = self.logdir

    def get_logdir(self) -> str:
        """Return the folder that is written to."""
        return self.log_dir

    add_audio = _taking_tensors(_Writer.add_audio)
    add_embedding = _taking_tensors(_Writer.add_embedding)
    add_histogram = _taking_tensors(_Writer.add_histogram)
    add_histogram_raw = _taking_tensors(_Writer.add_histogram_raw)
    add_image = _taking_tensors(_Writer.add_image)
    add_image_with_boxes = _taking_tensors(_Writer.add_image_with_boxes)
    add_mesh = _taking_tensors(_Writer.add_mesh)
    add_pr_curve = _taking_tensors(_Writer.add_pr_curve)
    add_pr_curve_raw = _taking_tensors(_Writer.add_pr_curve_raw)
    add_scalar = _taking_tensors(_Writer.add_scalar)
    add_scalars = _taking_tensors(_Writer.add_scalars)
    add_text = _taking_tensors(_Writer.add_text)
    add_video = _taking_tensors(_Writer.add_video)

    @_taking_tensors
    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        """Log a batch, or a list, of images as one grid."""
        if isinstance(img_tensor, list):  # tensorboardX would need PyTorch to stack them
            img_tensor, dataformats = np.stack(img_tensor), "N" + dataformats.removeprefix("N")
        super().add_images(tag, img_tensor, global_step, walltime, dataformats)

    @_taking_tensors
    def add_hparams(
        self,
        hparam_dict: dict[str, Any],
        metric_dict: dict[str, Any],
        hparam_domain_discrete: None = None,
        run_name: str | None = None,
        global_step: int | None = None,
    ) -> None:
        """Log settings and the results that they gave, in the subfolder `run_name`."""
        if hparam_domain_discrete is not None:
            raise NotImplementedError("tensorboardX has no hparam_domain_discrete; leave it out")
        super().add_hparams(hparam_dict, metric_dict, run_name, global_step)

    def add_graph(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raise, as TensorBoard's graphs are made from TorchScript."""
        raise NotImplementedError(
            "add_graph needs TorchScript, which tinygrad_lite does not support; "
            "tinygrad_lite.explain draws the graph of a tensor"
        )
