# Written by `python tools/stubs.py`. Do not edit.
# mypy: disable-error-code="overload-overlap, override"
# pyright: reportOverlappingOverload=false, reportIncompatibleMethodOverride=false

import builtins
from collections.abc import Sequence
from typing import Any, Literal, Self, overload

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.ops.softmax import log_softmax as log_softmax, softmax as softmax

def digamma(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the derivative of `lgamma`."""
def entr(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `-input * log(input)`: 0 at 0, and -inf below it."""
def erf(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the error function: `2 / sqrt(pi)` times the integral of `exp(-t²)`."""
def erfc(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `1 - erf(input)`, accurately for large inputs."""
def erfcx(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `exp(input²) * erfc(input)`, without overflow for large inputs."""
def erfinv(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the inverse of `erf`."""
def exp2(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return 2 to the power of each element."""
def expit(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `1 / (1 + exp(-input))`.

    Shapes: (*) -> (*).

    >>> torch.sigmoid(torch.tensor([-2.0, 0.0, 2.0]))
    tensor([0.1192, 0.5000, 0.8808])
    """
def expm1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `exp(input) - 1`, accurately near 0."""
def gammainc(input: Tensor, other: Tensor | float, *, out: Tensor | None = None) -> Tensor:
    r"""Return the regularised lower incomplete gamma function."""
def gammaincc(input: Tensor, other: Tensor | float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `1 - igamma(input, other)`, accurately where that is small."""
def gammaln(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the logarithm of the gamma function's absolute value."""
def i0(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the modified Bessel function of the first kind and order 0."""
def i0e(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `exp(-abs(input)) * i0(input)`."""
def i1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the modified Bessel function of the first kind and order 1."""
def i1e(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `exp(-abs(input)) * i1(input)`."""
def log1p(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `log(1 + input)`, accurately near 0."""
def log_ndtr(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the logarithm of `ndtr`, accurately in both tails."""
def logit(input: Tensor, eps: float | None = None, *, out: Tensor | None = None) -> Tensor: ...
def logsumexp(input: Tensor, dim: int | Sequence[int] | None = None, keepdim: bool = False, *, axis: int | Sequence[int] | None = None, keepdims: bool = False, out: Tensor | None = None) -> Tensor: ...
def modified_bessel_i0(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the modified Bessel function of the first kind and order 0."""
def modified_bessel_i1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the modified Bessel function of the first kind and order 1."""
def multigammaln(input: Tensor, p: int, *, out: Tensor | None = None) -> Tensor: ...
def ndtr(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the probability that a standard normal value is below `input`."""
def ndtri(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the inverse of `ndtr`."""
def polygamma(n: int, input: Tensor, *, out: Tensor | None = None) -> Tensor: ...
def psi(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return the derivative of `lgamma`."""
def round(input: Tensor, *, decimals: int = 0, out: Tensor | None = None) -> Tensor: ...
def sinc(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    r"""Return `sin(pi * input) / (pi * input)`, or 1 at 0."""
def xlog1py(input: Tensor, other: Tensor | float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `input * log1p(other)`, or 0 where `input` is 0."""
def xlogy(input: Tensor, other: Tensor | float, *, out: Tensor | None = None) -> Tensor:
    r"""Return `input * log(other)`, or 0 where `input` is 0 and `other` not NaN."""
def zeta(input: Tensor, other: Tensor | float, *, out: Tensor | None = None) -> Tensor:
    r"""Return the sum of `(k + other) ** -input` over k = 0, 1, 2 and so on."""
