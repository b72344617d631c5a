"""The names that libraries import from PyTorch, and that only `torch` has, by module.

A hint returns its function, a question about absent hardware answers no, and a refused name raises
when it is called. `stand_ins.Row` describes the columns. A name that the library has for itself
wins over its stand-in, and a name that is in neither is missing.
"""

from __future__ import annotations

import typing
from datetime import timedelta
from types import SimpleNamespace

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compat.internals import top
from tinygrad_lite.compat.stand_ins import Row
from tinygrad_lite.compat.version import VERSION, TorchVersion
from tinygrad_lite.core.devices import device
from tinygrad_lite.core.dtypes import dtype
from tinygrad_lite.core.shapes import Size
from tinygrad_lite.kernels.simd.lanes import HAS_AVX2, HAS_AVX512

# torchvision chooses by this whether to resize bytes as they are, which rounds differently.
_CAPABILITY = "AVX512" if HAS_AVX512 else "AVX2" if HAS_AVX2 else "DEFAULT"

_ABSENT_DEVICE = Row(
    no="is_available is_initialized is_bf16_supported is_current_stream_capturing _is_in_bad_fork",
    zero="device_count",
    idle="manual_seed manual_seed_all empty_cache",
    refused="current_device set_device synchronize get_device_name get_device_properties",
)

