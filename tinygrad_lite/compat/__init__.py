"""All that exists only because programs ask PyTorch for it. The library uses none of it."""

import sys

from tinygrad_lite import autograd, distributed, optim
from tinygrad_lite.compat import (
    accelerator,
    autograd_profiler,
    backends,
    cpu,
    cuda,
    foreach,
    introspection,
    moved,
    out_arguments,
    variable,
)
from tinygrad_lite.compat.stored_file import StoredFile
from tinygrad_lite.ops.storage import UntypedStorage


def publish() -> None:
    """Make these modules and names importable from where PyTorch has them."""
    devices = accelerator, cpu, cpu.amp, cuda, cuda.amp
    for module in (*devices, backends, backends.cuda, backends.cudnn, backends.mps):
        sys.modules[module.__name__.replace(".compat.", ".")] = module
    sys.modules[f"{autograd.__name__}.variable"] = variable
    sys.modules[f"{autograd.__name__}.profiler"] = autograd_profiler
    vars(autograd).update(profiler=autograd_profiler, variable=variable, Variable=variable.Variable)
    vars(sys.modules["tinygrad_lite"]).update(foreach.FUNCTIONS)
    out_arguments.publish()
    introspection.publish()
    optim.Optimizer._group_tensors_by_device_and_dtype = staticmethod(foreach.group_tensors)  # type: ignore[attr-defined]
    distributed.ReduceOp.RedOpType = distributed.ReduceOp  # type: ignore[attr-defined]
    UntypedStorage.from_file = StoredFile  # type: ignore[attr-defined]
    for module, names in moved.FORMER_NAMES.items():
        sys.modules.update({f"tinygrad_lite.{name}": module for name in names.split()})
    for module, members in moved.FORMER_MEMBERS.items():
        vars(module).update({member.__name__: member for member in members})
