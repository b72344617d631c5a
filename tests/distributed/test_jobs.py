"""Real jobs of two ranks on this machine."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import tinygrad_lite as tl
from tests.support import ROOT, run_python

pytest.importorskip("mpi4py")

START = """
import copy, datetime, os, sys, time
import tinygrad_lite as tl
import tinygrad_lite.distributed as dist
from tinygrad_lite import nn
from tinygrad_lite.nn.parallel import DistributedDataParallel
from tinygrad_lite.testing import assert_close
dist.init_process_group({options})
rank = dist.get_rank()
"""


def launch(*arguments):
    search = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [shutil.which("mpiexec", path=search), "-n", "2", sys.executable, *arguments]
    return subprocess.run(
        command, cwd=ROOT, capture_output=True, text=True, timeout=120, check=False
    )


def job(code, options=""):
    return launch("-c", START.format(options=options) + textwrap.dedent(code))


def assert_succeeds(code):
    finished = job(textwrap.dedent(code) + "\nprint('done')")
    assert (finished.returncode, finished.stdout.count("done")) == (0, 2), finished.stderr


def test_two_ranks_equal_one_process_on_the_joined_batch():
    assert_succeeds("""
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.body = nn.Sequential(nn.Linear(5, 7), nn.Tanh(), nn.Linear(7, 3))
                self.rare, self.idle = nn.Parameter(tl.randn(3).double()), nn.Parameter(tl.ones(2))
                self.body[0].bias.requires_grad_(False)

            def forward(self, x, half):
                return {"out": self.body(x) * self.rare.float() if half else self.body(x)}

        def loss(model, x, y, half):
            return nn.functional.cross_entropy(model(x[half], half)["out"], y[half])

        tl.manual_seed(rank)
        shared = DistributedDataParallel(Model(), bucket_cap_mb=1e-4)
        tl.manual_seed(0)
        alone = Model()
        optimizers = [tl.optim.Adam(each.parameters(), 0.01) for each in (shared, alone)]
        for _ in range(5):
            first, second = [(tl.randn(2, 8, 5), tl.randint(3, (2, 8))) for _ in range(2)]
            with shared.no_sync():
                loss(shared, *first, rank).backward()
            assert (shared.module.rare.grad is None) == (rank == 0)
            loss(shared, *second, rank).backward()
            sum(loss(alone, *x, half) / 2 for x in (first, second) for half in (0, 1)).backward()
            assert shared.module.idle.grad is None
            assert_close(shared.module.body[2].weight.grad, alone.body[2].weight.grad)
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()
        assert_close(shared.module.state_dict(), alone.state_dict(), rtol=1e-5, atol=1e-6)
    """)


def test_collectives_buffers_and_threads():
    assert_succeeds("""
        assert dist.get_world_size() == 2
        assert tl.get_num_threads() <= max(os.cpu_count() // 2, 1)
        Op = dist.ReduceOp
        for op, wanted in [(Op.SUM, 5), (Op.PRODUCT, 6), (Op.MIN, 2), (Op.MAX, 3)]:
            for dtype in (tl.float32, tl.float64, tl.int64, tl.uint8):
                x = tl.full((3, 2), 2 + rank, dtype=dtype)
                dist.all_reduce(x[:, 0], op)
                assert x.tolist() == [[wanted, 2 + rank]] * 3
        for given, op, wanted in [
            ([1.0, 2.0], Op.AVG, 1.5), ([True, False], Op.SUM, True), ([[], []], Op.SUM, []),
            ([tl.nan, 1.0], Op.MAX, tl.nan), ([1.0, tl.nan], Op.MIN, tl.nan),
        ]:
            x = tl.tensor(given[rank])
            assert dist.all_reduce(x, op, async_op=True).wait()
            assert_close(x, tl.tensor(wanted), equal_nan=True)

        x = (tl.arange(6).view(2, 3) * (rank + 1)).t()
        parts = [tl.zeros(3, 2).long() for _ in range(2)]
        dist.all_gather(parts, x)
        assert parts[rank].equal(x) and parts[1].equal(parts[0] * 2)
        dist.broadcast(x, 1)
        assert x.equal(parts[1])
        dist.barrier()

        nested = DistributedDataParallel(nn.Linear(1, 1))
        out = nested(tl.tensor([float(rank)]))
        out.register_hook(lambda _: tl.ones((), requires_grad=True).backward())
        out.backward()
        assert nested.module.weight.grad == 0.5

        model = DistributedDataParallel(nn.BatchNorm1d(2))
        model(tl.randn(4, 2) + 100 * rank).sum().backward()
        assert model.module.running_mean.abs().max() < 1
        if rank == 0:
            with tl.no_grad():
                model.eval()(tl.randn(4, 2))
        dist.destroy_process_group()
        assert not dist.is_initialized()
    """)


def test_every_route_to_the_parameters_is_averaged():
    assert_succeeds("""
        class Net(nn.Linear):
            def forward(self, x):
                self.loss = super().forward(x).sum()
                return x * 2

        def averaged(model):
            grad, model.module.weight.grad = model.module.weight.grad, None
            return grad.item() == 0.5

        x = tl.tensor([float(rank)], requires_grad=True)
        a, b = DistributedDataParallel(Net(1, 1)), DistributedDataParallel(Net(1, 1))
        a(x), b(x)
        for model in (b, a, a):
            model.module.loss.backward(retain_graph=True)
            assert averaged(model)

        for model in (a, b) if rank else (b, a):
            model(x)
        (a.module.loss + 100 * b.module.loss).backward()
        assert averaged(a) and b.module.weight.grad == 50

        out = a(x)
        (a.module.loss if rank else out.sum()).backward()
        assert averaged(a)

        a.module.loss = None
        twin = copy.deepcopy(a)
        twin(x), a(x)
        (twin.module.loss + a.module.loss).backward()
        assert averaged(twin) and averaged(a)

        a(x)
        a.module.loss.backward()
        tl.optim.SGD(a.parameters()).step()
        if rank:  # alone, and so past the wrapper
            a.zero_grad()
            a.module(x)
            a.module.loss.backward()
            assert a.module.weight.grad == 1

        compiled = DistributedDataParallel(tl.compile(nn.Linear(1, 1), fullgraph=True))
        for _ in range(4):
            compiled(x.detach()).sum().backward()
            assert averaged(compiled)
    """)


FAILURES = {
    "twin models": (
        "twins = [DistributedDataParallel(nn.Linear(1, 1)) for _ in range(2)]\n"
        "twins[rank](tl.ones(1)).backward()",
        "for model 2",
    ),
    "an exception": (
        "try:\n    1 / rank\n    dist.barrier()\nfinally:\n    dist.destroy_process_group()",
        "ZeroDivisionError",
    ),
    "an early exit": (
        "rank or sys.exit()\ndist.barrier()",
        "rank 0 has ended; rank 1 calls barrier",
    ),
    "other models": (
        "DistributedDataParallel(nn.Linear(2, 3 + rank))",
        "rank 1 has weight, torch.float32 [4, 2]",
    ),
    "other shapes": (
        "dist.all_reduce(tl.ones(1 + rank))",
        "rank 1 calls all_reduce with SUM on 2 of",
    ),
}


@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_ends_the_job_and_says_why(name):
    code, message = FAILURES[name]
    finished = job(code)
    assert finished.returncode != 0
    assert message in finished.stderr


def test_a_stuck_rank_times_out():
    finished = job(
        "time.sleep(600 * rank)\ndist.barrier()", "timeout=datetime.timedelta(seconds=3)"
    )
    assert finished.returncode != 0
    assert "waited 3 s" in finished.stderr


def test_the_example_learns():
    finished = launch("examples/data_parallel.py")
    *_, loss, _, ranks, _ = finished.stdout.split()
    assert (float(loss) < 0.15, ranks) == (True, "2"), finished.stderr


def test_misuse_raises():
    with pytest.raises(ValueError, match="init_process_group"):
        tl.distributed.get_rank()
    with pytest.raises(ValueError, match="'nccl'"):
        tl.distributed.init_process_group("nccl")
    code = """
        import tinygrad_lite.distributed as dist
        try:
            dist.init_process_group()
        except ValueError as error:
            print(error)
    """
    assert "mpiexec -n 4" in run_python(code, WORLD_SIZE="4")


@pytest.mark.parametrize("name", ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE"])
def test_a_launcher_of_another_mpi_is_noticed(name):
    code = """
        import tinygrad_lite.distributed as dist
        try:
            dist.init_process_group()
        except RuntimeError as error:
            print(error)
    """
    assert f"{name}=2, but MPI sees 1" in run_python(code, **{name: "2"})


def test_half_precision_is_combined_in_float32():
    assert_succeeds("""
        for dtype in (tl.float16, tl.bfloat16):
            x, found = tl.full((3,), 4e4 + 1e4 * rank, dtype=dtype), tl.empty(2, 3, dtype=dtype)
            dist.all_gather(list(found), x)
            dist.all_reduce(x, dist.ReduceOp.AVG)
            assert tl.equal(x, found.mean(0))
            model = DistributedDataParallel(nn.Linear(2, 1).to(dtype))
            model(tl.full((1, 2), rank + 1.0, dtype=dtype)).sum().backward()
            assert_close(model.module.weight.grad, tl.full((1, 2), 1.5, dtype=dtype))
    """)
