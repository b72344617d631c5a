import mpmath
import numpy as np
import pytest

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F
from tests.nn.functional.losses.table import each
from tests.support import check_parity

WITH_LABELS = {
    "generalised": lambda x, y, w: (1 - x.softmax(0)[y] ** 0.7) / 0.7,
    "poly": lambda x, y, w: -x.log_softmax(-1)[y] + 2 * (1 - x.softmax(-1)[y]),
    "z": lambda x, y, w: x.logsumexp(0) - x[y] + 0.01 * x.logsumexp(0) ** 2,
    "weighted": lambda x, y, w: w[y] * (x - x[y] + 1).relu().square().mean() + x.amax() / len(x),
    "mask": lambda x, y, w: (w > 0.5)[y] * (x * (w > 0.3)).tanh().sum() / (1 + (x > 0).sum()),
}
WITH_ROWS = {
    "clamped": lambda x, y, w: (x.clamp(-1, 1) - y.max()).abs().mean(),
    "dice": lambda x, y, w: 1 - 2 * (x.softmax(0) * y).sum() / (x.softmax(0).sum() + y.sum()),
    "divergence": lambda x, y, w: (y.softmax(0) * (y.log_softmax(0) - x.log_softmax(0))).sum(),
    "spread": lambda x, y, w: ((x - x.mean()) * y.exp() / (y * w).logsumexp(0).exp()).amin() ** 2,
}
REFUSED = {
    "cumsum": lambda x, y: x.cumsum(0).sum(),
    "sort": lambda x, y: x.sort().values.sum(),
    "product": lambda x, y: x @ x,
    "slice": lambda x, y: x[1:].sum(),
    "other index": lambda x, y: x[0],
    "branch": lambda x, y: x[y] if x[y] > 0 else x.sum(),
    "noise": lambda x, y: (x + tl.randn(3)).sum(),
    "noise like": lambda x, y: (x + tl.rand_like(x)).sum(),
    "row": lambda x, y: x * 2,
    "matrix": lambda x, y: (x * tl.ones(2, 3)).sum(),
}


def check(torch, formula, labelled, shape, reduction="mean", dtype="float64", orders=(1,)):
    random, axis = np.random.default_rng(0), min(len(shape) - 1, 1)
    classes, others = shape[axis], shape[:axis] + shape[axis + 1 :]
    x, w = random.normal(size=shape).astype(dtype), random.random(classes).astype(dtype)
    y = random.integers(classes, size=others) if labelled else random.random(shape).astype(dtype)

    def call(lib, x, y):
        weight = lib.tensor(w)
        if lib is tl:
            return F.rowwise_loss(formula)(x, y, weight, reduction=reduction)
        rows = x.movedim(axis, -1).reshape(-1, classes)
        targets = y.reshape(-1) if labelled else y.movedim(axis, -1).reshape(-1, classes)
        losses = lib.stack([formula(*pair, weight) for pair in zip(rows, targets, strict=True)])
        return losses.reshape(others) if reduction == "none" else getattr(losses, reduction)()

    for order in orders:
        check_parity(torch, call, x, np.asarray(y), order=order)


@pytest.mark.parametrize("name", [*WITH_LABELS, *WITH_ROWS])
def test_matches_the_formula_in_pytorch(torch, kernels, name):
    formula, labelled = (WITH_LABELS | WITH_ROWS)[name], name in WITH_LABELS
    check(torch, formula, labelled, (3, 4), orders=(1, 2))
    for shape, reduction in [
        ((19, 2), "none"),
        ((2, 301), "sum"),
        ((2, 3, 9), "none"),
        ((5,), "none"),
    ]:
        check(torch, formula, labelled, shape, reduction)


@pytest.mark.parametrize("seed", range(6))
def test_random_formulas(torch, seed):
    on_rows = [
        lambda a, b, s: a.softmax(0) + b,
        lambda a, b, s: a.log_softmax(0) * s.sin(),
        lambda a, b, s: (a * b).tanh(),
        lambda a, b, s: a - s * b.sigmoid(),
    ]
    to_numbers = [
        lambda a, y: a[y],
        lambda a, y: a.mean(),
        lambda a, y: a.amax(),
        lambda a, y: a.logsumexp(0),
    ]

    def formula(x, y, w):
        random, rows, number = np.random.default_rng(seed), [x, x * w], x[y]
        for _ in range(4):
            step, reduce, other = random.integers([4, 4, len(rows)])
            rows.append(on_rows[step](rows[-1], rows[other], number))
            number = number.cos() + to_numbers[reduce](rows[-1], y)
        return number

    for shape in [(18, 5), (2, 290)]:
        check(torch, formula, True, shape, dtype=["float32", "float64"][seed % 2])


@pytest.mark.parametrize("classes", [3, 300])
@pytest.mark.parametrize("gap", [0.5, 20.0, 60.0])
def test_a_confident_row_keeps_its_digits(kernels, classes, gap):
    x = tl.tensor([gap + 0.1, *np.linspace(-1, 0, classes - 1)]).float().requires_grad_()
    with mpmath.workdps(60):
        exponentials = [mpmath.exp(value) for value in x.tolist()]
        p = [value / sum(exponentials) for value in exponentials]
        slopes = [p[0] - 1, *p[1:]]
        expected = [
            (lambda x, y: -x.log_softmax(0)[y], -mpmath.log(p[0]), slopes),
            (lambda x, y: -x.softmax(0)[y], -p[0], [p[0] * slope for slope in slopes]),
        ]
    for formula, value, gradient in expected:
        loss = F.rowwise_loss(formula)(x, tl.tensor(0))
        np.testing.assert_allclose(loss.item(), float(value), rtol=1e-6)
        (found,) = tl.autograd.grad(loss, x)
        np.testing.assert_allclose(found.numpy(), np.array(gradient, float), rtol=1e-6)


