import pytest

import tinygrad_lite as tl
from tests.strategies import sample
from tests.support import assert_same, check_parity
from tinygrad_lite.testing import check_module

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")

LAYERS = [
    "Conv1d(4, 3, 2)", "Conv1d(4, 6, 3, 2, 1, 2, 2, False)", "Conv1d(4, 3, 2, padding='valid')",
    "Conv1d(4, 2, 4, padding='same', padding_mode='circular')",
    "Conv2d(4, 3, (3, 2), padding='same')",
    "Conv2d(4, 4, 3, (2, 1), (1, 2), groups=4, padding_mode='reflect')",
    "Conv2d(4, 2, (2, 3), padding='same', dilation=(1, 2), padding_mode='replicate')",
    "ConvTranspose1d(4, 3, 3, 2, 1, 1)", "ConvTranspose2d(4, 6, (3, 2), 2, 1, (1, 0), 2, False, 2)",
]  # fmt: skip
REFUSED = [
    "Conv2d(4, 3, 1, groups=2)", "Conv2d(3, 4, 1, groups=2)", "Conv2d(4, 4, 1, groups=0)",
    "Conv2d(4, 4, 1, padding='full')", "Conv2d(4, 4, 1, 2, 'same')",
    "Conv1d(4, 4, 1, padding_mode='mirror')", "ConvTranspose2d(4, 4, 1, padding_mode='reflect')",
]  # fmt: skip


def build(library, source):
    library.manual_seed(0)
    return eval(source, vars(library.nn))


def input_shape(source):
    return (2, 4, 7) if "1d" in source else (2, 4, 6, 7)


@pytest.mark.parametrize("source", LAYERS)
def test_matches_pytorch(torch, source):
    ours, theirs = build(tl, source), build(torch, source)
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert_same(list(ours.parameters()), list(theirs.parameters()))
    for name in [*theirs.__constants__, "transposed"]:
        assert getattr(ours, name) == getattr(theirs, name)
    x = sample(input_shape(source), "float32")
    for input in (x, x[0]):
        check_parity(torch, lambda lib, x: build(lib, source)(x), input)


@pytest.mark.parametrize("source", REFUSED)
def test_refuses_what_pytorch_does(torch, source):
    for library in (torch, tl):
        with pytest.raises(ValueError, match=r"groups|padding"):
            build(library, source)


@pytest.mark.parametrize("size", [(11, 13), (12, 13), (2, 3, 12, 14), (13, 13), (10, 13), (12,)])
@pytest.mark.some_raise
def test_output_size(torch, size):
    def call(library, x):
        return build(library, "ConvTranspose2d(4, 3, 3, 2, 1)")(x, output_size=size)

    check_parity(torch, call, sample((2, 4, 6, 7), "float32"))


@pytest.mark.parametrize("source", [LAYERS[1], LAYERS[5], *LAYERS[-2:]])
def test_passes_the_module_checks(source):
    check_module(build(tl, source), input_shape(source))
