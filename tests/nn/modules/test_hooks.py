import copy

import pytest

import tinygrad_lite as tl
from tests.strategies import sample
from tests.support import check_parity
from tinygrad_lite import nn


def layer(lib):
    class Layer(lib.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = lib.nn.Parameter(lib.tensor(2.0, dtype=lib.float64))

        def forward(self, x, y, shift=0):
            return x * y * self.weight + shift, x.exp(), "text"

    return Layer()


def forward_hooks(lib, x):
    module, seen = layer(lib), []
    module.register_forward_pre_hook(lambda _, args: (args[0] + 1, args[1]))
    module.register_forward_pre_hook(lambda _, args: (args[0] / 2, args[1]), prepend=True)
    module.register_forward_pre_hook(lambda _, args, kwargs: (args, {"shift": 3}), with_kwargs=True)
    module.register_forward_hook(lambda _, args, output: output[0] * args[0])
    module.register_forward_hook(lambda *given: seen.append(given[2]), with_kwargs=True)
    module.register_forward_hook(lambda *_: 0).remove()
    return module(x, 2), seen


def backward_hooks(lib, x, needs_grad=True):
    module, seen, x = layer(lib), [], x.detach().requires_grad_(needs_grad)

    def hook(_, grad_input, grad_output):
        seen.append((grad_input, grad_output))
        return (grad_input[0] * 5, None) if needs_grad else None

    module.register_full_backward_pre_hook(lambda _, grads: (grads[0] * 3, *grads[1:]))
    module.register_full_backward_hook(hook)
    (module(x, 2)[0].sum() + module(x / 2, x.detach())[0].sum() + x.sum()).backward()
    return seen, x.grad, module.weight.grad


@pytest.mark.filterwarnings("ignore:Full backward hook")
@pytest.mark.parametrize(
    "call", [forward_hooks, backward_hooks, lambda lib, x: backward_hooks(lib, x, False)]
)
def test_parity(torch, call):
    check_parity(torch, call, sample((2, 3)), order=2 * (call is forward_hooks))


def test_only_hooks_that_ask_for_it_run_after_an_error():
    module, seen = nn.Linear(2, 2), []
    module.register_forward_hook(lambda *_: seen.append("plain"))
    module.register_forward_hook(lambda *given: seen.append(given[2]), always_call=True)
    with pytest.raises(RuntimeError):
        module(tl.ones(3))
    assert seen == [None]


def test_hooks_run_inside_containers_and_a_copy_has_its_own():
    model, seen = nn.Sequential(nn.Linear(2, 2), nn.ReLU()), []
    handle = model[0].register_forward_hook(lambda module, *_: seen.append(module))
    twin = copy.deepcopy(model)
    handle.remove()
    model(tl.ones(2))
    twin(tl.ones(2))
    assert seen == [twin[0]]
