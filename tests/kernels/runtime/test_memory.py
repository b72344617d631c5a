import gc
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.kernels.layouts import LAYOUTS, whole_numbers
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory

SHAPE, DTYPE = (123, 457), np.dtype(np.float32)

HOLDERS = {
    "itself": lambda array: array,
    "slice of a view": lambda array: array.T[1:].T[2:, ::2],
    "other dtype": lambda array: array.view(np.int32),
    "subclass": lambda array: array.view(np.recarray)[1:],
    "broadcast": lambda array: np.broadcast_to(array[0], (3, SHAPE[1])),
    "strides": lambda array: np.lib.stride_tricks.as_strided(array),
    "memoryview": memoryview,
    "dlpack": np.from_dlpack,
    "tensor": lambda array: tl.from_numpy(array)[1:].numpy(),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_buffer_is_lent_again_only_when_nothing_sees_it(holder):
    array = copies.zeros(SHAPE, DTYPE)
    address, held = array.ctypes.data, HOLDERS[holder](array)
    del array
    other = memory.empty(SHAPE, DTYPE)
    other.fill(1)
    assert not np.asarray(held).any()
    del held
    assert memory.empty(SHAPE, DTYPE).ctypes.data == address


def test_threads_never_share_a_buffer():
    def keeps_its_values(mark):
        for _ in range(300):
            array = memory.empty(SHAPE, DTYPE)
            array.fill(mark)
            copies.zeros(SHAPE, DTYPE)
            if not (array == mark).all():
                return False
        return True

    with ThreadPoolExecutor(4) as executor:
        assert all(executor.map(keeps_its_values, range(1, 5)))


def test_idle_buffers_are_capped(monkeypatch):
    monkeypatch.setattr(memory, "MOST_KEPT", 1 << 20)
    tracemalloc.start()
    try:
        arrays = [memory.empty((321, 457), DTYPE) for _ in range(50)]
        arrays.clear()
        assert tracemalloc.get_traced_memory()[0] <= 1 << 20
    finally:
        tracemalloc.stop()


def test_freeing_runs_no_python_which_could_swallow_ctrl_c():
    arrays, events = [memory.empty(SHAPE, DTYPE) for _ in range(20)], []
    sys.setprofile(lambda frame, event, argument: events.append(event))
    del arrays
    sys.setprofile(None)
    assert "call" not in events


@pytest.mark.parametrize("layout", ["contiguous", "transposed", "rotated"])
def test_copy_like_takes_the_dtype_and_order(layout):
    array = whole_numbers((3, 4, 5))
    like = LAYOUTS[layout](array.astype(np.float64))
    copied = copies.copy_like(array, like)
    np.testing.assert_array_equal(copied, like, strict=True)
    assert copied.strides == like.strides


def test_memory_stays_flat_over_long_training_without_the_collector():
    model = tl.nn.Sequential(tl.nn.Linear(4, 8), tl.nn.ReLU(), tl.nn.Linear(8, 3))
    criterion, optimizer = tl.nn.CrossEntropyLoss(), tl.optim.Adam(model.parameters())
    x, labels = tl.randn(16, 4), tl.randint(0, 3, (16,))

    def train(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            criterion(model(x), labels).backward()
            optimizer.step()

    train(100)
    gc.collect()
    gc.disable()
    try:
        train(100)
        blocks = sys.getallocatedblocks()
        train(9_500)
        leaked_blocks = sys.getallocatedblocks() - blocks
        # Tracing sees the data of arrays too, but is too slow for the whole run.
        tracemalloc.start()
        train(500)
        leaked_bytes, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert leaked_blocks < 1000
    assert leaked_bytes < 20_000
