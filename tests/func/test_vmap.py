"""What a loop over the table's rows, in `check_parity`, does not show."""

import itertools

import pytest

import tinygrad_lite as tl
from tinygrad_lite import func, nn, vmap
from tinygrad_lite.testing import assert_close

F = nn.functional


def network():
    tl.manual_seed(0)
    layers = nn.Conv2d(2, 4, 3), nn.GroupNorm(2, 4), nn.ReLU(True), nn.MaxPool2d(2), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(16, 3)).double()


def per_sample_gradients(model, images, labels):
    def loss(parameters, image, label):
        return F.cross_entropy(func.functional_call(model, parameters, image[None]), label[None])

    parameters = {name: x.detach() for name, x in model.named_parameters()}
    return vmap(func.grad(loss), (None, 0, 0))(parameters, images, labels)


def test_per_sample_gradients():
    model, images, labels = network(), tl.randn(3, 2, 6, 6).double(), tl.tensor([0, 2, 1])
    found = per_sample_gradients(model, images, labels)
    for at in range(3):
        loss = F.cross_entropy(model(images[at, None]), labels[at, None])
        expected = tl.autograd.grad(loss, list(model.parameters()))
        assert_close([x[at] for x in found.values()], list(expected))


def test_an_ensemble_trains():
    models, x = [network() for _ in range(2)], tl.randn(3, 2, 6, 6).double()
    nn.init.normal_(models[1][0].weight)
    state = func.stack_module_state(models)
    out = vmap(lambda state: func.functional_call(models[0], state, x, strict=True))(state)
    out.square().sum().backward()
    for at, model in enumerate(models):
        model(x).square().sum().backward()
        assert_close([p.grad[at] for p in state[0].values()], [p.grad for p in model.parameters()])


def test_functional_call_ties_and_restores():
    model = nn.Sequential(nn.Linear(1, 1, False), nn.Linear(1, 1, False))
    model[1].weight = weight = nn.init.ones_(model[0].weight)
    given, x = {"0.weight": tl.full((1, 1), 3.0)}, tl.ones(1)
    assert func.functional_call(model, given, x).item() == 9
    assert func.functional_call(model, given, x, tie_weights=False).item() == 3
    with pytest.raises(RuntimeError, match="Missing"):
        func.functional_call(model, given, x, tie_weights=False, strict=True)
    with pytest.raises(RuntimeError, match="multiplied"):
        func.functional_call(model, given, tl.ones(2))
    assert model[0].weight is model[1].weight is weight


@pytest.mark.parametrize("chunk_size", [None, 2])
@pytest.mark.parametrize("draw", [F.dropout, tl.rand_like, lambda x: x.clone().normal_()])
def test_randomness(draw, chunk_size):
    x = tl.ones(3, 64)
    for randomness, kinds in [("same", 1), ("different", 3)]:
        drawn = vmap(draw, randomness=randomness, chunk_size=chunk_size)(x)
        assert len(set(map(tuple, drawn.tolist()))) == kinds
    with pytest.raises(RuntimeError, match="randomness"):
        vmap(draw)(x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.sum().item(),
        lambda x: x if x.sum() > 0 else -x,
        lambda x: x.numpy(),
        lambda x: F.one_hot(x.abs().long()),
        lambda x: (x * tl.ones(3, requires_grad=True)).sum().backward(),
        lambda x: x[x > 0],
        lambda x: tl.zeros(3).add_(x),
        lambda x: tl.zeros(3).copy_(x),
    ],
)
def test_refusals(function):
    with pytest.raises(RuntimeError, match="vmap: "):
        vmap(function)(tl.tensor([[1.0, -1, 2], [1, 2, 3]]))


@pytest.mark.parametrize("in_dims", [(0, 1), (0,), 2, None, (0, "1")])
def test_bad_in_dims(in_dims):
    with pytest.raises(ValueError, match="vmap: "):
        vmap(tl.add, in_dims)(tl.ones(2, 3), tl.ones(2, 3))


def test_a_tensor_of_indices_picks_for_each_example():
    x, index = tl.arange(6.0).reshape(2, 3), tl.tensor([2, 0])
    assert vmap(lambda row, at: row[at])(x, index).tolist() == [2, 3]
    assert vmap(lambda at: x[:, at])(index).tolist() == [[2, 5], [0, 3]]


def test_writes_reach_an_input_through_its_views():
    x = tl.zeros(2, 3)
    vmap(lambda row, value: row[1:].add_(value))(x, tl.tensor([1.0, 2]))
    assert x.tolist() == [[0, 1, 1], [0, 2, 2]]


