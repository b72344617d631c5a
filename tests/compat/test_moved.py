"""What 0.1.0 pickled still loads and works. That release wrote the file: never regenerate it."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import tinygrad_lite as tl


@pytest.fixture
def saved():
    return pickle.loads(Path(__file__).with_name("version_0_1.pickle").read_bytes())


def test_layers_and_functions_give_the_same_answers(saved):
    for function, arguments, expected in saved["calls"]:
        out = function(*arguments)
        out = out[0] if isinstance(out, tuple) else out
        np.testing.assert_allclose(out.tolist(), expected, rtol=1e-5, atol=1e-6)


def test_a_run_resumes(saved):
    # It took one step of Adam from 1, at rate 0.5 with gradients of 1.
    weight, optimizer, scheduler = saved["run"]
    optimizer.step()
    scheduler.step()
    assert weight.tolist() == pytest.approx([0, 0], abs=1e-5)
    assert scheduler.get_last_lr() == [0.25]


def test_a_generator_continues(saved):
    generator, expected = saved["generator"]
    assert tl.rand(3, generator=generator).tolist() == expected


def test_small_objects(saved):
    size, dtype, device, normal, dataset, largest = saved["others"]
    assert (size, dtype, device) == (tl.Size([2]), tl.float32, tl.device("cpu"))
    assert normal.variance == 4
    assert tl.equal(largest.values, dataset.tensors[0].amax(1))
