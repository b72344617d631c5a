"""Habits of everyday PyTorch code. Each runs here, and in PyTorch to show that it is one."""

import inspect
import weakref

import numpy as np
import pytest

import tinygrad_lite as tl


@pytest.fixture(params=["tinygrad_lite", "torch"])
def lib(request):
    return tl if request.param == "tinygrad_lite" else request.getfixturevalue("torch")


def test_data_is_a_tensor_that_changes_the_parameter(lib):
    p = lib.nn.Parameter(lib.zeros(2))
    p.data = lib.ones(2)
    p.data += 1
    p.data.mul_(2)
    p.data[0] = 0
    assert isinstance(p.data, lib.Tensor)
    assert (p.tolist(), p.is_leaf, p.requires_grad) == ([0, 4], True, True)


@pytest.mark.parametrize("shape", [(), (2,)])
def test_a_manual_update_keeps_the_leaf(lib, shape):
    p = same = lib.ones(shape, requires_grad=True)
    (p * p).sum().backward()
    with lib.no_grad():
        p -= 0.25 * p.grad
    assert p is same
    assert (p.mean().item(), p.is_leaf, p.requires_grad) == (0.5, True, True)
    with pytest.raises(RuntimeError, match="leaf Variable"):
        p -= 0.25 * p.grad


def test_grad_accumulates_and_can_be_cleared(lib):
    x, seen = lib.ones((), requires_grad=True), []
    for clear in ["", "x.grad.zero_()", "x.grad.data.zero_()", "x.grad = None", ""]:
        (x * 2).backward()
        seen.append(x.grad.item())
        exec(clear)
    assert seen == [2, 4, 2, 2, 2]


@pytest.mark.parametrize("name", ["no_grad", "inference_mode"])
def test_modes_decorate(lib, name):
    double = getattr(lib, name)()(lambda x: x * 2)
    assert not double(lib.ones(1, requires_grad=True)).requires_grad
    assert lib.is_grad_enabled()


def test_views_detach_and_numpy_share_memory(lib):
    array = np.zeros(4)
    x = lib.from_numpy(array)
    x.view(2, 2)[0, 0] = 1
    x.detach()[1] = 2
    x.numpy()[2] = 3
    assert array.tolist() == x.tolist() == [1, 2, 3, 0]


@pytest.mark.parametrize("index", ["1:", "y > 1", "[1, 2]", "[0, 0], [1, 2]"])
def test_assignments_carry_gradients(lib, index):
    x, w = lib.tensor([1.0, 2, 3], requires_grad=True), lib.ones((), requires_grad=True)
    y = x * 1
    names = {"y": y[None] if "], [" in index else y, "w": w}
    exec(f"y[{index}] = 2 * w; y[{index}] += w", names)
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist(), w.grad.item()) == ([1, 3, 3], [1, 0, 0], 6)


def test_changing_a_saved_tensor_raises_at_backward(lib):
    y = lib.ones((), requires_grad=True).exp()
    y += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def test_any_sequence_indexes_and_repeats_add_up(lib):
    x = lib.ones(3, requires_grad=True)
    for index in [range(2), [0, 0], np.array([0, 0]), lib.tensor([0, 0])]:
        x[index].sum().backward()
    assert x.grad.tolist() == [7, 1, 0]
    assert lib.ones(2, 3, 4)[0, :, [0, 1]].shape == (3, 2)


def test_float32_stays_float32(lib):
    x = lib.ones(2)
    results = [x * lib.arange(2), x * np.float64(2), np.float64(2) * x, x * x[0].double()]
    for result in [*results, lib.arange(2) / 2]:
        assert (type(result), result.dtype) == (lib.Tensor, lib.float32)


