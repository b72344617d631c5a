import pytest

import tinygrad_lite as tl
from tests.support import assert_same
from tinygrad_lite.testing import make_tensor


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("float32", {"requires_grad": True, "noncontiguous": True}),
        ("float64", {"low": 0, "high": 1}),
        ("float32", {"low": -tl.inf, "high": tl.inf}),
        ("int64", {"low": -1.5, "high": 2, "exclude_zero": True}),
        ("uint8", {}),
        ("bool", {}),
    ],
)
def test_a_seed_gives_the_tensor_of_pytorch(torch, dtype, options):
    tl.manual_seed(0)
    torch.manual_seed(0)
    ours = make_tensor(3, 4, dtype=getattr(tl, dtype), **options)
    theirs = torch.testing.make_tensor(3, 4, dtype=getattr(torch, dtype), device="cpu", **options)
    assert_same(ours, theirs)
    assert (ours.stride(), ours.requires_grad) == (theirs.stride(), theirs.requires_grad)


@pytest.mark.parametrize(
    "options",
    [{"low": 2, "high": 1}, {"low": tl.nan}, {"low": 300, "high": 400}, {"requires_grad": True}],
)
def test_bad_arguments(options):
    with pytest.raises(ValueError, match=r"got|holds"):
        make_tensor((2,), dtype=tl.uint8, **options)
