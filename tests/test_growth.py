"""Memory and Python calls grow no faster than the job needs."""

import sys
import tracemalloc

import pytest

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F
from tests.strategies import sample
from tests.support import check_expression
from tinygrad_lite.kernels.runtime import memory, plans

MIB = 1 << 20


def ones(*shape):
    return tl.ones(shape, requires_grad=True)


def expanded():
    return tl.ones(256, 256).expand(256, -1, -1)


def forward_and_backward(job):
    if (result := job()).requires_grad:
        result.sum().backward()


@pytest.fixture
def traced(monkeypatch):
    """Returns the bytes that a job leaves allocated, and its peak."""
    monkeypatch.setattr(memory, "MOST_KEPT", 0)  # reused buffers would not be counted

    def measure(job):
        tracemalloc.start()
        try:
            job()
            return tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()

    return measure


# Written out, what each of these repeats takes 64 MiB.
LEAN = {
    "weight @ batch": lambda: ones(256, 256) @ ones(256, 256, 2),
    "batch @ weight[None]": lambda: ones(256, 2, 256) @ ones(1, 256, 256),
    "shared by heads": lambda: ones(4, 64, 2, 256) @ ones(4, 1, 256, 256),
    "shared crosswise": lambda: ones(1, 4, 256, 256) @ ones(64, 1, 256, 2),
    "expanded @ batch": lambda: expanded() @ ones(256, 256, 2),
    "batch @ expanded": lambda: ones(256, 1, 256).bmm(expanded()),
    "expanded @ vector": lambda: expanded() @ tl.ones(256),
    "solve": lambda: tl.linalg.solve(tl.eye(256, requires_grad=True), ones(256, 256, 2)),
    "sum": lambda: expanded().sum(0),
    "mean": lambda: expanded().mean(2),
    "amax": lambda: expanded().amax(0),
    "argmax": lambda: expanded().argmax(2),
    "var": lambda: expanded().var(0),
    "norm": lambda: expanded().norm(),
    "one window": lambda: F.adaptive_max_pool2d(tl.ones(1, 1, 1024, 1024), 1),
    "dilated patches": lambda: F.unfold(ones(1, 1, 310, 310), 3, dilation=77),
}


@pytest.mark.parametrize("name", LEAN)
def test_nothing_repeated_is_written_out(kernels, traced, name):
    forward_and_backward(LEAN[name])  # compiles
    assert traced(lambda: forward_and_backward(LEAN[name]))[1] < 16 * MIB


@pytest.mark.parametrize("dim", [0, 1, 2, (0, 1), (0, 2)], ids=str)
@pytest.mark.parametrize("name", ["sum", "var", "norm", "amin", "argmax"])
def test_reductions_of_an_expanded_tensor(torch, name, dim):
    dim = dim[0] if name == "argmax" and type(dim) is tuple else dim
    expression = f"x.expand(50, -1, 600).{name}(dim={dim})"
    check_expression(torch, expression, order=0, x=sample((40, 1)))


@pytest.mark.parametrize(
    "resize",
    [
        lambda x: F.interpolate(x, scale_factor=2, mode="linear"),
        lambda x: F.avg_pool1d(x, 4, 2),
        lambda x: F.adaptive_avg_pool1d(x, 100),
        lambda x: F.pad(x.mT.expand(-1, -1, 8)[..., None], (0, 0, 1, 1, 1, 1)),
    ],
)
def test_plans_for_many_lengths_stay_within_their_budget(traced, monkeypatch, resize):
    monkeypatch.setattr(plans, "BUDGET", 3 * MIB)

    def run(lengths):
        for length in lengths:
            resize(ones(1, 1, length)).sum().backward()

    run([9_999])
    assert traced(lambda: run(range(10_000, 10_030)))[0] < 4 * MIB


@pytest.mark.parametrize(
    "job",
    [
        lambda: F.conv1d(ones(1, 1, 70_010), ones(1, 1, 70_000)),
        lambda: F.conv2d(ones(1, 1, 303, 303), ones(1, 1, 300, 300)),
        lambda: F.max_pool1d(ones(1, 1, 400_000), 200_000),
        lambda: F.avg_pool1d(tl.ones(1, 1, 400_000), 200_000),
    ],
)
def test_no_python_loop_runs_over_many_taps(kernels, job):
    forward_and_backward(job)
    events = []
    sys.setprofile(lambda frame, event, argument: events.append(event))
    try:
        forward_and_backward(job)
    finally:
        sys.setprofile(None)
    assert len(events) < 5_000
