"""Methods that work along dimensions, random draws, and matrix products."""

from __future__ import annotations

from tinygrad_lite._tensor.operators import operator
from tinygrad_lite.ops import (
    factorisations,
    least_squares,
    matrix_functions,
    norms,
    order_statistics,
    products,
    random,
    reductions,
    sampling,
    scans,
    softmax as normalising,
    solving,
    sorting,
    statistics,
    vector_products,
)
from tinygrad_lite.ops.in_place import in_place


class ReductionMethods:
    """Part of `Tensor`."""

    __slots__ = ()

    # Reductions
    sum = reductions.sum
    mean = reductions.mean
    max = reductions.max
    min = reductions.min
    amax = reductions.amax
    amin = reductions.amin
    argmax = reductions.argmax
    argmin = reductions.argmin
    all = reductions.all
    any = reductions.any
    softmax = normalising.softmax
    log_softmax = normalising.log_softmax
    logsumexp = normalising.logsumexp
    prod = scans.prod
    var = statistics.var
    std = statistics.std
    nansum = statistics.nansum
    nanmean = statistics.nanmean
    count_nonzero = statistics.count_nonzero
    norm = norms.norm
    dist = norms.dist
    cov = statistics.cov
    corrcoef = statistics.corrcoef
    renorm = norms.renorm
    renorm_ = in_place(renorm)

    # Scans and sorting
    cumsum = scans.cumsum
    cumsum_ = scans.cumsum_
    cumprod = scans.cumprod
    cumprod_ = scans.cumprod_
    diff = scans.diff
    sort = sorting.sort
    argsort = sorting.argsort
    topk = sorting.topk
    kthvalue = sorting.kthvalue
    median = sorting.median
    cummax = scans.cummax
    cummin = scans.cummin
    logcumsumexp = scans.logcumsumexp
    aminmax = order_statistics.aminmax
    mode = order_statistics.mode
    msort = order_statistics.msort
    nanmedian = order_statistics.nanmedian
    quantile = order_statistics.quantile
    nanquantile = order_statistics.nanquantile

    # Random draws
    bernoulli, bernoulli_ = sampling.bernoulli, sampling.bernoulli_
    multinomial = sampling.multinomial
    exponential_ = random.exponential_
    cauchy_ = random.cauchy_
    geometric_ = random.geometric_
    log_normal_ = random.log_normal_
    normal_ = random.normal_
    random_ = random.random_
    uniform_ = random.uniform_

    # Matrix products
    __matmul__, __rmatmul__ = operator(products.matmul), operator(products.matmul, True)
    matmul = products.matmul
    mm = products.mm
    bmm = products.bmm
    mv = products.mv
    dot = products.dot
    outer = products.outer
    addmm, addmm_ = products.addmm, in_place(products.addmm)
    addmv, addmv_ = products.addmv, in_place(products.addmv)
    baddbmm, baddbmm_ = products.baddbmm, in_place(products.baddbmm)
    inner = vector_products.inner
    kron = vector_products.kron
    cross = vector_products.cross
    ger = vector_products.ger
    vdot = vector_products.vdot
    addr = vector_products.addr
    addr_ = in_place(addr)
    addbmm = vector_products.addbmm
    addbmm_ = in_place(addbmm)

    # Square matrices
    inverse = solving.inverse
    det = solving.det
    logdet = solving.logdet
    slogdet = solving.slogdet
    cholesky_inverse = solving.cholesky_inverse
    cholesky_solve = solving.cholesky_solve
    svd = factorisations.svd
    pinverse = least_squares.pinverse
    matrix_exp = matrix_functions.matrix_exp
    matrix_power = matrix_functions.matrix_power
