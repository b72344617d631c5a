"""From functions in the kernel language to machine code in this process, by way of LLVM."""

from __future__ import annotations

import contextlib
import functools
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from tinygrad_lite.kernels.runtime import cache
from tinygrad_lite.kernels.simd.ir import code
from tinygrad_lite.kernels.simd.lanes import AVX512_ALLOWED, HAS_AVX512, Lanes
from tinygrad_lite.kernels.simd.language import define

SCRATCH_BYTES = 1 << 21  # for each thread. Pages that no kernel touches cost nothing.

Export = tuple[Callable[..., Any], Sequence[str]]  # a function, and its parameters' types

lock = threading.RLock()
_addresses: dict[str, list[int]] = {}


@contextlib.contextmanager
def exclusively() -> Iterator[None]:
    """Hold the lock, and hold back Ctrl-C until the end, so that nothing is left half done."""
    handler, pressed = signal.getsignal(signal.SIGINT), []
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        with lock:
            yield
        return
    try:
        signal.signal(signal.SIGINT, lambda *arguments: pressed.append(arguments))
        with lock:
            yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            handler(*pressed[0])


class _Llvm:
    """LLVM, set up for this processor."""

    def __init__(self) -> None:
        from llvmlite import binding

        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        cpu, features = binding.get_host_cpu_name(), ""
        with contextlib.suppress(RuntimeError):  # some systems tell only the name
            features = binding.get_host_cpu_features().flatten()
        if not AVX512_ALLOWED and "+avx512f" in features:
            cpu, features = "x86-64-v3", ""
        target = binding.Target.from_triple(binding.get_process_triple())
        self.binding = binding
        self.machine = target.create_target_machine(cpu, features, opt=3, jit=True)
        self.identity = self.machine.triple, cpu, features, binding.llvm_version_info, HAS_AVX512
        self.engine = binding.create_mcjit_compiler(binding.parse_assembly(""), self.machine)

    def compile(self, text: str) -> bytes:
        module = self.binding.parse_assembly(text)
        module.triple, module.data_layout = self.machine.triple, str(self.machine.target_data)
        module.verify()
        # Kernels are unrolled already where that pays, so doing it again would only take time.
        options = self.binding.create_pipeline_tuning_options(speed_level=2)
        options.loop_unrolling = options.slp_vectorization = False
        builder = self.binding.create_pass_builder(self.machine, options)
        builder.getModulePassManager().run(module, builder)
        machine_code: bytes = self.machine.emit_object(module)
        return machine_code

    def load(self, machine_code: bytes, names: list[str], symbols: Mapping[str, int]) -> list[int]:
        for name, address in symbols.items():
            self.binding.add_symbol(name, address)
        self.engine.add_object_file(self.binding.ObjectFileRef.from_data(machine_code))
        self.engine.finalize_object()
        return [self.engine.get_function_address(name) for name in names]


_llvm = functools.cache(_Llvm)


@functools.cache
def _compiler_key() -> str:
    return cache.key(_llvm().identity, _Llvm, _write)


def _write(names: list[str], exports: Sequence[Export]) -> str:
    with code.afresh():
        for name, (function, types) in zip(names, exports, strict=True):
            define(name, function, [Lanes("", each) for each in types])
        if (used := code.scratch_bytes) > SCRATCH_BYTES:
            raise ValueError(f"a kernel may reserve {SCRATCH_BYTES} bytes, got {used}")
        return "\n".join(code.definitions.values())


def link(*exports: Export, symbols: Mapping[str, int] | None = None) -> list[int]:
    """Return the address of each function's machine code, which is compiled unless it is cached.

    `symbols` are addresses in this process that the code refers to by name.
    """
    with exclusively():
        key = cache.key(_compiler_key(), exports)
        if key not in _addresses:
            names = [f"kernel_{key}_{number}" for number in range(len(exports))]
            machine_code = cache.read(key)
            if machine_code is None:
                machine_code = _llvm().compile(_write(names, exports))
                cache.write(key, machine_code)
            _addresses[key] = _llvm().load(machine_code, names, symbols or {})
        return _addresses[key]