class Product(tl.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        ctx.save_for_backward(x, w)
        return x * w

    @staticmethod
    def backward(ctx, grad):
        x, w = ctx.saved_tensors
        return 2 * grad * w, 3 * grad * x  # not the true slopes, to show that these are used


def test_a_custom_function_keeps_its_derivative():
    x, w = tl.randn(2, 4, 3, requires_grad=True), tl.randn(3, requires_grad=True)
    vmap(vmap(Product.apply, (0, None)), (0, None))(x, w).sum().backward()
    assert_close([x.grad, w.grad], [2 * w.expand_as(x), 3 * x.sum((0, 1))])
    slope = func.grad(lambda w, x: Product.apply(x, w).sum())
    assert_close(vmap(slope, (None, 0))(w, x[0]), 3 * x[0])
    assert_close(func.jacrev(Product.apply)(x[0, 0], w), 2 * w.diag())


@pytest.mark.parametrize(
    "function",
    [
        vmap(func.grad(lambda x: x.sin().sum())),
        func.grad(lambda x: x.sin().sum()),
        lambda x: vmap(tl.dot)(x * 2, x).exp(),
        lambda x: tl.autograd.functional.jacobian(tl.sin, x, vectorize=True),
    ],
)
@pytest.mark.filterwarnings("ignore:compile")
def test_under_compile(function):
    compiled = tl.compile(function)
    for _ in range(4):
        assert_close(compiled(x := tl.randn(2, 3)), function(x))


def test_layers_do_not_loop(monkeypatch):
    monkeypatch.setattr("tinygrad_lite._batching.redirect.looped", None)
    grads = per_sample_gradients(network(), tl.randn(5, 2, 6, 6).double(), tl.zeros(5).long())
    assert grads["0.weight"].shape == (5, 4, 2, 3, 3)


@pytest.mark.parametrize("narrow", [None, 0, 1])
@pytest.mark.parametrize(
    ("product", "shapes"),
    [
        (F.linear, [(2, 3), (3, 3), (3,)]),
        (F.linear, [(3,), (4, 3), (4,)]),
        (lambda x, w, b: tl.addmm(b, x, w), [(2, 3), (3, 3), (3,)]),
        (tl.matmul, [(2, 2, 3), (3, 3)]),
        (tl.matmul, [(3,), (3, 3)]),
        (tl.mv, [(3, 3), (3,)]),
        (tl.dot, [(3,), (3,)]),
    ],
)
def test_products_whichever_operands_are_mapped_or_narrow(product, shapes, narrow):
    tl.manual_seed(0)
    batches = [tl.randint(-2, 3, (2, *shape)).float() for shape in shapes]  # so all is exact
    if narrow is not None:
        batches[narrow] = batches[narrow].bfloat16()
    gradients = func.grad(lambda *given: product(*given).square().sum(), (0, 1))

    def function(*given):
        return product(*given), *gradients(*given)

    for dims in list(itertools.product([0, None], repeat=len(shapes)))[:-1]:
        given = [x if dim == 0 else x[0] for x, dim in zip(batches, dims, strict=True)]
        with tl.autocast("cpu", enabled=narrow is not None):
            last = function(
                *(x[1 if dim == 0 else 0] for x, dim in zip(batches, dims, strict=True))
            )
            assert_close([x[1] for x in vmap(function, dims)(*given)], last)


def test_different_gamma_draws_keep_their_gradients():
    def draw(shape):
        return tl.distributions.Gamma(shape, 1.0).rsample()

    shapes = tl.tensor([2.0, 3.0], requires_grad=True)
    tl.manual_seed(0)
    (expected,) = tl.autograd.grad([draw(shape) for shape in shapes], shapes)
    tl.manual_seed(0)
    assert_close(vmap(func.grad(draw), randomness="different")(shapes), expected)
    tl.manual_seed(0)
    vmap(draw, randomness="different")(shapes).sum().backward()
    assert_close(shapes.grad, expected)


def test_functional_call_hands_back_a_buffer_that_was_assigned():
    class Counter(nn.Module):
        def forward(self):
            self.count = self.count + 1

    counter, state = Counter(), {"count": tl.tensor(5)}
    counter.register_buffer("count", tl.tensor(0))
    func.functional_call(counter, state)
    assert (state["count"].item(), counter.count.item()) == (6, 0)


def test_an_empty_batch():
    assert vmap(lambda row: row.view(-1, 2).sum(0))(tl.ones(0, 4)).shape == (0, 2)
