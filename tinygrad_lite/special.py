"""Special functions, under the names of `torch.special`."""

from tinygrad_lite.ops.activations import logit, sigmoid as expit
from tinygrad_lite.ops.rounding import round
from tinygrad_lite.ops.softmax import log_softmax, logsumexp, softmax
from tinygrad_lite.ops.special_functions import (
    digamma,
    digamma as psi,
    entr,
    erfcx,
    erfinv,
    i0,
    i0 as modified_bessel_i0,
    i0e,
    i1,
    i1 as modified_bessel_i1,
    i1e,
    igamma as gammainc,
    igammac as gammaincc,
    lgamma as gammaln,
    log_ndtr,
    mvlgamma as multigammaln,
    ndtr,
    ndtri,
    polygamma,
    sinc,
    xlog1py,
    zeta,
)
from tinygrad_lite.ops.transcendental import erf, erfc, exp2, expm1, log1p, xlogy

__all__ = [
    "digamma", "entr", "erf", "erfc", "erfcx", "erfinv", "exp2", "expit", "expm1", "gammainc",
    "gammaincc", "gammaln", "i0", "i0e", "i1", "i1e", "log1p", "log_ndtr", "log_softmax", "logit",
    "logsumexp", "modified_bessel_i0", "modified_bessel_i1", "multigammaln", "ndtr", "ndtri",
    "polygamma", "psi", "round", "sinc", "softmax", "xlog1py", "xlogy", "zeta",
]  # fmt: skip
