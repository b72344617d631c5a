from concurrent.futures import ThreadPoolExecutor

import pytest

import tinygrad_lite as tl


def recording():
    return (tl.ones(1, requires_grad=True) * 2).requires_grad


@pytest.mark.parametrize("off", [tl.no_grad, tl.inference_mode, lambda: tl.set_grad_enabled(False)])
def test_blocks_and_decorators(off):
    with off():
        assert not recording()
        with tl.enable_grad():
            assert recording()
        assert not recording()
    assert not off()(recording)()
    assert recording()


def test_an_error_restores_the_mode():
    with pytest.raises(ZeroDivisionError):
        tl.no_grad(lambda: 1 / 0)()
    assert recording()


def test_a_suspended_generator_does_not_leak_its_mode():
    @tl.no_grad()
    def steps():
        yield recording()
        yield recording()

    assert [(inside, recording()) for inside in steps()] == [(False, True)] * 2


def test_each_thread_has_its_own_mode():
    with tl.no_grad(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(recording).result()
