"""Agreement with PyTorch, in values and gradients, on the samples that it tests itself with."""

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
    "others": """addbmm addr diagonal_scatter dsplit float_power frexp gcd gradient histogram
        index_reduce lcm ldexp logaddexp2 msort mvlgamma nanquantile put select_scatter
        slice_scatter special.i1e split_with_sizes trapz vdot""",
}
TOLERANCE = {"float32": 1e-4, "float64": 1e-7}


def _copied(torch, library, value, leaves):
    """Make an argument anew in a library, and list the tensors that need gradients."""
    if isinstance(value, torch.Tensor):
        tensor = library.from_numpy(value.numpy(force=True).copy())
        leaves += [tensor.requires_grad_()] if value.requires_grad else []
        return tensor
    if isinstance(value, torch.dtype):
        return getattr(library, str(value).removeprefix("torch."))
    if isinstance(value, dict):
        return {key: _copied(torch, library, item, leaves) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [_copied(torch, library, item, leaves) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def _results(torch, library, name, sample):
    """Return the outputs, and then the gradients of a weighted sum of them."""
    leaves, given = [], (sample.input, sample.args, sample.kwargs)
    first, args, kwargs = _copied(torch, library, given, leaves)
    args = (*args, first) if name == "polygamma" else (first, *args)  # its order comes first
    result = functools.reduce(getattr, name.split("."), library)(*args, **kwargs)
    outputs = list(result) if isinstance(result, tuple | list) else [result]
    totals = [
        (x * library.linspace(0.5, 1.5, x.numel(), dtype=x.dtype).reshape(x.shape)).sum()
        for x in outputs
        if x.requires_grad
    ]
    if totals:
        sum(totals).backward()
    outputs += [library.zeros_like(x) if x.grad is None else x.grad for x in leaves]
    return [x.detach().numpy() for x in outputs]


def _samples(torch, info):
    supported = info.supported_dtypes("cpu")
    for dtype in [d for d in (torch.float32, torch.float64) if d in supported] or [torch.int64]:
        differentiable = info.supports_autograd and dtype.is_floating_point
        yield from info.sample_inputs("cpu", dtype, requires_grad=differentiable)


def disagreements(torch, names):
    """Return the number of samples for these operations, and a line for each that differs."""
    pytest.importorskip("expecttest")  # which PyTorch's samples import
    from torch.testing._internal.common_methods_invocations import op_db

    infos, count, found = [info for info in op_db if info.name in names], 0, []
    assert {info.name for info in infos} == set(names)
    for info in infos:
        for sample in _samples(torch, info):
            count += 1
            expected = _results(torch, torch, info.name, sample)
            try:
                for got, want in zip(_results(torch, tl, info.name, sample), expected, strict=True):
                    tolerance = TOLERANCE.get(want.dtype.name, 0)
                    assert_close(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)
            except Exception as error:
                found.append(f"{info.name}: {error!r} for {sample.summary()}")
    return count, found


@pytest.mark.slow
@pytest.mark.parametrize("group", GROUPS)
def test_agreement(real_torch, group):
    with warnings.catch_warnings(action="ignore"):
        count, found = disagreements(real_torch, GROUPS[group].split())
    print(f"{group}: {count - len(found)} of {count} agree", *found, sep="\n")
    assert len(found) <= 0.03 * count
