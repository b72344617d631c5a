"""Profiles count the right events, nest them, and change nothing."""

import gzip
import itertools
import json
import threading
import warnings

import pytest

import tinygrad_lite as tl
from tinygrad_lite import nn, profiler
from tinygrad_lite.core.modes import mode
from tinygrad_lite.profiler import profile, record_function, recorder


def counts(prof):
    return {event.key: event.count for event in prof.key_averages()}


def training():
    tl.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Dropout(), nn.Linear(8, 1))
    optimizer = tl.optim.Adam(model.parameters())

    def step(x):
        optimizer.zero_grad()
        with record_function("forward"):
            loss = model(x).square().mean()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step, tl.randn(5, 4)


def test_a_step_shows_ops_modules_and_the_optimizer_and_gives_the_same_numbers():
    step, x = training()
    expected = [step(x).item() for _ in range(3)]
    step, x = training()
    with profile() as prof:
        assert [step(x).item() for _ in range(3)] == expected
    once = ["forward", "tanh", "TanhBackward0", "Optimizer.step#Adam.step"]
    once += [f"nn.Module: {m}{b}" for m in ("Sequential", "3 (Linear)") for b in ("", " backward")]
    assert {name: counts(prof)[name] for name in once} == dict.fromkeys(once, 3)
    parents = {event.name: event.cpu_parent for event in prof.events()}
    assert parents["TanhBackward0"].name == "nn.Module: 1 (Tanh) backward"
    assert not mode.observers
    assert not nn.Module._any_global_hooks


def test_self_and_total_times_of_nested_and_recursive_ranges(monkeypatch):
    monkeypatch.setattr(recorder, "perf_counter_ns", itertools.count(step=1000).__next__)

    @record_function("inner")
    def inner(depth):
        return depth and inner(depth - 1)

    with profile() as prof, record_function("outer"):
        inner(1)
    rows = [(e.key, e.count, e.cpu_time_total, e.self_cpu_time_total) for e in prof.key_averages()]
    assert rows == [("outer", 1, 5, 2), ("inner", 2, 3, 3)]


def test_a_compiled_call_is_replayed_as_one_event():
    step, x = training()
    expected = [step(x).item() for _ in range(6)]
    step, x = training()
    step = tl.compile(step, fullgraph=True)
    losses = [step(x).item() for _ in range(3)]
    with profile() as prof:
        losses += [step(x).item() for _ in range(3)]
    assert losses == pytest.approx(expected)
    assert counts(prof) == {"Compiled: step": 3}


def test_a_compiled_module_has_the_same_gradients():
    model, x = nn.Linear(3, 2), tl.ones(4, 3)
    compiled = tl.compile(model)
    with warnings.catch_warnings(action="error"), profile() as prof:
        for _ in range(3):
            compiled(x).sum().backward()
    assert model.bias.grad.tolist() == [12, 12]
    assert counts(prof)["Compiled: Linear"] == 3


@pytest.mark.parametrize("skip_first_wait", [0, 1])
def test_schedules_match_pytorch(real_torch, skip_first_wait):
    options = {"wait": 2, "warmup": 1, "active": 2, "repeat": 2, "skip_first": 3}
    ours, theirs = (
        library.profiler.schedule(**options, skip_first_wait=skip_first_wait)
        for library in (tl, real_torch)
    )
    assert [ours(n).name for n in range(20)] == [theirs(n).name for n in range(20)]


def test_a_schedule_writes_a_trace_for_each_cycle(tmp_path):
    prof = profile(
        schedule=profiler.schedule(wait=1, warmup=1, active=2, repeat=2),
        on_trace_ready=profiler.tensorboard_trace_handler(tmp_path / "log", "w", use_gzip=True),
        record_shapes=True,
    )
    inputs = [tl.ones(size) for size in range(10)]
    prof.start()
    for x in inputs:
        x.exp()
        prof.step()
    prof.stop()
    traces = [json.loads(gzip.decompress(x.read_bytes())) for x in sorted(tmp_path.glob("log/*"))]
    shapes = [[e["args"]["Input Dims"] for e in t["traceEvents"] if e["args"]] for t in traces]
    assert shapes == [[[[2]], [[3]]], [[[6]], [[7]]]]


def test_shapes_flops_memory_and_stacks():
    a, b = tl.ones(2, 3), tl.ones(3, 3)
    with profile(record_shapes=True, with_flops=True, profile_memory=True, with_stack=True) as prof:
        a @ b, a @ b, b @ b
    rows = prof.key_averages(group_by_input_shape=True, group_by_stack_n=1)
    assert [(e.count, e.flops, e.cpu_memory_usage) for e in rows] == [(2, 72, 48), (1, 54, 36)]
    assert rows[0].stack[0].startswith(__file__)
    table = rows.table(sort_by="flops", row_limit=1)
    assert "[[2, 3], [3, 3]]" in table
    assert "[[3, 3], [3, 3]]" not in table


def test_names_stay_text(tmp_path):
    name = 'a"\\\n\x1b[0m{}'
    with tl.autograd.profiler.profile() as prof, tl.autograd.profiler.record_function(name):
        pass
    prof.export_chrome_trace(tmp_path / "trace.json")
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"][0]["name"] == name
    assert prof.table().splitlines()[3].startswith(r'a"\\n\x1b[0m{}')


def test_errors_and_other_threads_leave_no_trace():
    layer, x = nn.Linear(2, 2), tl.ones(3)
    with profile() as prof:
        thread = threading.Thread(target=layer, args=[tl.ones(2)])
        thread.start()
        thread.join()
        with pytest.raises(RuntimeError):
            layer(x)
        x.exp()
    assert counts(prof)["nn.Module: Linear"] == 1
    assert prof.events()[-1].cpu_parent is None


def test_bad_arguments_raise():
    with pytest.raises(ValueError, match="must include"):
        profile(activities=[profiler.ProfilerActivity.CUDA])
    with pytest.raises(TypeError, match="experimental_config"):
        profile(experimental_config=1)
    with pytest.raises(ValueError, match="sort_by"):
        profile().key_averages().table(sort_by="speed")
    with profile(), pytest.raises(RuntimeError, match="already"):
        profile().start()


def test_accumulated_recordings_follow_one_another_in_time(monkeypatch):
    monkeypatch.setattr(recorder, "perf_counter_ns", itertools.count(step=1000).__next__)
    with profile(schedule=profiler.schedule(wait=0, warmup=0, active=1), acc_events=True) as prof:
        prof.step()
    first, second = prof.events()
    assert first.start + first.cpu_time_total <= second.start