def test_constructors(lib):
    array = np.ones(2)
    assert lib.Tensor(2, 3).shape == lib.zeros(np.int64(2), np.int32(3)).shape == (2, 3)
    assert (lib.Tensor(array).dtype, lib.tensor(array).dtype) == (lib.float32, lib.float64)
    assert not np.shares_memory(lib.tensor(array).numpy(), array)
    assert lib.tensor([lib.tensor(1), lib.tensor(2)]).tolist() == lib.tensor(range(1, 3)).tolist()


def test_conversions(lib):
    x = lib.ones(2, 3)
    assert (x.type(), x.long().type()) == ("torch.FloatTensor", "torch.LongTensor")
    for wanted in [lib.int64, lib.LongTensor, "torch.LongTensor"]:
        assert x.type(wanted).dtype == lib.int64
    assert x.long().type(lib.Tensor).dtype == x.bool().type_as(x).dtype == lib.float32
    assert x.to("cpu", non_blocking=True) is x.cpu() is x.float() is x
    assert (x.t().stride(), x.stride(-1), x.element_size(), x.is_cuda) == ((1, 3), 1, 4, False)
    assert x[1].data_ptr() - x.data_ptr() == 12
    assert (x.requires_grad_() * 2).detach_().is_leaf


def test_tensors_pass_for_numbers_arrays_and_keys(lib):
    one, x = lib.tensor(1), lib.tensor([0.5, 1.5])
    assert (f"{x[0]:.2f}", float(x[1]), "ab"[one], bool(one)) == ("0.50", 1.5, "b", True)
    assert [item.item() for item in x] == np.asarray(x).tolist()
    assert len({x, x, x.clone()}) == 2


def test_tied_weights(lib):
    model = lib.nn.Sequential(lib.nn.Linear(1, 1, bias=False), lib.nn.Linear(1, 1, bias=False))
    model[1].weight = model[0].weight
    model(lib.ones(1)).backward()
    (weight,) = model.parameters()
    assert list(model.state_dict()) == ["0.weight", "1.weight"]
    assert weight.grad.item() == 2 * weight.item()


def test_a_subclassed_layer_with_buffers(lib):
    class Counting(lib.nn.Linear):
        def __init__(self):
            super().__init__(2, 3)
            self.register_buffer("switches", lib.zeros(()))
            self.register_buffer("scratch", lib.zeros(1), persistent=False)

        def train(self, mode=True):
            self.switches += 1
            return super().train(mode)

    model = lib.nn.Sequential(Counting()).eval().double()
    state = {key: value.shape for key, value in model.state_dict().items()}
    assert state == {"0.weight": (3, 2), "0.bias": (3,), "0.switches": ()}
    assert (model[-1].training, model[0].switches.dtype) == (False, lib.float64)
    assert model.get_buffer("0.switches") == 1
    assert model.get_parameter("0.bias") is model[0].bias
    with pytest.raises(AttributeError):
        model.get_parameter("0.switches")


def test_saved_values_do_not_outlive_backward(lib):
    array = np.ones(2)
    y, saved = lib.ones(2, requires_grad=True) * lib.from_numpy(array), weakref.ref(array)
    del array
    for _ in range(3000):
        y = y + 1
    assert saved() is not None
    y.sum().backward()
    assert saved() is None


def test_gradients_of_gradients(lib):
    x = lib.tensor(2.0, requires_grad=True)
    y, found = x**5, []
    for _ in range(5):
        (y,) = lib.autograd.grad(y, x, create_graph=True)
        found.append(y.item())
    assert found == [80, 160, 240, 240, 120]


def test_variable_is_a_plain_tensor(lib):
    x = lib.autograd.Variable(lib.ones(1, requires_grad=True) * 2, requires_grad=True)
    assert (type(x), x.is_leaf, x.requires_grad) == (lib.Tensor, True, True)
    assert isinstance(x, lib.autograd.Variable)


def test_features_can_be_probed(lib):
    assert not any(hasattr(owner, "missing") for owner in (lib, lib.ones(1), lib.nn.ReLU()))
    assert "retain_graph" in inspect.signature(lib.Tensor.backward).parameters
