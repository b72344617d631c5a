"""Transforms of functions, which nest freely: batching, gradients, Jacobians and Hessians."""

from tinygrad_lite._batching.mapping import vmap
from tinygrad_lite.func.derivatives import grad, grad_and_value, hessian, jacfwd, jacrev, jvp, vjp
from tinygrad_lite.func.modules import functional_call, stack_module_state

__all__ = [
    "functional_call", "grad", "grad_and_value", "hessian", "jacfwd", "jacrev", "jvp",
    "stack_module_state", "vjp", "vmap",
]  # fmt: skip