# fmt: off
TABLE = {
    "": Row(
        "compat.internals.top",
        refused="""ScriptModule ScriptFunction Stream Event Graph Value complex32 complex64
            complex128 cfloat cdouble qint8 quint8 qint32 float8_e4m3fn float8_e5m2 uint64
            sparse_coo PyTorchFileReader""",
        no="is_deterministic_algorithms_warn_only_enabled",
        values={"__version__": VERSION, "finfo": top.finfo},
    ),
    "version": Row(values={"__version__": VERSION, "debug": False}
        | dict.fromkeys(["cuda", "hip", "xpu", "git_version"])),
    "torch_version": Row(values={"__version__": VERSION, "TorchVersion": TorchVersion}),
    "types": Row(values={
        "Number": int | float | bool, "Device": device | str | int | None, "_device": device,
        "_dtype": dtype, "_size": Size | list[int] | tuple[int, ...], "_int": int, "_float": float,
        "_bool": bool, "Tensor": Tensor,
    }),

    # What we have under another path.
    "hub": Row("compat.hub", refused="load list help"),
    "utils.model_zoo": Row("compat.hub"),
    "utils._pytree": Row("compat.pytree"),
    "utils.flop_counter": Row("compat.flop_counter"),
    "utils.hooks": Row("core.hooks"),
    "nn.common_types": Row(values={
        f"_{kind}_{count}_t": number | tuple[number, ...]  # type: ignore[valid-type]
        for kind, number in (("size", int), ("ratio", float)) for count in (1, 2, 3, "any")
    }),
    "nn.modules": Row("nn"),
    "nn.modules.activation": Row("nn.modules.activations nn.modules.attention"),
    "nn.modules.adaptive": Row("nn"),
    "nn.modules.batchnorm": Row("nn"),
    "nn.modules.channelshuffle": Row("nn"),
    "nn.modules.container": Row("nn.modules.containers nn"),
    "nn.modules.conv": Row("nn.modules.convolution nn"),
    "nn.modules.distance": Row("nn"),
    "nn.modules.flatten": Row("nn"),
    "nn.modules.fold": Row("nn"),
    "nn.modules.instancenorm": Row("nn.modules.normalization nn"),
    "nn.modules.linear": Row("nn.modules.attention nn"),
    "nn.modules.linear_cross_entropy_options": Row("nn.functional.losses.linear_options"),
    "nn.modules.loss": Row("nn.modules.losses.base nn"),
    "nn.modules.pixelshuffle": Row("nn"),
    "nn.modules.pooling": Row("nn"),
    "nn.modules.rnn": Row("nn.modules.recurrent"),
    "nn.modules.sparse": Row("nn.modules.embeddings nn"),
    "nn.modules.upsampling": Row("nn.modules.interpolation"),
    "nn.modules.utils": Row("compat.internals.layers"),
    "nn.utils.fusion": Row("compat.internals.fusion"),
    "nn.parallel.data_parallel": Row("nn.parallel"),
    "nn.grad": Row("compat.convolution_gradients"),
    "nn.parallel._functions": Row(refused="Broadcast Gather ReduceAddCoalesced Scatter"),
    "nn.parallel.distributed": Row("nn.parallel"),
    "distributed.distributed_c10d": Row("distributed", refused="ProcessGroup"),

    # TorchScript, Dynamo and export.
    "jit": Row(
        hint="""script trace ignore unused export interface script_if_tracing _script_if_tracing
            _overload _overload_method""",
        no="is_scripting is_tracing",
        refused="ScriptModule ScriptFunction RecursiveScriptModule TracedModule save load",
        values={
            "Final": typing.Final, "annotate": lambda the_type, the_value: the_value,
            "TracerWarning": type("TracerWarning", (Warning,), {}),
        },
    ),
    "jit.annotations": Row(values={
        name: getattr(typing, name) for name in ("List", "Tuple", "Dict", "Optional")
    } | {f"BroadcastingList{count}": list for count in (1, 2, 3)}),
    "compiler": Row(
        hint="disable allow_in_graph assume_constant_result",
        no="is_compiling is_dynamo_compiling is_exporting",
        idle="reset cudagraph_mark_step_begin",
    ),
    "_dynamo": Row(
        hint="disable allow_in_graph assume_constant_result",
        no="is_compiling",
        idle="reset graph_break mark_dynamic maybe_mark_dynamic mark_static mark_static_address",
        refused="OptimizedModule",
    ),
    "_dynamo.config": Row(values={"cache_size_limit": 8, "suppress_errors": False}),
    "_dynamo.eval_frame": Row(refused="OptimizedModule"),
    "_dynamo.utils": Row(values={"is_compile_supported": lambda device: device == "cpu"}),
    "_dynamo._trace_wrapped_higher_order_op": Row(refused="TransformGetItemToIndex"),
    "_inductor.config": Row(),
    "fx": Row(hint="wrap", refused="Graph GraphModule Node Proxy Tracer symbolic_trace"),
    "fx.node": Row(refused="Node Target"),
    "fx.proxy": Row(refused="Proxy"),
    "fx._pytree": Row(idle="register_pytree_flatten_spec"),
    "fx._symbolic_trace": Row(no="is_fx_tracing"),
    "fx.graph_module": Row(refused="_CodeOnlyModule _USER_PRESERVED_ATTRIBUTES_KEY _copy_attr"),
    "export": Row(refused="Dim ExportedProgram export"),
    "onnx": Row(no="is_in_onnx_export", idle="register_custom_op_symbolic", refused="export"),
    "onnx.symbolic_helper": Row(hint="parse_args"),
    "onnx.symbolic_opset11": Row(),

    # The dispatcher and compiled extensions.
    "library": Row(
        hint="custom_op register_fake", idle="register_autograd", refused="Library",
    ),
    "_custom_ops": Row(),
    "_higher_order_ops.associative_scan": Row(refused="associative_scan"),
    "utils.cpp_extension": Row(refused="load load_inline", values={"CUDA_HOME": None}),
    "ops": Row("compat.internals.extensions"),
    "overrides": Row(no="has_torch_function has_torch_function_unary has_torch_function_variadic",
        refused="TorchFunctionMode handle_torch_function"),
    "_C": Row(
        "_tensor.subclasses",
        idle="_log_api_usage_once _get_tracing_state",
        values={"_TensorMeta": type(Tensor), "DispatchKeySet": lambda key: {key}},
    ),
    "_C.DispatchKey": Row(refused="AutocastCPU AutocastCUDA AutocastXPU"),
    "_C._nn": Row("compat.internals.layers"),

    # Hardware.
    "cuda": Row(
        no="is_initialized is_bf16_supported is_current_stream_capturing _is_in_bad_fork",
        zero="memory_allocated max_memory_allocated memory_reserved max_memory_reserved",
        idle="set_rng_state_all",
        refused="""CUDAGraph Event FloatTensor LongTensor Stream StreamContext current_device device
            get_device_capability get_device_name get_device_properties graph set_device stream
            synchronize""",
        values={"get_rng_state_all": list, "OutOfMemoryError": top.OutOfMemoryError},
    ),
    "cpu": Row(
        idle="synchronize", values={"is_available": lambda: True, "device_count": lambda: 1},
    ),
    "utils.checkpoint": Row(
        idle="set_device_states", values={"get_device_states": lambda *tensors: ([], [])},
    ),
    "xpu": _ABSENT_DEVICE,
    "mps": _ABSENT_DEVICE,
    "mtia": _ABSENT_DEVICE,
    "backends.cuda": Row(
        idle="enable_flash_sdp enable_math_sdp enable_mem_efficient_sdp", unmarked="sdp_kernel",
    ),
    "backends.cudnn": Row(idle="version", unmarked="flags"),
    "backends.mkl": Row(no="is_available"),
    "backends.mkldnn": Row(no="is_available"),
    "backends.cpu": Row(values={"get_cpu_capability": lambda: _CAPABILITY}),

    # Training on many devices.
    "distributed": Row(
        no="is_torchelastic_launched is_nccl_available is_gloo_available",
        refused="""ProcessGroup Store TCPStore all_gather_into_tensor all_to_all_single
            get_process_group_ranks""",
    ),
    "distributed.algorithms.join": Row(refused="Join Joinable JoinHook"),
    "distributed.device_mesh": Row(refused="DeviceMesh init_device_mesh"),
    "distributed.constants": Row(values={"default_pg_timeout": timedelta(minutes=30)}),
    "distributed.nn": Row(refused="all_gather all_reduce broadcast"),
    "distributed.group": Row(values={"WORLD": None}),
    "distributed._functional_collectives": Row(refused="all_to_all_single_autograd wait_tensor"),
    "distributed._composable.fsdp": Row(refused="FSDPModule fully_shard"),
    "distributed.fsdp": Row(
        refused="CPUOffloadPolicy FSDPModule FullyShardedDataParallel MixedPrecisionPolicy",
    ),
    "distributed.fsdp.fully_sharded_data_parallel": Row(refused="FullyShardedDataParallel"),
    "distributed._tensor": Row(refused="DTensor"),
    "distributed.tensor._utils": Row(refused="compute_local_shape_and_global_offset"),
    "distributed.tensor.placement_types": Row(unmarked="Partial Replicate Shard _StridedShard"),
    "distributed.tensor": Row(
        unmarked="Partial Replicate Shard", refused="DTensor Placement distribute_tensor",
    ),

    # Other parts that are left out.
    "utils.backcompat": Row(values={  # switches for warnings about the rules of PyTorch 0.1
        name: SimpleNamespace(enabled=False) for name in ("broadcast_warning", "keepdim_warning")
    }),
    "ao.quantization": Row(refused="DeQuantStub QuantStub"),
    "nn.utils.prune": Row(
        refused="""BasePruningMethod L1Unstructured LnStructured RandomStructured RandomUnstructured
            l1_unstructured ln_structured random_structured random_unstructured""",
    ),
    "nn.attention.flex_attention": Row(
        refused="AuxRequest BlockMask create_block_mask flex_attention",
        values={"_DEFAULT_SPARSE_BLOCK_SIZE": 128},
    ),
    "distributions.wishart": Row(refused="Wishart"),
    "fft": Row(refused="fft ifft"),
    "autograd.graph": Row(unmarked="save_on_cpu"),
    "autograd.profiler": Row(refused="emit_nvtx"),
}
# fmt: on
