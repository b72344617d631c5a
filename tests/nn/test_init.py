import pytest

import tinygrad_lite as tl
from tests.support import assert_same

FILLS = [
    ("zeros_", {}),
    ("ones_", {}),
    ("constant_", {"val": 0.3}),
    ("uniform_", {"a": -2, "b": 3}),
    ("normal_", {"mean": 1, "std": 0.5}),
    ("xavier_uniform_", {"gain": 2}),
    ("xavier_normal_", {}),
    ("kaiming_uniform_", {"a": 0.2, "mode": "fan_out"}),
    ("kaiming_normal_", {"nonlinearity": "relu"}),
]


@pytest.mark.parametrize(("name", "options"), FILLS)
@pytest.mark.parametrize("shape", [(2, 3), (5, 4, 3)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_same_seed_gives_pytorchs_values(torch, name, options, shape, dtype):
    def filled(library):
        library.manual_seed(3)
        parameter = library.nn.Parameter(library.empty(shape, dtype=getattr(library, dtype)))
        assert getattr(library.nn.init, name)(parameter, **options) is parameter
        assert parameter.is_leaf
        return parameter

    assert_same(filled(tl), filled(torch))


@pytest.mark.parametrize("name", ["linear", "conv2d", "tanh", "relu", "leaky_relu", "selu"])
def test_gains(torch, name):
    assert tl.nn.init.calculate_gain(name) == torch.nn.init.calculate_gain(name)


def test_bad_arguments():
    with pytest.raises(ValueError, match="at least 2 dimensions"):
        tl.nn.init.xavier_uniform_(tl.ones(3))
    with pytest.raises(ValueError, match="fan_in"):
        tl.nn.init.kaiming_normal_(tl.ones(3, 3), mode="fan")
    with pytest.raises(ValueError, match="Unsupported nonlinearity"):
        tl.nn.init.calculate_gain("swish")
