import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import tinygrad_lite as tl
from tests.support import assert_same, run_python
from tinygrad_lite.core.observers import Listener, observing


def some_draws(lib, generator=None):
    return [draw(n, generator=generator) for draw, n in ((lib.randn, 3), (lib.rand, 700))]


@pytest.mark.parametrize("words", [0, 1, 623, 624, 625])
def test_the_state_has_the_bytes_of_pytorchs(torch, words):
    for lib in (tl, torch):
        lib.manual_seed(2**40 + 3)
        lib.rand(words)
    assert_same(tl.get_rng_state(), torch.get_rng_state())


@pytest.mark.parametrize("normals", [0, 1, 2, 624])
def test_states_cross_in_both_directions(torch, normals):
    for source, target in ((tl, torch), (torch, tl)):
        source.manual_seed(11)
        target.manual_seed(12)
        source.randn(normals)
        target.set_rng_state(target.from_numpy(source.get_rng_state().numpy()))
        assert target.initial_seed() == 11
        assert_same(some_draws(tl), some_draws(torch))


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, tl.Generator.clone_state, lambda g: pickle.loads(pickle.dumps(g))]
)
def test_a_copy_continues_by_itself(duplicate):
    generator = tl.Generator().manual_seed(4)
    tl.randn(1, generator=generator)
    twin = duplicate(generator)
    assert twin.initial_seed() == 4
    for first, second in zip(some_draws(tl, generator), some_draws(tl, twin), strict=True):
        assert first.tolist() == second.tolist()


def test_a_bad_state_or_seed_changes_nothing():
    generator = tl.Generator()
    good = generator.get_state()
    beyond_the_key = good.clone()
    beyond_the_key[9] = 200
    with pytest.raises(TypeError, match="uint8"):
        generator.set_state(good.float())
    with pytest.raises(RuntimeError, match="5056 bytes, got 5055"):
        generator.set_state(good[1:])
    for state in (tl.zeros_like(good), beyond_the_key):
        with pytest.raises(RuntimeError, match="Invalid mt19937 state"):
            generator.set_state(state)
    with pytest.raises(ValueError, match="64 bits"):
        generator.manual_seed(2**64)
    assert generator.get_state().tolist() == good.tolist()


def test_a_fresh_seed_can_be_replayed():
    seed = tl.random.seed()
    first = tl.rand(3).tolist()
    assert tl.manual_seed(seed) is tl.default_generator
    assert tl.rand(3).tolist() == first
    assert tl.seed() != seed


@pytest.mark.parametrize("enabled", [True, False])
def test_fork_rng(enabled):
    with tl.random.fork_rng(devices=[], enabled=enabled):
        inside = tl.rand(3).tolist()
    assert (tl.rand(3).tolist() == inside) == enabled


def test_threads_share_out_whole_draws():
    def draws(run):
        generator = tl.Generator()
        return sorted(run(lambda _: tl.randn(5001, generator=generator).tolist(), range(40)))

    with ThreadPoolExecutor(4) as pool:
        assert draws(pool.map) == draws(map)


def test_an_observer_can_replay_a_draw():
    heard = []
    tl.manual_seed(0)
    with observing(Listener(lambda *event: heard.append(event))):
        drawn = tl.randn(20)
    ((op, arguments, out),) = heard
    tl.manual_seed(0)
    assert out is drawn
    assert op.forward(*arguments).tolist() == drawn.tolist()


def test_a_child_forked_during_a_draw_continues_the_stream():
    code = """
        import os, tinygrad_lite as tl
        tl.randn(1)
        expected = tl.randn(3, generator=tl.default_generator.clone_state()).tolist()
        tl.default_generator._twister.lock.acquire()
        if os.fork() == 0:
            os._exit(tl.randn(3).tolist() != expected)
        print(os.wait()[1])
    """
    assert run_python(code, timeout=60) == "0"
