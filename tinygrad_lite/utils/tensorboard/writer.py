"""tensorboardX's writer, with PyTorch's signatures and taking this library's tensors."""

from __future__ import annotations

import functools
import os
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from tinygrad_lite._extras import from_extra
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import trees

__all__ = ["SummaryWriter"]

_Writer: Any = from_extra("tensorboard", "tensorboardX").SummaryWriter
_summary: Any = from_extra("tensorboard", "tensorboardX.summary")
_FileWriter: Any = from_extra("tensorboard", "tensorboardX").FileWriter
_flushing = threading.Lock()


def _plain(value: Any) -> Any:
    """Turn a tensor into an array or a number, as tensorboardX knows tensors by their module."""
    if not isinstance(value, Tensor):
        return value
    return value.numpy(force=True) if value.ndim else value.item()


def _taking_tensors(method: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(method)
    def converting(self: SummaryWriter, *args: Any, **kwargs: Any) -> None:
        args, kwargs = trees.map_leaves(
            _plain, (args, kwargs), lambda value: trees.is_branch(value) or isinstance(value, dict)
        )
        method(self, *args, **kwargs)

    return converting


def _pixels(image: Any) -> Any:
    """Return values from 0 to 1 as bytes. tensorboardX would let those outside wrap around."""
    array = np.asarray(image)
    if array.dtype == np.uint8:
        return array
    return (array.astype(np.float32) * 255).clip(0, 255).astype(np.uint8)


def _tagged(tag: str, summary: Any) -> Any:
    """Put back the tag, in which tensorboardX replaces spaces and punctuation."""
    summary.value[0].tag = tag
    return summary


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

    def flush(self) -> None:
        """Write every event so far to disk."""
        with _flushing:
            for writer in list((self.all_writers or {}).values()):
                # tensorboardX leaves out what is queued, which its thread writes before it stops.
                events = writer.event_writer
                if (worker := events._worker) and worker.is_alive():
                    worker.stop()
                    events._worker = type(worker)(
                        events._event_queue, events._ev_writer, events._flush_secs
                    )
                    events._worker.start()
            super().flush()

    def _log(self, tag: str, summary: Any, step: int | None, walltime: float | None) -> None:
        self._get_file_writer().add_summary(_tagged(tag, summary), step, walltime)

    add_audio = _taking_tensors(_Writer.add_audio)
    add_embedding = _taking_tensors(_Writer.add_embedding)
    add_histogram_raw = _taking_tensors(_Writer.add_histogram_raw)
    add_mesh = _taking_tensors(_Writer.add_mesh)
    add_pr_curve = _taking_tensors(_Writer.add_pr_curve)
    add_pr_curve_raw = _taking_tensors(_Writer.add_pr_curve_raw)
    add_text = _taking_tensors(_Writer.add_text)

    @_taking_tensors
    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        *,
        display_name: str = "",
        summary_description: str = "",
    ) -> None:
        """Log a number."""
        summary = _summary.scalar(tag, scalar_value, display_name, summary_description)
        self._log(tag, summary, global_step, walltime)

    @_taking_tensors
    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: dict[str, Any],
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        """Log numbers for one chart, each as a run in a subfolder."""
        root, walltime = self._get_file_writer().get_logdir(), walltime or time.time()
        for tag, value in tag_scalar_dict.items():
            folder = f"{root}/{main_tag}/{tag}"
            if folder not in self.all_writers:
                self.all_writers[folder] = _FileWriter(
                    folder, self._max_queue, self._flush_secs, self._filename_suffix
                )
            summary = _tagged(main_tag, _summary.scalar(main_tag, value))
            self.all_writers[folder].add_summary(summary, global_step, walltime)
            self.__append_to_scalar_dict(folder, value, global_step, walltime)  # for JSON export

    @_taking_tensors
    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: int | None = None,
        bins: Any = "tensorflow",
        walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:
        """Log how values are distributed."""
        bins = self.default_bins if isinstance(bins, str) and bins == "tensorflow" else bins
        self._log(tag, _summary.histogram(tag, values, bins, max_bins), global_step, walltime)

    @_taking_tensors
    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        """Log an image of bytes, or of other numbers, which are clipped to [0, 1]."""
        summary = _summary.image(tag, _pixels(img_tensor), dataformats=dataformats)
        self._log(tag, summary, global_step, walltime)

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        """Log a batch, or a list, of images as one grid."""
        if isinstance(img_tensor, list):
            dataformats = "N" + dataformats.removeprefix("N")
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    @_taking_tensors
    def add_image_with_boxes(
        self,
        tag: str,
        img_tensor: Any,
        box_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        rescale: float = 1,
        dataformats: str = "CHW",
        labels: list[str] | None = None,
    ) -> None:
        """Log an image with a box drawn for each row of (left, top, right, bottom)."""
        pixels = _pixels(img_tensor)
        super().add_image_with_boxes(
            tag, pixels, box_tensor, global_step, walltime, dataformats, labels, rescale=rescale
        )

    @_taking_tensors
    def add_video(
        self,
        tag: str,
        vid_tensor: Any,
        global_step: int | None = None,
        fps: float = 4,
        walltime: float | None = None,
        dataformats: str = "NTCHW",
    ) -> None:
        """Log a batch of clips, whose values are as for `add_image`. This needs moviepy."""
        clips = np.asarray(vid_tensor)
        clips = clips if clips.dtype == np.uint8 else clips.clip(0, 1)
        self._log(tag, _summary.video(tag, clips, fps, dataformats), global_step, walltime)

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
        if not (isinstance(hparam_dict, dict) and isinstance(metric_dict, dict)):
            raise TypeError("hparam_dict and metric_dict must be dicts")
        summaries = _summary.hparams(hparam_dict, metric_dict)
        with SummaryWriter(os.path.join(self.log_dir, run_name or str(time.time()))) as run:
            for summary in summaries:
                run.file_writer.add_summary(summary, global_step)
            for tag, value in metric_dict.items():
                run.add_scalar(tag, value, global_step)

    def add_graph(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raise, as TensorBoard's graphs are made from TorchScript."""
        raise NotImplementedError(
            "add_graph needs TorchScript, which tinygrad_lite does not support; "
            "tinygrad_lite.explain draws the graph of a tensor"
        )
