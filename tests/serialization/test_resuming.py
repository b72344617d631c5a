import pytest

import tinygrad_lite as tl
from tests.serialization.samples import assert_identical, loaded, saved
from tests.support import assert_same

SETUPS = [
    ("optim.Adam(params, 0.01)", "OneCycleLR(optimizer, 0.1, total_steps=10)"),
    ("optim.Adam(params, 0.01)", "CosineAnnealingLR(optimizer, 10)"),
    ("optim.SGD(params, 0.1, momentum=0.9)", "MultiStepLR(optimizer, [2, 5])"),
    ("optim.SGD(params, 0.1, momentum=0.9)", "LambdaLR(optimizer, lambda step: 0.9**step)"),
]


def start(lib, setup, seed):
    lib.manual_seed(seed)
    model = lib.nn.Sequential(lib.nn.Linear(3, 4), lib.nn.Tanh(), lib.nn.Linear(4, 1))
    optimizer = eval(setup[0], {"optim": lib.optim, "params": model.parameters()})
    scheduler = eval(setup[1], vars(lib.optim.lr_scheduler) | {"optimizer": optimizer})
    return model, optimizer, scheduler


def train(lib, parts):
    model, optimizer, scheduler = parts
    for _ in range(4):
        optimizer.zero_grad()
        (model(lib.rand(5, 3)) - lib.randn(5, 1)).abs().mean().backward()
        optimizer.step()
        scheduler.step()
    return [part.state_dict() for part in parts]


def interrupted(writer, reader, setup):
    """Return the final states of a run that went straight on, and of one that was resumed."""
    parts = start(writer, setup, seed=0)
    data = saved([train(writer, parts), writer.get_rng_state()], writer)
    straight = train(writer, parts)

    parts = start(reader, setup, seed=1)
    states, random_state = loaded(data, reader)
    for part, state in zip(parts, states, strict=True):
        part.load_state_dict(state)
    reader.set_rng_state(random_state)
    return straight, train(reader, parts)


@pytest.mark.parametrize("setup", SETUPS, ids=lambda setup: setup[1].partition("(")[0])
class TestResuming:
    def test_continues_bit_for_bit(self, setup):
        assert_identical(*interrupted(tl, tl, setup))

    def test_continues_a_run_of_pytorch(self, torch, setup):
        theirs, ours = interrupted(torch, tl, setup)
        assert_same(list(ours[0].values()), list(theirs[0].values()))

    def test_pytorch_continues_our_run(self, torch, setup):
        ours, theirs = interrupted(tl, torch, setup)
        assert_same(list(ours[0].values()), list(theirs[0].values()))
