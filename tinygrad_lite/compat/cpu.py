"""What a program asks about the CPU as it would about a GPU."""

from tinygrad_lite.compat.device_amp import cpu_amp

amp = cpu_amp
