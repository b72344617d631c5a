"""Agreement with PyTorch, in values and gradients, on the samples that it tests itself with."""

import dataclasses
import functools
import warnings

import pytest

import tinygrad_lite as tl
from tinygrad_lite.testing import assert_close

GROUPS = {
    "operations": """aminmax block_diag cartesian_prod combinations copysign corrcoef cov cross
        cummax cummin fmax fmin heaviside histc hsplit vsplit inner isin kron logcumsumexp
        masked_scatter mode nanmedian nextafter quantile renorm rot90 scatter_reduce signbit sinc
        trapezoid cumulative_trapezoid tril_indices triu_indices unravel_index""",
    "special": """lgamma digamma polygamma erfinv i0 special.entr special.erfcx special.i0e
        special.i1 special.log_ndtr special.ndtr special.ndtri special.xlog1py sigmoid""",
    "linalg": """linalg.svd linalg.svdvals linalg.eigh linalg.eigvalsh linalg.qr linalg.lstsq
        linalg.pinv linalg.matrix_rank linalg.matrix_power linalg.multi_dot linalg.solve_triangular
        linalg.cross linalg.vecdot linalg.cond cholesky_solve cholesky_inverse matrix_exp pinverse
        svd""",
    "others": """addbmm addr diagonal_scatter dsplit float_power frexp gcd gradient histogram
        index_reduce lcm ldexp logaddexp2 msort mvlgamma nanquantile put select_scatter
        slice_scatter special.i1e split_with_sizes trapz vdot""",
}
# A sample begins with the tensor that has a gradient, which these take second.
SWAPPED = {"polygamma", "nn.functional.embedding", "nn.functional.embedding_bag"}
TOLERANCE = {"float32": 1e-4, "float64": 1e-7}


