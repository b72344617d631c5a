"""A recording is kept only if Python was seen to trace it, and all that it did was understood."""

import io
import pdb
import sys

import pytest

import tinygrad_lite as tl
from tinygrad_lite.compiler import NotReplayableError
from tinygrad_lite.compiler.guards import watcher

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", ["wave", "operator", "numpy", "numpy_tools", "tinygrad_lite"])
def test_a_users_file_is_watched_whatever_its_name(tmp_path, name):
    path = tmp_path / f"{name}.py"
    path.write_text("speed = [1.0]\ndef move(x): return x * speed[0]")
    scope = {"__name__": name, "__file__": str(path)}
    exec(compile(path.read_text(), path, "exec"), scope)
    function = tl.compile(scope["move"], fullgraph=True)
    assert [function(tl.ones(())) for scope["speed"][0] in (1, 1, 1, 3)] == [1, 1, 1, 3]


def test_a_call_at_a_debuggers_prompt_is_not_kept():
    scope = {"scale": 2, "x": tl.ones(())}
    function = scope["function"] = tl.compile(eval("lambda x: x * scale", scope))
    typed, outer = io.StringIO("p function(x)\ncontinue\n"), sys.gettrace()
    debugger = pdb.Pdb(stdin=typed, stdout=io.StringIO(), nosigint=True, readrc=False)
    with pytest.warns(UserWarning, match="does not trace"):
        debugger.run("pass", scope)
    sys.settrace(outer)
    scope["scale"] = 10
    assert function(tl.ones(())) == 10


def test_an_outer_tracer_sees_a_return_for_each_call():
    events, function, x, outer = [], tl.compile(tl.neg), tl.ones(1), sys.gettrace()

    def tracer(frame, event, argument):
        events.append(event)
        return tracer

    sys.settrace(tracer)
    function(x)
    sys.settrace(outer)
    assert events.count("call") == events.count("return") > 0


def test_an_untested_python_runs_eagerly(monkeypatch):
    monkeypatch.setattr(watcher, "TESTED_PYTHONS", ())
    with pytest.warns(UserWarning, match="has not been tested"):
        assert tl.compile(tl.neg)(tl.ones(())) == -1


@pytest.mark.parametrize("caught", [RuntimeError, BaseException])
def test_a_handler_cannot_hide_a_refusal(caught):
    def function(x):
        try:
            return x * x.item()
        except caught:
            return x

    with pytest.raises(NotReplayableError, match="reads a tensor's values"):
        tl.compile(function, fullgraph=True)(tl.ones(()))


def test_a_value_may_not_leave_a_tensor_by_a_way_that_is_not_listed(monkeypatch):
    monkeypatch.setattr(watcher, "_REFUSED_CALLS", {})
    with pytest.raises(NotReplayableError, match="reads a tensor's values"):
        tl.compile(lambda x: x * x.tolist()[0], fullgraph=True)(tl.ones(1))


def test_an_error_while_guarding_is_not_the_calls_error():
    class Lazy:
        @property
        def __dict__(self):
            raise ValueError("not loaded")

    with pytest.warns(UserWarning, match="cannot be guarded"):
        assert tl.compile(lambda x, unused: -x)(tl.ones(()), Lazy()) == -1
