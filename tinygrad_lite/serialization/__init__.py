"""Checkpoints that PyTorch can read and write too."""

from tinygrad_lite.serialization import safetensors as safetensors
from tinygrad_lite.serialization.allowed import (
    add_safe_globals as add_safe_globals,
    clear_safe_globals as clear_safe_globals,
    get_safe_globals as get_safe_globals,
    safe_globals as safe_globals,
)
from tinygrad_lite.serialization.checkpoints import load as load, save as save
from tinygrad_lite.serialization.storages import CheckpointError as CheckpointError