def _copied(torch, library, value, leaves):
    """Make an argument anew in a library, and list the tensors that need gradients."""
    if isinstance(value, torch.Tensor):
        tensor = library.from_numpy(value.numpy(force=True).copy())
        leaves += [tensor.requires_grad_()] if value.requires_grad else []
        return tensor
    if isinstance(value, torch.nn.LinearCrossEntropyOptions):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return library.nn.LinearCrossEntropyOptions(**_copied(torch, library, fields, leaves))
    if isinstance(value, torch.nn.TransformerEncoderLayer):
        attention, activation = value.self_attn, _copied(torch, library, value.activation, leaves)
        return library.nn.TransformerEncoderLayer(
            attention.embed_dim, attention.num_heads, value.linear1.out_features, value.dropout.p,
            activation, value.norm1.eps, attention.batch_first, value.norm_first,
            value.linear1.bias is not None,
        )  # fmt: skip
    if isinstance(value, torch.nn.Module):  # an activation or a distance, given as an argument
        return getattr(library.nn, type(value).__name__)()
    if getattr(value, "__name__", None) in ("relu", "gelu"):
        return getattr(library.nn.functional, value.__name__)
    if isinstance(value, torch.dtype):
        return getattr(library, str(value).removeprefix("torch."))
    if isinstance(value, dict):
        return {key: _copied(torch, library, item, leaves) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [_copied(torch, library, item, leaves) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def _tensors(library, result):
    if isinstance(result, tuple | list):
        return [x for item in result for x in _tensors(library, item)]
    return [result] if isinstance(result, library.Tensor) else []


def _with_gradients(library, result, leaves):
    """Return the outputs, and then the gradients of a weighted sum of them."""
    outputs = _tensors(library, result)
    totals = [
        (x * library.linspace(0.5, 1.5, x.numel(), dtype=x.dtype).reshape(x.shape)).sum()
        for x in outputs
        if x.requires_grad
    ]
    if totals:
        sum(totals).backward()
    outputs += [library.zeros_like(x) if x.grad is None else x.grad for x in leaves]
    return [x.detach().numpy() for x in outputs]


def _without_signs(name, result):
    """Replace vectors whose signs are arbitrary by what they determine."""
    if name == "linalg.eigh":
        values, vectors = result
        return values, vectors.abs(), (vectors * values.unsqueeze(-2)) @ vectors.mT
    if name in ("svd", "linalg.svd"):
        u, values, v = result
        count, shapes = values.shape[-1], (u.detach() * 0, v.detach() * 0)
        u, v = u[..., :count], (v if name == "svd" else v.mT)[..., :count]
        return values, u.abs(), v.abs(), (u * values.unsqueeze(-2)) @ v.mT, shapes
    return result


def _function_results(torch, name, sample, library):
    leaves, given = [], (sample.input, sample.args, sample.kwargs)
    first, args, kwargs = _copied(torch, library, given, leaves)
    args = (args[0], first, *args[1:]) if name in SWAPPED else (first, *args)
    if name == "linalg.pinv" and len(args) == 2:  # a singular matrix comes as two factors
        args = (args[0] @ args[1].mT,)
    library.manual_seed(0)
    result = functools.reduce(getattr, name.split("."), library)(*args, **kwargs)
    return _with_gradients(library, _without_signs(name, result), leaves)


def _module_results(torch, name, sample, training, state, library):
    leaves, made, called = [], sample.constructor_input, sample.forward_input
    args, kwargs = _copied(torch, library, (made.args, made.kwargs), [])
    module = getattr(library.nn, name)(*args, **kwargs).double().train(training)
    if "Lazy" not in name and library is torch:  # which runs first
        state |= _copied(torch, tl, dict(module.state_dict()), [])
    elif state:
        module.load_state_dict(state)
    args, kwargs = _copied(torch, library, (called.args, called.kwargs), leaves)
    library.manual_seed(0)
    result = module(*args, **kwargs)
    return _with_gradients(
        library, (result, list(module.buffers())), [*leaves, *module.parameters()]
    )


def _samples(torch, info, most):
    supported = info.supported_dtypes("cpu")
    floats = [d for d in (torch.float32, torch.float64) if d in supported]
    for dtype in floats[:most] or {torch.int64} & set(supported):
        differentiable = info.supports_autograd and dtype.is_floating_point
        yield from info.sample_inputs("cpu", dtype, requires_grad=differentiable)


def _functions(torch, names, dtypes=2):
    from torch.testing._internal.common_methods_invocations import op_db

    infos = [info for info in op_db if info.name in names]
    assert {info.name for info in infos} == set(names)
    for info in infos:
        for sample in _samples(torch, info, dtypes):
            run = functools.partial(_function_results, torch, info.name, sample)
            yield (info.name, sample), run


def _layers(torch):
    """Yield the samples for every function and module of `nn` that exists here.

    Functions run in float32 and modules in float64, which tries both in half the time.
    """
    from torch.testing._internal.common_methods_invocations import op_db
    from torch.testing._internal.common_modules import module_db

    ours = {f"nn.functional.{name}" for name in dir(tl.nn.functional)}
    yield from _functions(torch, ours & {info.name for info in op_db}, dtypes=1)
    for info in module_db:
        if not hasattr(tl.nn, name := info.module_cls.__name__):
            continue
        for training in (True, False)[: 1 + info.train_and_eval_differ]:
            options = {"dtype": torch.float64, "requires_grad": True, "training": training}
            for sample in info.module_inputs_func(info, device="cpu", **options):
                run = functools.partial(_module_results, torch, name, sample, training, {})
                yield (f"nn.{name}", sample), run


def disagreements(torch, cases):
    """Return the number of cases, and a line for each that differs."""
    count, found = 0, []
    for (name, sample), run in cases:
        count, expected = count + 1, run(torch)
        try:
            for got, want in zip(run(tl), expected, strict=True):
                tolerance = TOLERANCE.get(want.dtype.name, 0)
                assert_close(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)
        except Exception as error:
            described = sample.summary() if hasattr(sample, "summary") else sample.desc
            found.append(f"{name} of {described}: {error!r}")
    return count, found


@pytest.mark.slow
@pytest.mark.parametrize("group", [*GROUPS, "layers"])
def test_agreement(real_torch, group):
    pytest.importorskip("expecttest")  # which PyTorch's samples import
    real_torch.manual_seed(0)
    layers = group == "layers"
    cases = _layers(real_torch) if layers else _functions(real_torch, GROUPS[group].split())
    with warnings.catch_warnings(action="ignore"):
        count, found = disagreements(real_torch, cases)
    print(f"{group}: {count - len(found)} of {count} agree", *found, sep="\n")
    assert len(found) <= (0.01 if layers else 0.03) * count
