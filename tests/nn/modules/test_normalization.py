import pytest

import tinygrad_lite as tl
from tests.strategies import sample
from tests.support import assert_same, check_parity
from tinygrad_lite import explain, nn
from tinygrad_lite.testing import check_module

LAYERS = {
    "LayerNorm(5)": (4, 3, 5),
    "LayerNorm([3, 5], 1e-3, bias=False)": (3, 5),
    "LayerNorm(5, elementwise_affine=False)": (4, 5),
    "RMSNorm(5)": (4, 5),
    "RMSNorm((3, 5), 0.1, False)": (4, 3, 5),
    "GroupNorm(2, 6)": (4, 6, 3),
    "GroupNorm(1, 6, bias=False)": (4, 6),
    "GroupNorm(3, 6, affine=False)": (4, 6, 2, 2),
    "BatchNorm1d(3)": (8, 3),
    "BatchNorm1d(3, momentum=None)": (4, 3, 5),
    "BatchNorm2d(3, 1e-3, 0.3, bias=False)": (4, 3, 2, 5),
    "BatchNorm2d(3, track_running_stats=False)": (4, 3, 2, 2),
    "BatchNorm3d(3, affine=False)": (4, 3, 2, 2, 2),
    "InstanceNorm1d(3)": (3, 5),
    "InstanceNorm1d(3, momentum=None, track_running_stats=True)": (4, 3, 5),
    "InstanceNorm2d(3, affine=True, track_running_stats=True)": (4, 3, 2, 5),
    "InstanceNorm2d(3, track_running_stats=True)": (3, 2, 5),
    "InstanceNorm3d(3, affine=True, bias=False)": (4, 3, 2, 2, 2),
}


def build(library, source):
    return eval(source, vars(library.nn).copy())


def state_of(module):
    return {key: value.tolist() for key, value in module.state_dict().items()}


@pytest.mark.parametrize(("source", "shape"), LAYERS.items(), ids=LAYERS)
def test_training_and_then_evaluating_matches_pytorch(torch, kernels, source, shape):
    def call(library, *batches):
        layer = build(library, source)
        outputs = [layer(batch + 1) for batch in batches]
        return [*outputs, layer.eval()(batches[0]), *layer.state_dict().values()]

    check_parity(torch, call, *(sample(shape, "float32", seed) for seed in range(3)))


@pytest.mark.parametrize(("source", "shape"), LAYERS.items(), ids=LAYERS)
def test_repr_state_and_reset_match_pytorch(torch, source, shape):
    ours, theirs = build(tl, source), build(torch, source)
    assert repr(ours) == repr(theirs)
    assert list(state_of(ours).items()) == list(state_of(theirs).items())
    ours.load_state_dict({key: value + 2 for key, value in ours.state_dict().items()})
    ours.reset_parameters()
    assert state_of(ours) == state_of(theirs)


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.LayerNorm(5), (4, 5)),
        (nn.RMSNorm(5), (4, 5)),
        (nn.RMSNorm(5, 1e-5), (4, 5)),
        (nn.GroupNorm(2, 4), (3, 4, 3)),
        (nn.InstanceNorm1d(2, affine=True), (3, 2, 5)),
        (nn.BatchNorm1d(3), (6, 3)),
        (nn.BatchNorm2d(2).eval(), (3, 2, 2, 2)),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.slow
def test_passes_check_module(layer, shape):
    check_module(layer, shape)


@pytest.mark.parametrize("momentum", [0.1, None])
@pytest.mark.parametrize(
    "bad", [tl.ones(1, 3), tl.ones(4, 2), tl.ones(3), tl.ones(4, 3).double(), [[1.0] * 3] * 4]
)
def test_a_refused_batch_changes_nothing(momentum, bad):
    layer = nn.BatchNorm1d(3, momentum=momentum)
    before = state_of(layer)
    with pytest.raises((ValueError, RuntimeError, TypeError)):
        layer(bad)
    assert state_of(layer) == before


def test_an_empty_batch_is_counted_and_moves_no_statistic(torch, kernels):
    def call(library, x):
        layer = library.nn.BatchNorm1d(3)
        return [layer(x), *layer.buffers()]

    check_parity(torch, call, sample((0, 3), "float32"))


def test_tracking_can_be_switched_off_later():
    layer = nn.BatchNorm1d(3)
    before, layer.track_running_stats = state_of(layer), False
    layer(tl.randn(4, 3))
    assert state_of(layer) == before


def test_backward_uses_the_statistics_of_its_own_forward_pass(kernels):
    layer, x = nn.BatchNorm1d(3, eps=3).eval(), tl.randn(4, 3, requires_grad=True)
    out = layer(x)
    layer.train()(x * 100)
    out.sum().backward()
    assert_same(x.grad, tl.full((4, 3), 0.5))


def test_wrong_channel_counts_are_explained():
    with pytest.raises(ValueError, match=r"divide num_channels \(6\), got 4"):
        nn.GroupNorm(4, 6)
    with pytest.raises(ValueError, match="has 2 channels"):
        nn.InstanceNorm1d(3, affine=True)(tl.randn(2, 5))
    with pytest.warns(UserWarning, match="has 2 channels"):
        nn.InstanceNorm1d(3)(tl.randn(2, 5))


@pytest.mark.parametrize(
    "inspect",
    [
        lambda model, x, loss: explain.forward_trace(model, x),
        lambda model, x, loss: explain.cost_surface(
            loss, (model[0].weight, (0, 0)), (model[1].bias, 1), steps=3
        ),
        lambda model, x, loss: explain.loss_landscape(model, loss, steps=3, progress=False),
    ],
    ids=["forward_trace", "cost_surface", "loss_landscape"],
)
@pytest.mark.parametrize("momentum", [0.1, None])
def test_explaining_a_model_leaves_its_statistics_untouched(inspect, momentum):
    model, x = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3, momentum=momentum)), tl.randn(8, 2)
    model(x + 1)
    before = state_of(model)
    inspect(model, x, lambda: model(x).square().mean())
    assert state_of(model) == before
    assert model.training


def test_weights_without_a_count_of_batches_load():
    state = nn.BatchNorm2d(3).state_dict()
    del state["num_batches_tracked"]
    assert nn.BatchNorm2d(3).load_state_dict(state).missing_keys == []
