import numpy as np
import pytest

import tinygrad_lite as tl
from tests.support import NoTorch, check_parity, no_slopes
from tinygrad_lite import func

RANDOM = np.random.default_rng(0)
X, W = RANDOM.normal(size=(4, 3)), RANDOM.normal(size=(3, 3))

ROWS = [
    "f.vmap(layer, (0, None))(x, w)",
    "f.vmap(layer, (None, 1), -1)(w, x.T[:, :, None].expand(3, 4, 3))",
    "f.vmap(f.vmap(lib.dot, (None, 0)), (0, None), chunk_size=3)(x, w)",
    "f.vmap(lambda d: d['a'] * d['b'][0], ({'a': 0, 'b': None},))({'a': x, 'b': w})",
    "f.vmap(lambda row: w)(x)",
    "f.grad(loss, (0, 1))(x, w)",
    "f.grad(lambda x: loss(x, w))(x.detach())",
    "f.grad_and_value(loss, -1)(x, w)",
    "f.grad(lambda w: (loss(x, w), w * 2), has_aux=True)(w)",
    "f.vmap(f.grad(loss, 1), (0, None))(x, w)",
    "f.vmap(f.grad(lambda r: loss(r, w)))(x.detach())",
    "f.vmap(lambda r: r * f.grad(loss)(r.detach(), w))(x)",
    "f.vmap(f.grad(lambda w, r: w[0].sum() + (w[1] * r).sum() + w[2, 0]), (None, 0))(w, x)",
    "f.grad(lambda w: f.vmap(f.grad(loss), (0, None))(x, w).square().sum())(w)",
    "f.grad(lambda a: a * f.grad(lambda b: a * b * b)(a))(x[0, 0])",
    "f.vjp(layer, x, w)[1](x)",
    "f.jvp(layer, (x, w), (x * 2, w.T), strict=True)",
    "f.vmap(lambda r: f.jvp(lambda r: layer(r, w), (r,), (w[0],)))(x)",
    "f.jacrev(layer, (0, 1), chunk_size=5)(x, w)",
    "f.jacfwd(layer, (0, 1))(x, w)",
    "f.jacrev(lambda x: (x.sum(0), x[1] * w))(x)",
    "f.jacfwd(lambda x: (x.sum(0), x[1] * w))(x)",
    "f.hessian(loss, (0, 1))(x, w)",
    "f.vmap(f.hessian(loss), (0, None))(x, w)",
    "f.jacfwd(f.jacfwd(loss))(x[0], w)",
    "f.jacrev(f.vmap(layer, (0, None)), 1)(x, w)",
    "f.hessian(lambda x: F.cross_entropy(x, lib.tensor([0, 2, -100, 1])))(x)",
    "f.vmap(f.grad(F.cross_entropy))(x, lib.tensor([0, 2, 1, 1]))",
    "f.vmap(lambda r: lib.zeros_like(r).add_(r).mul_(w[0]))(x)",
    "f.vmap(lambda r: r.new_ones(2, 3).copy_(r))(x)",
    "lib.autograd.functional.jacobian(layer, (x, w), True, vectorize=True)",
    "lib.autograd.functional.hessian(loss, (x, w), True, vectorize=True)",
    "lib.autograd.grad(layer(x[0], w), (x, w), x, create_graph=True, is_grads_batched=True)",
]


def layer(x, w):
    return (x @ w).tanh()


def loss(x, w):
    return layer(x, w).logsumexp(-1).sum()


@pytest.mark.parametrize("row", [no_slopes(row) if "detach" in row else row for row in ROWS])
def test_transforms_and_gradients_through_them(torch, row):
    def call(lib, x, w):
        names = {"lib": lib, "f": lib.func, "F": lib.nn.functional, "x": x, "w": w}
        result = eval(row, globals() | names)
        result = result if type(result) is tuple else [result]
        return [y for each in result for y in (each if type(each) is tuple else [each])]

    check_parity(torch, call, X, W)


def test_per_sample_gradients_of_a_norm_can_be_differentiated():
    # By finite differences, which PyTorch's result does not match.
    def normalised(w, row):
        return tl.nn.functional.layer_norm(row, (3,), w[0]).sin().sum()

    check_parity(NoTorch(), lambda _, x, w: func.vmap(func.grad(normalised), (None, 0))(w, x), X, W)


def test_results_have_history_only_if_something_outside_needs_it():
    x, w = tl.tensor(X), tl.tensor(W)
    grads, values = func.vmap(func.grad_and_value(loss, 1), (0, None))(x, w)
    assert not grads.requires_grad
    assert not values.requires_grad
    with tl.no_grad():
        tl.testing.assert_close(func.grad(loss, 1)(x, w), grads.sum(0))


def test_gradients_do_not_share_memory():
    a, b = func.grad(lambda a, b: (a + b).sum(), (0, 1))(tl.ones(2), tl.ones(2))
    a.zero_()
    assert b.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: func.grad(tl.sin)(x), "scalar"),
        (lambda x: func.grad(tl.sum)(x.long()), "floating"),
        (lambda x: func.grad(tl.sum, 1)(x), "argnums"),
        (lambda x: func.grad(tl.sum, has_aux=True)(x), "aux"),
        (lambda x: func.jvp(tl.sin, (x,), (x[:1],)), "shapes"),
        (lambda x: func.jvp(tl.ones_like, (x,), (x,), strict=True), "independent"),
        (lambda x: func.vjp(tl.sin, x)[1]((x, x)), "structure"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(tl.ones(3))


@pytest.mark.parametrize("narrow", [0, 1])
@pytest.mark.parametrize("product", [tl.nn.functional.linear, tl.matmul, lambda a, b: a @ b[0]])
def test_a_product_of_mixed_dtypes_is_differentiated_after_autocast(product, narrow):
    operands = [tl.arange(4.0).reshape(2, 2), tl.eye(2) + 1]
    out, pullback = func.vjp(product, *operands)
    expected = pullback(out)
    operands[narrow] = operands[narrow].bfloat16().requires_grad_()
    with tl.autocast("cpu"):
        out, pullback = func.vjp(product, *operands)
    tl.testing.assert_close(pullback(out), expected, check_dtype=False)