def cross_entropy(x, y):
    return -x.log_softmax(0)[y]


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("odd", [0.0, -np.inf, np.nan])
def test_ignored_and_masked_rows(kernels, reduction, odd):
    x = tl.tensor([[1.0, 2.0, -np.inf], [odd, odd, odd], [0.0, 3.0, 1.0]], requires_grad=True)
    labels, results = tl.tensor([1, 7, 0]), []
    for loss in (F.rowwise_loss(cross_entropy), F.cross_entropy):
        value = loss(x, labels, ignore_index=7, reduction=reduction)
        results.append([value, *tl.autograd.grad(value.sum(), x)])
    tl.testing.assert_close(*results)


def test_the_kernel_does_the_work(monkeypatch):
    monkeypatch.setattr(tl.Tensor, "movedim", None)  # which the definition needs
    for classes in (2, 1000, 200_000):
        x, labels = tl.randn(3, classes, requires_grad=True), tl.tensor([0, -100, 1])
        found = tl.autograd.grad(F.rowwise_loss(cross_entropy)(x, labels), x)
        tl.testing.assert_close(found, tl.autograd.grad(F.cross_entropy(x, labels), x))


def test_parameters_get_gradients_and_variables_are_current(kernels):
    x, labels, offset = tl.randn(3, 4).double().requires_grad_(), tl.tensor([0, 3, 1]), 0
    temperature = tl.tensor(0.3, dtype=tl.float64, requires_grad=True)
    loss = F.rowwise_loss(lambda x, y, t: cross_entropy(x * t.exp(), y) + offset)
    assert tl.autograd.gradcheck(lambda x, t: loss(x, labels, t), (x, temperature))
    before, offset = loss(x, labels, temperature), 2
    tl.testing.assert_close(loss(x, labels, temperature), before + 2)


@pytest.mark.parametrize("shape", [(9000, 7), (1000, 100), (45, 3000)])
def test_threads_do_not_change_a_bit(shape):
    x, labels = tl.randn(shape, requires_grad=True), tl.randint(7, shape[:1])
    results, before = [], tl.get_num_threads()
    for threads in (1, 2, before):
        tl.set_num_threads(threads)
        loss = F.rowwise_loss(cross_entropy)(x, labels)
        results.append([loss.item(), tl.autograd.grad(loss, x)[0].numpy().tobytes()])
    assert results[0] == results[1]


@pytest.mark.parametrize("label", [-1, 3, 1 << 40])
def test_bad_labels_raise(kernels, label):
    with pytest.raises(IndexError, match="out of bounds"):
        F.rowwise_loss(cross_entropy)(tl.ones(2, 3), tl.tensor([0, label]))


@each(REFUSED, "formula")
def test_other_formulas_are_refused(formula):
    with pytest.raises(TypeError, match=r"row-wise|one number"):
        F.rowwise_loss(formula)(tl.ones(2, 3), tl.tensor([0, 1]))


@pytest.mark.parametrize("shape", [(4, 1), (0, 3), (1, 3)])
def test_the_smallest_shapes(kernels, shape):
    x, labels = tl.randn(shape, requires_grad=True), tl.zeros(shape[0], dtype=tl.uint8)
    results = []
    for loss in (F.rowwise_loss(cross_entropy), F.cross_entropy):
        value = loss(x, labels, reduction="sum")
        results.append([value, *tl.autograd.grad(value, x)])
    tl.testing.assert_close(*results)


@pytest.mark.parametrize("dtype", [tl.float32, tl.float16])
def test_the_label_is_a_number_too(kernels, dtype):
    @F.rowwise_loss
    def margin(x, y):
        return tl.where(tl.arange(len(x)) == y, 0, (1 - x[y] + x).relu()).mean()

    x, labels = tl.randn(5, 20).to(dtype).T, tl.randint(5, (20,))
    tl.testing.assert_close(margin(x, labels), F.multi_margin_loss(x, labels))


@pytest.mark.parametrize("decorator", [F.rowwise_loss, F.pointwise_loss])
def test_a_formula_may_change_its_steps_and_be_compiled(decorator):
    options, scale = {"power": 2}, tl.tensor(0.0)
    finish = tl.mean if decorator is F.rowwise_loss else tl.positive
    loss = decorator(lambda x, y: finish((x - y).abs() ** options["power"] * scale.exp()))
    x, y, compiled = tl.randn(4, 3), tl.randn(4, 3), tl.compile(loss)
    for options["power"] in (2, 2, 2, 3, 1.5, 2):
        scale += 0.5
        expected = ((x - y).abs() ** options["power"] * scale.exp()).mean()
        tl.testing.assert_close([loss(x, y), compiled(x, y)], [expected] * 2)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["weighted", "dice"])
def test_bands_of_every_height_and_width(torch, name, dtype):
    formula, labelled = (WITH_LABELS | WITH_ROWS)[name], name in WITH_LABELS
    for shape in [(17, 48), (19, 49), (33, 64), (9, 192), (5, 193), (7, 5000)]:
        check(torch, formula, labelled, shape, "none", dtype)


def test_a_band_keeps_its_rows_apart():
    loss = F.rowwise_loss(lambda x, y: -x.log_softmax(0)[y])
    x, y = tl.randn(37, 100) * tl.arange(37)[:, None], tl.randint(100, (37,))
    x[::5], y[::5] = np.nan, -100
    losses = loss(x.requires_grad_(), y, reduction="none")
    (gradient,) = tl.autograd.grad(losses.sum(), x)
    for row in range(37):
        alone = loss(x[row], y[row], reduction="sum")
        assert alone == losses[row]
        assert tl.equal(tl.autograd.grad(alone, x)[0][row], gradient[row])
