# Written by `python tools/stubs.py`. Do not edit.
from tinygrad_lite.distributed import *
from typing import Any
ProcessGroup: Any
Store: Any
TCPStore: Any
algorithms: Any
all_gather_into_tensor: Any
all_to_all_single: Any
constants: Any
device_mesh: Any
distributed_c10d: Any
fsdp: Any
get_process_group_ranks: Any
is_gloo_available: Any
is_nccl_available: Any
is_torchelastic_launched: Any
nn: Any
tensor: Any
