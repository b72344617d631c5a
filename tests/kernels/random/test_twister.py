import numpy as np
import pytest

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.random import twister
from tinygrad_lite.kernels.random.twister import Twister

FLOAT32, FLOAT64, INT64 = map(np.dtype, ["float32", "float64", "int64"])
# Odd counts make wide words straddle two keys. The others end at or beside a key or a chunk.
COUNTS = [1, 0, 623, 624, 65, 1024, 1025, 5, 512, 4099]


def draws(monkeypatch, enabled, name, dtype, *parameters):
    monkeypatch.setattr(twister, "_BLOCKS_PER_THREAD", 3)
    monkeypatch.setattr(settings, "enabled", enabled)
    stream = Twister()
    stream.restart(7)
    twister.uniform(stream.state, np.empty(1, FLOAT32))
    values = [np.empty(count, dtype) for count in COUNTS]
    for out in values:
        getattr(twister, name)(stream.state, out, *parameters)
    return np.concatenate(values), stream.state[: twister.KEY_WORDS + 2]


@pytest.mark.parametrize(
    "call",
    [
        ("integers", INT64, -3, 11),
        ("large_integers", INT64, 0, 2**64, True),
        ("permutation", INT64),
        ("permutation", FLOAT32),
        ("uniform", FLOAT32),
        ("uniform", FLOAT32, -0.3, 0.7),
        ("uniform", FLOAT32, 1.0, 1.000001),
        ("uniform", FLOAT64, -0.3, 0.7),
        ("coins", FLOAT32, 0.3, 1.1),
        ("coins", FLOAT64, 0.9, 1.1),
    ],
    ids=str,
)
def test_kernels_give_the_bits_that_numpy_gives(monkeypatch, call):
    compiled, plain = (draws(monkeypatch, enabled, *call) for enabled in (True, False))
    for got, want in zip(compiled, plain, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT64], ids=str)
@pytest.mark.parametrize("name", ["normal", "normal_pairs"])
def test_normal_draws_agree_to_rounding_and_ignore_threads(monkeypatch, name, dtype):
    call = (name, dtype, 0.5, 2.0)
    monkeypatch.setattr(settings, "threads", 1)
    compiled, plain = (draws(monkeypatch, enabled, *call)[0] for enabled in (True, False))
    np.testing.assert_allclose(compiled, plain, rtol=0, atol=20 * np.finfo(dtype).eps)
    monkeypatch.setattr(settings, "threads", 2)
    np.testing.assert_array_equal(draws(monkeypatch, True, *call)[0], compiled)


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT64], ids=str)
def test_waiting_times_agree_to_rounding(monkeypatch, dtype):
    call = ("exponential", dtype, 0.3)
    compiled, plain = (draws(monkeypatch, enabled, *call)[0] for enabled in (True, False))
    np.testing.assert_allclose(compiled, plain, rtol=4 * np.finfo(dtype).eps)


def test_the_state_array_begins_as_the_state_of_numpy():
    stream, theirs = Twister(), np.random.RandomState(7)
    stream.restart(7)
    twister.uniform(stream.state, np.empty(5, FLOAT32))
    theirs.bytes(5 * 4)
    _, key, used, *_ = theirs.get_state()
    assert stream.state[: twister.KEY_WORDS + 1].view(np.uint32).tolist() == [*key, used]
