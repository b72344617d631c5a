import pytest

import tinygrad_lite as tl
from tinygrad_lite.compat.flop_counter import FlopCounterMode


def count(torch, counter):
    nn = torch.nn
    convolutions = nn.Sequential(nn.Conv2d(2, 4, 3, groups=2), nn.ConvTranspose2d(4, 3, 2, 2))
    with counter(display=False) as flops:
        out = nn.Sequential(convolutions, nn.Linear(6, 7))(torch.ones(2, 2, 5, 5))
        out @ out.mT, out[0, 0] @ out[0, 0].T
    return {name: sum(ops.values()) for name, ops in flops.get_flop_counts().items()}


def test_counts_are_pytorchs(real_torch):
    theirs = pytest.importorskip("torch.utils.flop_counter").FlopCounterMode
    assert count(tl, FlopCounterMode) == count(real_torch, theirs)


def test_a_backward_pass_is_refused():
    with pytest.raises(NotImplementedError, match="forward"), FlopCounterMode(display=False):
        tl.nn.Linear(2, 2)(tl.ones(2)).sum().backward()
