import copy
import ctypes
import pickle

import numpy as np
import pytest

import tinygrad_lite as torch
from tinygrad_lite import nn
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.inference import layers

pytestmark = pytest.mark.skipif(not settings.enabled, reason="only kernels read packed weights")


@pytest.fixture
def packed(monkeypatch):
    """List the shapes of the weights that get packed."""
    shapes, aligned = [], layers._aligned
    monkeypatch.setattr(layers, "_aligned", lambda x: shapes.append(x.shape) or aligned(x))
    return shapes


def agree(fast, model, x, calls=1):
    with torch.no_grad():
        expected = model(x)
        for _ in range(calls):
            result = fast(x)
            torch.testing.assert_close(result, expected, rtol=1e-4, atol=1e-4, equal_nan=True)
            assert result.stride() == expected.stride()


def compiled(model, x):
    fast = torch.compile(model, fullgraph=True)
    agree(fast, model, x, 4)
    return fast


def norm(channels, **options):
    layer = nn.BatchNorm2d(channels, **options)
    for tensor in (*layer.parameters(), layer.running_mean, layer.running_var):
        nn.init.uniform_(tensor, 0.5, 1.5)
    return layer


def optimizer_step(kind, weight):
    weight.grad = torch.ones_like(weight)
    kind([weight], lr=0.5).step()
    weight.grad = None


def through_another(weight):
    other = torch.empty(0)
    other.data = weight
    other.add_(1)


def through_pointer(weight):
    ctypes.memset(weight.data_ptr(), 0, weight.nbytes)


WRITES = {
    "in place": lambda w: w.add_(1),
    "view": lambda w: w[3].fill_(1),
    "detach": lambda w: w.detach().mul_(2),
    "out": lambda w: torch.add(w, 1, out=w),
    "init": nn.init.normal_,
    "data": lambda w: w.data.add_(1),
    "data of a view of data": lambda w: w.data[3].data.fill_(1),
    "new data": lambda w: setattr(w, "data", w + 1),
    "another's data": through_another,
    "parameter": lambda w: nn.Parameter(w.data).add_(1),
    "copy": lambda w: copy.copy(w).add_(1),
    "numpy": lambda w: w.detach().numpy().fill(1),
    "numpy of data": lambda w: w.data.numpy().fill(1),
    "asarray": lambda w: np.asarray(w.detach()).fill(1),
    "dlpack": lambda w: torch.from_dlpack(torch.to_dlpack(w)).add_(1),
    "storage": lambda w: torch.empty(0).set_(w.untyped_storage()).add_(1),
    "set": lambda w: torch.empty(0).set_(w).add_(1),
    "as_strided": lambda w: w.as_strided((64,), (1,)).add_(1),
    "pointer": through_pointer,
    "sgd": lambda w: optimizer_step(torch.optim.SGD, w),
    "adam": lambda w: optimizer_step(torch.optim.Adam, w),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_write_shows_in_the_next_call(write, packed):
    model, x = nn.Linear(64, 64), torch.randn(8, 64)
    fast, before = compiled(model, x), model.weight.clone()
    assert len(packed) == 1
    with torch.no_grad():
        write(model.weight)
    assert not torch.equal(model.weight, before)
    agree(fast, model, x, 6)


def adopted(weight, source):
    weight.data = source
    return source


def numpy_first(weight):
    array = np.ones((64, 64), np.float32)
    weight.data = torch.from_numpy(array)
    return array


def storage_first(weight):
    source = torch.ones(64, 64)
    weight.set_(source.untyped_storage(), 0, (64, 64))
    return source


LOANS = {
    "data": lambda w: w.data,
    "view of data": lambda w: w.data.t(),
    "numpy": lambda w: w.detach().numpy()[1:],
    "dlpack": lambda w: torch.from_dlpack(torch.to_dlpack(w)),
    "storage": lambda w: torch.empty(0).set_(w.untyped_storage()),
    "assigned": lambda w: adopted(w, torch.ones(64, 64)),
    "from_numpy": numpy_first,
    "set from a storage": storage_first,
}


@pytest.mark.parametrize("early", [True, False])
@pytest.mark.parametrize("lend", LOANS.values(), ids=LOANS)
def test_memory_on_loan_is_read_where_it_lies(lend, early):
    model, x = nn.Linear(64, 64), torch.randn(8, 64)
    fast = torch.compile(model, fullgraph=True)
    agree(fast, model, x, 0 if early else 4)
    with torch.no_grad():
        loan = lend(model.weight)
    agree(fast, model, x, 8)
    loan += 1
    agree(fast, model, x)


@pytest.mark.parametrize("hidden", [True, False])
def test_a_replayed_write_shows(hidden):
    model, x = nn.Linear(64, 64), torch.randn(8, 64)

    @torch.compile(fullgraph=True)
    def update():
        (model.weight.data if hidden else model.weight.detach()).add_(0.25)

    for _ in range(4):
        update()
    fast = compiled(model, x)
    update()
    agree(fast, model, x)


def test_loans_that_have_ended_do_not_stop_packing(packed):
    model, x = nn.Linear(64, 64), torch.randn(8, 64)
    model.weight.data.normal_()
    model.weight.data = model.weight.data * 0.5
    model = pickle.loads(pickle.dumps(copy.deepcopy(model))).double().float()
    fast, state = compiled(model, x), model.state_dict()
    assert len(packed) == 1
    model.load_state_dict({name: value + 1 for name, value in state.items()})
    agree(fast, model, x, 6)
    assert len(packed) == 2


def test_weights_that_keep_changing_are_not_packed_each_time(packed):
    model, x = nn.Linear(64, 64), torch.randn(8, 64)
    fast = compiled(model, x)
    for _ in range(20):
        nn.init.normal_(model.weight)
        agree(fast, model, x, 2)
    assert len(packed) == 1


def test_folded_statistics_stay_live(packed):
    model, x = nn.Sequential(nn.Conv2d(16, 64, 1), norm(64)).eval(), torch.randn(2, 16, 5, 5)
    for name in model.state_dict():
        fast = compiled(model, x)
        model.state_dict()[name].data.add_(1)
        agree(fast, model, x)
    fast = compiled(model, x)
    model.train()(x)
    agree(fast, model.eval(), x)
    assert packed


class Residual(nn.Module):
    def __init__(self, first, second, in_place):
        super().__init__()
        self.first, self.second, self.in_place = first, second, in_place

    def forward(self, x):
        x = self.first(x).relu()
        out = self.second(x)
        if self.in_place:
            out += x
            return out.relu_()
        return nn.functional.gelu(out * 0.5 + x)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": 3, "padding": 1},
        {"kernel_size": 1, "stride": 2, "bias": False},
        {"kernel_size": (2, 3), "stride": (2, 1), "padding": (3, 1), "dilation": (1, 2)},
        {"kernel_size": 3, "groups": 2},
    ],
)
def test_convolutions(options, layout, in_place, packed):
    first = nn.Sequential(nn.Conv2d(130, 50, **options), norm(50))
    second = nn.Sequential(nn.Conv2d(50, 50, 3, padding=1), norm(50, affine=False))
    model = Residual(first, second, in_place).eval().to(memory_format=layout)
    x = torch.randn(2, 130, 9, 11).contiguous(memory_format=layout)
    fast = compiled(model, x)
    assert packed
    x[0, 0, 4, 4] = torch.nan  # which Winograd's method declines
    agree(fast, model, x, 3)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("rows", [(), (1,), (7,), (3, 11), (200,)])
