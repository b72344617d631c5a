"""One row or more for each of the operations that are composed, or are one call of SciPy."""

import mpmath
import numpy as np
import pytest
from scipy import special

import tinygrad_lite as tl
from tests.ops.table import check_row
from tests.support import no_slopes, raises

_RANDOM = np.random.default_rng(0)
OPERANDS = {
    "x": _RANDOM.normal(size=(3, 4)),
    "y": _RANDOM.normal(size=(3, 4)),
    "p": _RANDOM.uniform(0.1, 0.9, (3, 4)),
    "f": _RANDOM.uniform(0.1, 0.9, (3, 4)).astype("float32"),
    "holes": np.array([[1, np.nan, 3, 2], [np.nan] * 4, [4, 1, 0, 2]]),
    "i": np.array([[0, 1, 1, 2], [2, 1, 0, 2], [0, 1, 0, 0]]),
}
SPECIAL = [
    "f.lgamma()", "f.digamma()", "lib.polygamma(2, p)", "p.clone().polygamma_(3)", "i.lgamma()",
    "(f + 2).mvlgamma(3)", "p.erfinv()", "p.clone().erfinv_()", "x.i0()", "x.sinc()",
    "(x / 20).sinc()", "lib.special.entr(p)", "lib.special.erfcx(x)", "lib.special.expit(x)",
    "lib.special.i0e(x)", "lib.special.i1(x)", "lib.special.i1e(x)", "lib.special.log_ndtr(x)",
    "lib.special.ndtr(x)", "lib.special.ndtri(p)", "lib.special.xlog1py(x, p)",
    "lib.special.xlog1py(2, f)", "lib.special.zeta(3, p)",
    no_slopes("lib.igamma(p.detach(), p + 1)"),
    no_slopes("lib.igammac(p.detach(), p + 1)"), raises("lib.polygamma(-1, p)"),
]  # fmt: skip
NUMBERS = [
    "x.nextafter(y)", "x.copysign(y)", "i.copysign(-1)", "x.signbit()", "i.heaviside(i + 2)",
    "x.fmax(holes.detach())", "x.fmin(y)", "x.frexp()", "x.ldexp(y)",
    no_slopes("x.detach().ldexp(i)"),
    "i.ldexp(i)", "p.float_power(y)", "x.logaddexp2(y)", "(i * 6).gcd(i + 2)", "i.lcm(i + 2)",
    "lib.isin(i, i[0, :2])", "lib.isin(i, 2, invert=True)", "lib.isin(2, i)",
    "holes.angle(), x.angle(), x.isreal(), x.is_signed(), i[0, 0].is_nonzero()",
    raises("i.nextafter(i)"), raises("x.heaviside(i)"),
]  # fmt: skip
ALONG_A_DIMENSION = [
    "lib.trapz(y, x)", "lib.trapezoid(y, x[:, 0], dim=0)", "lib.trapezoid(i, dx=2)",
    "lib.cumulative_trapezoid(y, x)", "lib.gradient(x)", raises("lib.trapezoid(y, x[0, :2])"),
    "lib.gradient(x, spacing=[p[0].cumsum(0)], dim=[1], edge_order=2)", "x.aminmax(dim=1)",
    "x.quantile(0.3)", "x.quantile(p[0], 1, True)", "x.quantile(0.4, 0, interpolation='nearest')",
    "holes.detach().quantile(0.5, 1)", "holes[::2].nanquantile(0.3, 1)", raises("x.quantile(2)"),
    "holes[::2].nanmedian(1)", "holes.nanmedian()", "i.mode(0).values", "x.mode()", "x.msort()",
    "x.cummax(1)", "i.cummin(0)", "holes.detach().cummax(1)", "x.logcumsumexp(1)",
    *(
        f"{call}, {reduce!r}, include_self={own})"
        for call in (
            "x.scatter_reduce(0, i, y", "i.scatter_reduce(1, i, i - 3", "x.index_reduce(1, i[0], y",
        )
        for reduce in ("prod", "mean", "amax", "amin")
        for own in (True, False)
    ),
    "x.clone().scatter_reduce_(1, i, y, 'sum')", raises("x.scatter_reduce(0, i + 1, y, 'sum')"),
]  # fmt: skip
ARRANGEMENTS = [
    "x.inner(y)", "x.kron(y[0])", "x.cross(y, 0)", "x[0].ger(y[0])", "x[0].vdot(y[0])",
    "x.addr(y[:, 0], y[0], beta=2)", "x[:, :3].addbmm(x[None], y.T[None])", "x.hsplit(2)",
    "x.vsplit([1])", "x[None].dsplit(4)", raises("x.hsplit(3)"), "x.split_with_sizes([1, 2])",
    "x.rot90(), x.rot90(2), x.rot90(-1)", "lib.block_diag(x, y[0], x[0, 0])",
    "lib.cartesian_prod(x[0], y[1])", "lib.combinations(x[0], 3)",
    "lib.combinations(x[0], 3, True)",
    no_slopes("lib.vander(x[0].detach(), 3)"), "lib.tril_indices(4, 3, -1)",
    "lib.triu_indices(3, 5, 1)",
    "lib.unravel_index(i * 5, (3, 4))", "x.clone().masked_scatter_(i[0] > 0, y)",
    raises("x.masked_scatter(i >= 0, y[0])"), "x.put(i, y, True)", "x.select_scatter(y[0], 0, 1)",
    "x.slice_scatter(y[:, :2], 1, 1, 4, 2)", "x.diagonal_scatter(y[:, 0])", "x.sum_to_size(3, 1)",
    "x.adjoint(), x.mH, x.flatten(1).H, x.narrow_copy(1, 1, 2), x.is_same_size(y)",
    "x.cov()", "x.cov(fweights=i[0], aweights=p[0])", "x.corrcoef()", "x.renorm(2, 0, 1.5)",
    "x.detach().histc(5)",
    no_slopes("x.detach().histogram(3, weight=p.detach(), density=True)"),
    *(f"lib.{name}_window(6)" for name in ("hann", "hamming", "blackman", "bartlett", "kaiser")),
]  # fmt: skip
SPELLINGS = [
    "lib.relu_(x.clone())", "lib.clamp_(x.clone(), 0, 1)",
    no_slopes("lib.embedding(x, i, 1)"),
    "lib.batch_norm(x, y[0], y[1], None, None, True, 0.1, 1e-5, False)",
    "lib.rms_norm(x, [4], y[0])",
    "lib.instance_norm(x[None], y[:, 0], None, None, None, True, 0.1, 1e-5, False)",
    "lib.constant_pad_nd(x, [1, 2], 3.0)",
    *(
        f"(lib.manual_seed(0), lib.empty(40).{draw})[1]"
        for draw in ("log_normal_()", "cauchy_(1, 2)", "geometric_(0.2)")
    ),
]  # fmt: skip


