"""Lazy layers become what PyTorch's become."""

import copy

import numpy as np
import pytest

import tinygrad_lite as tl
from tinygrad_lite import nn

CASES = [("LazyLinear", (3,), 1)] + [
    (f"Lazy{kind}{dims}d", arguments, dims)
    for kind, arguments in [
        ("Conv", (6, 2)),
        ("ConvTranspose", (6, 2)),
        ("BatchNorm", ()),
        ("InstanceNorm", ()),
    ]
    for dims in (1, 2, 3)
]


@pytest.mark.parametrize(("name", "arguments", "dims"), CASES)
def test_the_first_call_gives_pytorchs_layer(real_torch, name, arguments, dims):
    x = np.random.default_rng(0).normal(size=(2, 4, *[3] * dims)).astype("float32")
    results = []
    for lib in (tl, real_torch):
        lib.manual_seed(0)
        layer = getattr(lib.nn, name)(*arguments, **({"groups": 2} if "Conv" in name else {}))
        results.append((layer(lib.tensor(x)).tolist(), repr(layer), list(layer.state_dict())))
    np.testing.assert_allclose(results[0][0], results[1][0], atol=1e-5)
    assert results[0][1:] == results[1][1:]


def network():
    return nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d())


@pytest.mark.filterwarnings("ignore:compile.*changes a class")
@pytest.mark.parametrize("wrap", [lambda model: model, tl.compile])
def test_an_optimizer_may_be_made_first(wrap):
    model = copy.deepcopy(network()).double()
    optimizer = tl.optim.Adam(model.parameters())
    model.load_state_dict(model.state_dict())
    call, x, weights = wrap(model), tl.randn(5, 2).double(), []
    for _ in range(4):
        optimizer.zero_grad()
        call(x)[0].sum().backward()
        weights.append(model[0].weight.detach().clone())
        optimizer.step()
        assert 0 < (model[0].weight - weights[-1]).abs().max() < 0.01
    assert (type(model[0]), type(model[0].weight)) == (nn.Linear, nn.Parameter)
    assert model[1].running_mean.dtype == tl.float64


def test_loading_gives_the_shapes_unless_it_fails():
    trained, fresh, x = network(), network(), tl.randn(5, 2)
    expected = trained(x)
    with pytest.raises(RuntimeError, match="Unexpected"):
        fresh.load_state_dict({**trained.state_dict(), "other": x})
    assert fresh[0].has_uninitialized_params()
    fresh.load_state_dict(trained.state_dict())
    with pytest.raises(RuntimeError, match="needs a weight"):
        fresh(tl.randn(5, 7))
    assert tl.equal(fresh(x), expected)


@pytest.mark.parametrize("use", [nn.init.normal_, nn.init.zeros_, lambda weight: weight.numel()])
def test_using_a_parameter_too_early_raises(use):
    with pytest.raises(ValueError, match="call its module first"):
        use(nn.LazyLinear(2).weight)


@pytest.mark.parametrize("use", [lambda w: w * 2, lambda w: w.sum(), lambda w: tl.cat([w, w])])
def test_arithmetic_on_an_uninitialised_parameter_raises(use):
    with pytest.raises(ValueError, match="call its module first"):
        use(tl.nn.LazyLinear(2).double().weight)