def test_linear_layers(rows, in_place, packed):
    model = Residual(nn.Linear(300, 117), nn.Linear(117, 117, bias=False), in_place)
    compiled(model, torch.randn(*rows, 300))
    assert len(packed) == 2


@pytest.mark.parametrize("rows", [1, 13])
@pytest.mark.parametrize(
    "product",
    [
        lambda x, w, b: x @ w,
        lambda x, w, b: (x[None] @ w.T + b).relu(),
        lambda x, w, b: torch.addmm(b, x, w).tanh(),
        lambda x, w, b: nn.functional.linear(x, w[:64], b[:64]),
    ],
)
def test_products_and_views_of_weights(product, rows, packed):
    weight, bias, x = torch.randn(128, 128), torch.randn(128), torch.randn(rows, 128).relu()

    def model(x):
        return product(x, weight, bias)

    fast = compiled(model, x)
    assert len(packed) == 1
    weight[3:].mul_(2)
    agree(fast, model, x, 8)


@pytest.mark.parametrize("value", [torch.inf, torch.nan])
def test_an_input_of_zero_still_meets_a_weight_that_is_not_finite(value):
    layer, x = nn.Linear(128, 128), torch.randn(1, 128).relu()
    agree(compiled(layer, x), layer, x.index_fill(1, torch.tensor(5), value))
    with torch.no_grad():
        layer.weight[7] = value
        assert compiled(layer, x)(x)[0, 7].isnan()


def test_a_masked_weight_hides_its_input():
    model, x = nn.Conv2d(16, 16, 3), torch.randn(1, 16, 16, 16)
    nn.init.zeros_(model.weight[:, :, 2])
    x[:, :, -1] = 1e20
    compiled(model, x)


def test_a_clone_of_lent_memory_is_packed(packed):
    model, x = nn.Linear(64, 64), torch.randn(8, 64)
    model.weight.detach().numpy()
    compiled(model, x)
    assert not packed
    model.weight.data = model.weight.detach().clone()
    compiled(model, x)
    assert packed


def seen_by_a_view(y):
    view = y.t()
    y.relu_()
    return view * 2


def read_before_and_after(y):
    before = y.clone()
    y += 1
    y[0].mul_(2)
    nn.functional.relu6(y, inplace=True)
    return before + y


def partly_written(y):
    y[:4] = y.exp()[4:]
    y[...] = y.sum(0).tanh()
    return y.mul_(y)


@pytest.mark.parametrize(
    "after", [seen_by_a_view, read_before_and_after, partly_written, nn.ReLU6(inplace=True)]
)
def test_writes_to_a_result(after, packed):
    layer = nn.Linear(64, 64)
    compiled(lambda x: after(layer(x)), torch.randn(8, 64))
    assert packed