@pytest.mark.filterwarnings("ignore:index_reduce")
@pytest.mark.parametrize("row", [*SPECIAL, *NUMBERS, *ALONG_A_DIMENSION, *ARRANGEMENTS, *SPELLINGS])
def test_parity(torch, row):
    code = compile(row, "row", "eval")
    check_row(torch, code, **{name: OPERANDS[name] for name in OPERANDS if name in code.co_names})


@pytest.mark.parametrize("point", [-20.3, -0.5, 1e-3, 0.7, 5.5, 1e6])
def test_derivatives_of_lgamma(point):  # PyTorch's trigamma has only nine digits
    x = tl.tensor(point, dtype=tl.float64, requires_grad=True)
    value = x.lgamma()
    for order in range(3):
        (value,) = tl.autograd.grad(value, x, create_graph=True)
        assert value.item() == pytest.approx(float(mpmath.psi(order, point)), rel=1e-11)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["erfinv", "entr", "trigamma"])
def test_compiled_formulas_against_scipy(name, dtype):
    small = np.geomspace(1e-18, 1, 300)
    edges = [0, -1, -2.5, 3, 1e6, np.inf, np.nan]
    x = np.concatenate([small, -small, 1 - small, np.linspace(-0.99, 0.99, 300), edges]).astype(
        dtype
    )
    if name == "trigamma":
        got, want = tl.from_numpy(x).polygamma(1), special.polygamma(1, x.astype(float))
    else:
        got, want = (
            getattr(tl.special, name)(tl.from_numpy(x)),
            getattr(special, name)(x.astype(float)),
        )
    np.testing.assert_allclose(got.numpy(), want, rtol=16 * np.finfo(dtype).eps)


def test_poisson_and_binomial_have_their_moments_and_follow_the_seed():
    ones = tl.ones(20_000)

    def draw():
        generator = tl.Generator().manual_seed(0)
        return tl.poisson(4 * ones, generator), tl.binomial(10 * ones, 0.3 * ones, generator)

    for drawn, again, moments in zip(draw(), draw(), [(4, 4), (2.1, 3)], strict=True):
        assert drawn.equal(again)
        assert [x.item() for x in tl.var_mean(drawn)] == pytest.approx(moments, rel=0.05)
    with pytest.raises(RuntimeError, match="rates"):
        tl.poisson(-ones)


def test_a_value_left_out_of_scatter_reduce_takes_no_share_of_the_gradient():
    src = tl.ones(1, requires_grad=True)
    tl.ones(1).scatter_reduce(0, tl.tensor([0]), src, "amax", include_self=False).backward()
    assert src.grad.item() == 1
