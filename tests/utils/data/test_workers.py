import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.support import ROOT, assert_same
from tinygrad_lite.utils import data
from tinygrad_lite.utils.data import channel

pytestmark = pytest.mark.filterwarnings("ignore:.*(worker processes|fork)")


class Calls:
    def __init__(self, function, size=7):
        self.function, self.size = function, size

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return self.function(index)


def forked(dataset, lib=tl, **options):
    options = {"num_workers": 2, "multiprocessing_context": "fork", **options}
    return lib.utils.data.DataLoader(dataset, **options)


@pytest.fixture(autouse=True)
def nothing_is_left():
    before = set(multiprocessing.active_children())
    yield
    assert set(multiprocessing.active_children()) <= before
    assert not [thread for thread in threading.enumerate() if "DataLoader" in thread.name]


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("batch_size", [None, 2])
def test_draws_and_order_match_pytorch(real_torch, persistent, batch_size):
    def run(lib):
        class Eager:  # draws when it is started
            def __iter__(self):
                return iter(lib.randperm(7).tolist())

        def sample(index):
            info = lib.utils.data.get_worker_info()
            about = [info.id, info.num_workers, info.seed, info.dataset.mark, lib.get_num_threads()]
            return index, lib.rand(2), random.random(), np.random.rand(), about  # noqa: NPY002

        def prepare(worker):
            lib.utils.data.get_worker_info().dataset.mark = 10 + worker

        lib.manual_seed(3)
        options = {"worker_init_fn": prepare, "persistent_workers": persistent}
        loader = forked(Calls(sample), lib, batch_size=batch_size, sampler=Eager(), **options)
        return list(loader), next(iter(loader)), list(loader), lib.rand(1)

    assert_same(run(tl), run(real_torch))
    assert data.get_worker_info() is None


@pytest.mark.parametrize(("batch_size", "drop_last"), [(None, False), (2, False), (2, True)])
def test_uneven_streams_match_pytorch(real_torch, batch_size, drop_last):
    def run(lib):
        class Shards(lib.utils.data.IterableDataset):
            def __iter__(self):
                worker = lib.utils.data.get_worker_info().id
                return iter(range(100 * worker, 100 * worker + [5, 0, 11][worker]))

        options = {"batch_size": batch_size, "drop_last": drop_last, "persistent_workers": True}
        loader = forked(Shards(), lib, num_workers=3, **options)
        return list(loader), list(loader)

    assert_same(run(tl), run(real_torch))


def test_out_of_order_batches_do_not_wait():
    go = multiprocessing.get_context("fork").Event()
    batches = iter(forked(Calls(lambda i: i if i else go.wait() * 0), in_order=False))
    first = next(batches)
    go.set()
    assert first == 1
    assert sorted(map(int, batches)) == [0, 2, 3, 4, 5, 6]


class Picky(Exception):
    def __init__(self, left, right):
        super().__init__(f"{left} and {right}")


@pytest.mark.parametrize(
    "error", [KeyError("k"), FileNotFoundError(2, "gone", "a.png"), Picky(1, 2), ValueError(sys)]
)
def test_an_error_arrives_and_the_epoch_goes_on(error):
    def faulty(index):
        if index == 0:
            raise error
        return index

    batches = iter(forked(Calls(faulty, 3)))
    with pytest.raises(type(error), match=r"(?s)worker process 0.*in faulty") as caught:
        next(batches)
    assert str(caught.value) == str(error)
    assert list(map(int, batches)) == [1, 2]


@pytest.mark.parametrize(
    ("sample", "options", "kind", "message"),
    [
        (lambda i: os._exit(3), {}, RuntimeError, "exit code 3"),
        (lambda i: os.kill(os.getpid(), 9), {}, RuntimeError, "signal 9"),
        (lambda i: time.sleep(60), {"timeout": 0.05}, RuntimeError, "timed out after 0.05"),
        (int, {"worker_init_fn": lambda worker: 1 / 0}, ZeroDivisionError, "worker process 0"),
        (lambda i: threading.Lock(), {"batch_size": None}, TypeError, "cannot pickle"),
        (lambda i: tl.ones(1, requires_grad=True), {}, RuntimeError, "history cannot leave"),
    ],
)
def test_failures_reach_the_caller(sample, options, kind, message):
    with pytest.raises(kind, match=message):
        list(forked(Calls(sample), **options))


def test_large_batches_arrive_whole_and_writable():
    whole = tl.rand(7, 300, 200)
    batches = list(forked(Calls(lambda i: whole[i].T), batch_size=None))
    assert_same(tl.stack(batches), whole.transpose(1, 2))
    assert batches[0].zero_().sum() == 0


def test_only_the_row_crosses_and_is_not_pickled():
    pickled, row = channel.pack(tl.zeros(50, 20_000)[3])
    assert len(pickled) < 1000
    assert len(row) == 80_000


def test_only_plain_tensors_are_read_without_workers():
    class Noisy(data.TensorDataset):
        def __getitem__(self, index):
            return os.getpid()

    rows = tl.arange(4)
    batches = iter(forked(data.Subset(data.TensorDataset(rows), [1, 2])))
    assert not isinstance(batches, data.dataloader._MultiProcessingDataLoaderIter)
    assert os.getpid() not in list(forked(data.Subset(Noisy(rows), [1, 2])))


def test_a_subclass_may_swap_its_sampler():
    loader = data.DataLoader([5, 6])
    loader._DataLoader__initialized = False
    loader.batch_sampler = [[1, 0]]
    assert [batch.tolist() for batch in loader] == [[6, 5]]


PROGRAM = """
import signal, sys, time
import torch
from torch.utils.data._utils.collate import default_collate

def collate(batch):
    return default_collate(batch), torch.Tensor.__module__

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    loader = torch.utils.data.DataLoader(
        range(99), num_workers=2, collate_fn=collate, multiprocessing_context=sys.argv[1]
    )
    batches = iter(loader)
    next(batches)
    print(next(batches)[1], flush=True)
    time.sleep(60)
"""


@pytest.mark.parametrize(
    ("method", "ending"),
    [("fork", "SIGKILL"), ("fork", "SIGINT"), ("spawn", "SIGINT"), ("forkserver", "SIGKILL")],
)
def test_workers_under_the_runner_end_with_their_parent(tmp_path, method, ending):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "tinygrad_lite", tmp_path / "program.py", method]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True, **pipes) as parent:
        served = parent.stdout.readline()
        (os.killpg if ending == "SIGINT" else os.kill)(parent.pid, getattr(signal, ending))
        _, errors = parent.communicate(timeout=30)  # the pipes stay open while any worker lives
    assert served.startswith("tinygrad_lite"), errors
    assert errors.count("Traceback") == (ending == "SIGINT")


@pytest.mark.parametrize("dtype", [tl.bfloat16, tl.float16, tl.bool])
def test_a_batch_keeps_its_dtype(dtype):
    (batch,) = forked([tl.ones(70_000, dtype=dtype)])
    assert batch.dtype is dtype
    assert batch.float().sum() == 70_000
