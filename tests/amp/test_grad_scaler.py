"""`GradScaler` against PyTorch's."""

import math

import pytest

import tinygrad_lite as tl


def test_follows_pytorch_through_overflows_and_a_resume(real_torch):
    def history(lib):
        w = lib.ones(2, requires_grad=True)
        optimizer, scaler = lib.optim.SGD([w], 0.25), lib.amp.GradScaler("cpu", growth_interval=2)
        for step, slope in enumerate([1, 2, math.inf, 3, 1e38, math.nan, 1, 2, 3]):
            optimizer.zero_grad()
            scaler.scale((w * slope).sum()).backward()
            if step % 2:
                scaler.unscale_(optimizer)
            scaler.step(optimizer)
            scaler.update()
            yield w.tolist(), (state := scaler.state_dict())
            scaler = lib.amp.GradScaler("cpu")
            scaler.load_state_dict(state)

    assert list(history(tl)) == list(history(real_torch))


@pytest.mark.parametrize("make", [tl.GradScaler, tl.cuda.amp.GradScaler])
def test_is_disabled_for_cuda(make):
    with pytest.warns(UserWarning, match="CUDA is not available"):
        scaler = make()
    w = tl.ones((), requires_grad=True)
    scaler.scale(w * 2).backward()
    scaler.step(tl.optim.SGD([w], 1))
    scaler.update()
    assert (w.item(), scaler.get_scale(), scaler.state_dict()) == (-1, 1, {})


def test_refuses_calls_out_of_order():
    w = tl.ones((), requires_grad=True)
    scaler, optimizer = tl.cpu.amp.GradScaler(), tl.optim.SGD([w], 1)
    with pytest.raises(RuntimeError, match="needs a step"):
        scaler.update()
    scaler.scale(w * 2).backward()
    scaler.step(optimizer)
    for call in (scaler.step, scaler.unscale_):
        with pytest.raises(RuntimeError, match="update"):
            call(optimizer)
    assert (w.item(), w.grad.item()) == (-1, 2)
