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
    ("orthogonal_", {"gain": 2}),
    ("trunc_normal_", {}),
    ("trunc_normal_", {"mean": 1, "std": 0.5, "a": 0.7, "b": 1.4}),
    ("trunc_normal_", {"a": 1, "b": 3}),
]


@pytest.mark.parametrize(("name", "options"), FILLS)
@pytest.mark.parametrize("shape", [(2, 3), (7, 3), (5, 4, 3)])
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
    with pytest.raises(ValueError, match="negative_slope"):
        tl.nn.init.calculate_gain("leaky_relu", True)
    with pytest.raises(ValueError, match="needs 2 dimensions"):
        tl.nn.init.eye_(tl.ones(3))
    with pytest.raises(ValueError, match="divisible"):
        tl.nn.init.dirac_(tl.ones(3, 3, 3), 2)
    with pytest.raises(ValueError, match="a <= b"):
        tl.nn.init.trunc_normal_(tl.ones(3), a=1, b=0)
    with pytest.raises(ValueError, match="sparsity"):
        tl.nn.init.sparse_(tl.ones(3, 3), 2)


@pytest.mark.parametrize(
    "row",
    [
        "init.eye_(ones(2, 3))",
        "init.dirac_(ones(6, 2, 3), 2)",
        "init.dirac_(ones(2, 3, 4, 3))",
        "init.sparse_(ones(7, 4), 0.3)",
        "init.orthogonal_(ones(0, 3))",
        "init.trunc_normal_(ones(9, 4).t())",
        "list(nn.Linear(30, 20).parameters())",
        "list(nn.Linear(3, 2, dtype=float64).parameters())",
    ],
)
def test_structured_fills_and_default_layers(torch, row):
    def filled(lib):
        lib.manual_seed(3)
        names = {"init": lib.nn.init, "nn": lib.nn, "ones": lib.ones, "float64": lib.float64}
        return eval(row, names)

    assert_same(filled(tl), filled(torch))
