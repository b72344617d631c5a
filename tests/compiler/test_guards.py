"""Python values that a call reads are never frozen, and what cannot be replayed is not."""

import collections
import contextlib
import dataclasses
import functools
import itertools
import math
import operator
import random
import re
import sys
import textwrap
import time
import types
import typing
import warnings

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats
from scipy.spatial.transform import Rotation

import tinygrad_lite as tl
from tests.compiler.twins import check_twins
from tinygrad_lite import nn
from tinygrad_lite.compiler import NotReplayableError
from tinygrad_lite.kernels import settings as kernel_settings

pytestmark = pytest.mark.filterwarnings("error")

SETUP = """
scale, table, items, members = 1.0, {"a": 1.0, "b": {"c": 1.0}}, [1.0, 2.0], {1}
array, weight, space = np.ones(3, "f"), tl.ones(3), types.SimpleNamespace(a=1.0)
layer, config = nn.Sequential(nn.Linear(3, 3), nn.LeakyReLU()), types.ModuleType("config")
config.a, key = 1.0, "a"
class Base:
    shared = 1.0
    def __init__(self): self.a, self.inner = 1.0, types.SimpleNamespace(a=1.0)
    def method(self, x): return x * self.a
    def __call__(self, x): return x * self.inner.a
    @property
    def double(self): return 2 * self.a
class Child(Base):
    def method(self, x): return super().method(x) + 1
@dataclasses.dataclass(slots=True)
class Slotted:
    a: float = 1.0
class Doubled(nn.Linear):
    def forward(self, x): return 2 * super().forward(x)
class Proxied(Base):
    def get(self):
        parent = super()
        return parent.shared
proxied, pick, space.config, space.log = Proxied(), operator.attrgetter("a"), config, None
@dataclasses.dataclass(frozen=True)
class Frozen:
    a: float
class Dotted(dict):
    __getattr__ = dict.__getitem__
Pair, dotted = collections.namedtuple("Pair", "a b"), Dotted(a=1.0)
thing, slotted = Child(), Slotted()
def helper(x, defaults=table): return x * defaults["a"]
helper.a = 1.0
def make():
    value = 1.0
    def read(): return value
    def write(new):
        nonlocal value
        value = new
    return read, write
read, write = make()
@contextlib.contextmanager
def scaled(): yield scale
class Custom(tl.autograd.Function):
    @staticmethod
    def forward(ctx, x): return x * 2
    @staticmethod
    def backward(ctx, grad): return grad.mul_(scale)
def slope(function, x):
    x = x.clone().requires_grad_()
    return tl.autograd.grad(function(x).sum(), x)[0]
bound, partial = thing.method, functools.partial(helper, defaults=table["b"] | {"a": 1.0})
cached = functools.cache(lambda: types.SimpleNamespace(a=1.0))
own_loss = nn.functional.pointwise_loss(lambda a, b: (a - b) ** 2 * scale)
"""
# What a function returns for `x`, and a change that makes that differ.
READS = [
    ("x * scale", "scale += 1"),
    ("x.long() * scale", "scale = 1 if type(scale) is float else 1.0"),
    ("x * math.exp(scale) if scale > 1.5 else -x", "scale += 1"),
    ("x * table['a']", "table['a'] += 1"),
    ("x * table[key]", "table['a'] += 1"),
    ("x * table['b']['c']", "table['b'] = {'c': table['b']['c'] + 1}"),
    ("x * table.get('z', 0)", "table['z'] = len(table)"),
    ("x * sum(items)", "items.append(1)"),
    ("x * items[0]", "items.reverse()"),
    ("x * len(members)", "members.add(len(members) + 1)"),
    ("x * tl.from_numpy(array)", "array += 1"),
    ("x * float(array.sum())", "array[0] += 1"),
    ("x * weight", "weight += 1"),
    ("x * weight", "weight = weight + 1"),
    ("x * weight", "weight.data = weight + 1"),
    ("x * getattr(weight, 'z', 0)", "weight.z = len(vars(weight)) + 1"),
    ("x * space.a", "space.a += 1"),
    ("x * getattr(space, key)", "space.a += 1"),
    ("x * getattr(space, 'z', 0)", "space.z = len(vars(space))"),
    ("x * vars(space)['a']", "space.a += 1"),
    ("x * space.__dict__['a']", "space.a += 1"),
    ("x * [each.a for each in (space, thing)][1]", "thing.a += 1"),
    ("x * config.a", "config.a += 1"),
    ("x * getattr(config, key)", "config.a += 1"),
    ("x * vars(config)[key]", "config.a += 1"),
    ("x * getattr(space.config, 'a', 0)", "config.a += 1"),
    ("x * getattr([config][0], key)", "config.a += 1"),
    ("x * getattr([config][0], 'z', 0)", "config.z = len(vars(config))"),
    ("x * getattr([thing][0], 'z', 0)", "Base.z = len(vars(Base))"),
    ("x * getattr(Child(), 'sha' + 'red' * len(key))", "Base.shared += 1"),
    ("x * Frozen(scale).a", "scale += 1"),
    ("Pair(x, scale).a * Pair(x, scale).b", "scale += 1"),
    ("x * dotted.a", "dotted['a'] += 1"),
    ("typing.cast(typing.Optional[tl.Tensor], x) * scale", "scale += 1"),
    ("x * pick(thing)", "thing.a += 1"),
    ("x * float('{0.a}'.format(thing))", "thing.a += 1"),
    ("x * proxied.get()", "Base.shared += 1"),
    ("x * type(thing).shared", "Base.shared += 1"),
    ("x * [helper][0].a", "helper.a += 1"),
    ("x * float(np.linalg.norm(np.linspace(0, scale, 3)))", "scale += 1"),
    ("x * isinstance(thing, Child)", "thing.__class__ = Base"),
    ("thing.method(x)", "thing.__class__ = Base"),
    ("thing(x)", "Base.__call__ = lambda self, x: -x"),
    ("thing(x)", "Child.__call__ = lambda self, x: -x"),
    ("layer(x).detach()", "layer[0].__class__ = Doubled"),
    ("x * thing.shared", "Base.shared += 1"),
    ("x * thing.shared", "thing.shared = thing.shared + 1"),
    ("x * thing.double", "thing.a += 1"),
    ("thing.method(x)", "thing.a += 1"),
    ("thing.method(x)", "Base.method = lambda self, x: -x"),
    ("thing(x)", "thing.inner.a += 1"),
    ("bound(x)", "thing.a += 1"),
    ("x * slotted.a", "slotted.a += 1"),
    ("helper(x)", "table['a'] += 1"),
    ("helper(x)", "helper = lambda x: -x"),
    ("helper(x)", "helper.__code__ = (lambda x, defaults: -x).__code__"),
    ("partial(x)", "partial.keywords['defaults']['a'] += 1"),
    ("x * read()", "write(read() + 1)"),
    ("x * scaled().__enter__()", "scale += 1"),
    ("layer(x).detach()", "layer[1].negative_slope += 1"),
    ("layer(x).detach()", "layer.append(nn.Tanh())"),
    ("layer(x).detach()", "layer[0].weight = nn.Parameter(tl.randn(3, 3))"),
    ("layer(x).detach()", "layer[1].forward = tl.sin"),
    ("layer(x).detach()", "layer.register_forward_hook(lambda *a: a[2] * scale); scale += 1"),
    ("x * len(list(layer.parameters()))", "layer.append(nn.Linear(1, 1))"),
    ("slope(Custom.apply, x)", "scale += 1"),
    ("slope(lambda a: own_loss(a, x * 0), x)", "scale += 1"),
    ("slope(lambda a: [b := a * 1, b.register_hook(lambda g: g * scale)][0], x)", "scale += 1"),
]


def scope_with(source):
    modules = (
        collections,
        contextlib,
        dataclasses,
        functools,
        itertools,
        math,
        operator,
        random,
        time,
        types,
    )
    scope = {module.__name__: module for module in modules} | {"np": np, "tl": tl, "nn": nn}
    scope |= {"typing": typing, "stats": stats, "Rotation": Rotation}
    exec(SETUP + source, scope)
    return scope


@pytest.mark.parametrize(("result", "change"), READS)
def test_a_changed_value_is_seen(result, change):
    def program(compile):
        scope = scope_with(f"def function(x): return {result}")
        function = compile(scope["function"])
        for _ in range(3):
            yield [function(tl.randn(3)) for _ in range(3)]
            exec(change, scope)

    (compiled,) = check_twins(program)
    assert 0 < len(compiled._replays) <= 3


@pytest.mark.parametrize("change", ["table['b'] = {}", "thing.inner = None", "items.append(0)"])
def test_a_value_that_is_not_read_costs_no_capture(change):
    source = "def function(x):\n if scale:\n  return thing.method(x) * table['a']\n print(items)"
    scope = scope_with(source)
    function = tl.compile(scope["function"])
    for _ in range(3):
        function(tl.ones(3))
        exec(change, scope)
    assert len(function._replays) == 1


def test_arguments_of_every_kind():
    def program(compile):
        outside = tl.randn(2, 3)
        function = compile(lambda x, y=1, *, more=(): x * y + sum(more) + outside * (x is y))
        x, y = tl.randn(2, 3), tl.randn(2, 3)
        calls = [
            *[(x,), (x, 2), (x, 2.5), (x, x), (x, y), (y, x), (outside, y), (x, x.detach())],
            *[(x.double(), 2), (x.t().contiguous().t(), 2), (x[:1], True), (x.long(), 2)],
        ]
        for arguments in calls * 2:
            yield [function(*arguments) for _ in range(2)]
        for more in ([x], [x, y], (y, 3), [y]):
            yield [function(x, more=more) for _ in range(2)]
        with tl.no_grad():
            yield function(x.requires_grad_())

    (compiled,) = check_twins(program)
    assert len(compiled._replays) == 8


def test_results_of_every_kind():
    def program(compile):
        @compile
        def function(x):
            x += 1
            best = x.max(0)
            return {"same": x, "twice": [best.values] * 2, "best": best}, x.shape, tl.zeros(2), "a"

        for _ in range(4):
            x = tl.randn(3, 2)
            found = function(x)
            assert found[0]["same"] is x
            assert found[0]["twice"][0] is found[0]["best"].values
            yield found[0], found[1], found[2].add_(1)

    check_twins(program)


# A statement, and what the warning says about it.
UNREPLAYABLE = [
    ("x = x * x.sum().item()", "reads a tensor's values"),
    ("x = x * float(x[0])", "reads a tensor's values"),
    ("x = x + tl.tensor([x[0], 1, 2])", "reads a tensor's values"),
    ("x = x * x[x.argmax()]", "reads a tensor's values"),
    ("x = x * len(f'{x}')", "reads a tensor's values"),
    ("x = x if x.sum() > 0 else -x", "branches on"),
    ("x = x[x > 0].sum() + x", "shape that depends on values"),
    ("x = x * len((x > 0).nonzero())", "shape that depends on values"),
    ("x = x * len(nn.functional.one_hot(x.argmax()))", "shape that depends on values"),
    ("items.append(1); x = x * len(items)", "changes items"),
    ("thing.a += 1; x = x * thing.a", "changes a"),
    ("object.__setattr__(thing, 'a', thing.a + 1)", "changes"),
    ("table['a'] += 1; x = x * table['a']", "changes table"),
    ("global scale; scale += 1; x = x * scale", "changes scale"),
    ("thing.last, x = x, x + getattr(thing, 'last', 0)", "changes"),
    ("array[0] += 1; x = x * tl.tensor(array)", "changes array"),
    ("tl.from_numpy(array).add_(x)", "changes array"),
    ("weight.data = weight + x; x = x * weight", "changes a tensor's data"),
    ("tl.from_numpy(array).add_(x * 0)", "shares with NumPy"),
    ("x = x * cached().a", "outside the call"),
    ("x = x * next(counter)", "cannot be watched"),
    ("x = x * generator.random()", "cannot be watched|outside the call"),
    ("x = x * random.random()", "cannot be watched|outside the call"),
    ("x = x * np.random.rand()", "cannot be watched|outside the call"),
    ("x = x * float(stats.beta.rvs(2, 2))", "cannot be watched|outside the call"),
    ("x = x * float(Rotation.random().as_quat()[0])", "cannot be watched|outside the call"),
    ("x = x * getattr(np, 'ra' + 'ndom' * len(key)).rand()", "computed name"),
    ("x = x * helper.__globals__['scale']", "outside the call"),
    ("x = x * float(x._array[0])", "outside the call"),
    ("x = x * float(np.loadtxt(['2']))", "cannot be watched|outside the call"),
    ("x = x * (time.time() > 0)", "outside the call"),
    ("print(end='')", "outside the call"),
    ("tl.manual_seed(1); x = x + tl.rand(3)", "seeds a generator"),
    ("tl.set_grad_enabled(not tl.is_grad_enabled())", "changes the grad mode"),
]


def scope_for(function):
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002
    return scope_with(
        f"counter, generator = itertools.count(), np.random.default_rng(0)\n{function}"
    )


def unreplayable(statement):
    scope = scope_for(f"def function(x):\n    {statement}\n    return x + 1")
    return scope["function"], SETUP.count("\n") + 3


@pytest.mark.parametrize(("statement", "reason"), UNREPLAYABLE)
def test_what_cannot_be_replayed_runs_eagerly_with_one_warning(statement, reason):
    def program(compile):
        function = compile(unreplayable(statement)[0])
        yield [function(tl.randn(3)) for _ in range(24)]

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        check_twins(program, fullgraph=False)
    (message,) = [str(each.message) for each in caught]
    assert re.search(reason, message)
    assert f"line {unreplayable(statement)[1]}" in message or "grad mode" in message


@pytest.mark.parametrize(("statement", "reason"), UNREPLAYABLE)
def test_fullgraph_raises_instead(statement, reason):
    tracer = sys.gettrace()
    with tl.enable_grad(), pytest.raises(NotReplayableError, match=reason):
        tl.compile(unreplayable(statement)[0], fullgraph=True)(tl.randn(3))
    assert sys.gettrace() is tracer


# Python to put around a block, which stands at the dots.
AROUND = [
    "if scale < 2.5:\n    ...",
    "for _ in range(len(items) - 1):\n    ...",
    "try:\n    ...\nexcept IndexError:\n    x = x + 1",
    "try:\n    ...\nexcept Exception:\n    return None",
    "try:\n    ...\nfinally:\n    total.add_(1)",
    "try:\n    x = x * table['z']\nexcept KeyError:\n    ...",
    "with contextlib.suppress(IndexError):\n    ...",
    "with scaled() as factor:\n    x = x * factor\n    ...",
    "match thing:\n    case Child(a=1.0):\n        ...",
    "def inner(x):\n    ...\n    return x\nx = x if (found := inner(x)) is None else found",
]
TRAINING = """optimizer.zero_grad()
rate.copy_(x.sigmoid().mean() / 10)
nn.functional.cross_entropy(model(x * tl.randn(2, 3)), y).backward()
optimizer.step()"""
SIMPLE = [TRAINING, "total.add_(x.sum())", "x = x + tl.rand(3)", "x = x + x[y].sum()"]


def nested(outer, lines):
    indent = re.search(r"( *)\.\.\.", outer)[1]
    return outer.replace(f"{indent}...", textwrap.indent("\n".join(lines), indent))


@settings(max_examples=3 * settings().max_examples)
@given(data=st.data(), reads=st.lists(st.sampled_from(READS), min_size=1, max_size=3))
def test_random_python_around_a_step(monkeypatch, data, reads):
    """Each call gives eager code's results, errors and state, whichever calls were recorded."""
    monkeypatch.setattr(kernel_settings, "enabled", False)  # each program would build its own
    lines = st.sampled_from([*SIMPLE, *(f"x = x + ({result})" for result, _ in reads)])
    lines |= st.just(TRAINING)
    if data.draw(st.integers(0, 4)) == 4:
        lines |= st.just(
            data.draw(st.sampled_from([x for x in UNREPLAYABLE if x[0].startswith("x = x *")]))[0]
        )
    blocks = st.recursive(
        lines,
        lambda inner: st.builds(
            nested, st.sampled_from(AROUND), st.lists(inner, min_size=1, max_size=3)
        ),
        max_leaves=5,
    )
    body = data.draw(st.lists(blocks, min_size=1, max_size=3))
    source = nested("def function(x, y):\n    ...\n    return x", body)
    events = st.sampled_from(["bad label", "call", *(change for _, change in reads)])
    history = data.draw(st.lists(events, min_size=2, max_size=5))

    def program(compile):
        scope = scope_for(source)
        model = scope["model"] = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3, eps=1.0))
        scope |= {"total": tl.zeros(()), "rate": tl.zeros(())}
        scope["optimizer"] = tl.optim.SGD(model.parameters(), scope["rate"], momentum=0.5)
        function = compile(scope["function"])
        for event in history:
            exec(event if event not in ("bad label", "call") else "", scope)
            for label in (7 if event == "bad label" else 1, 0, 1, 2):
                try:
                    yield function(tl.randn(3), tl.tensor([0, label]))
                except IndexError:
                    yield False
                yield dict(model.state_dict()), scope["total"], tl.rand(1)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "compile: function runs eagerly")
        check_twins(program, fullgraph=False, tolerance=1e-3)


def test_a_value_that_changes_in_every_call_ends_in_eager_calls_and_a_warning():
    state = {"beta": 0}
    function = tl.compile(lambda x: x * state["beta"])
    with pytest.warns(UserWarning, match=r"keeps changing.*state\['beta'\]") as caught:
        results = [function(tl.ones(())).item() for state["beta"] in range(450)]
    assert (results, len(caught)) == (list(range(450)), 1)


def test_fullgraph_raises_when_a_value_keeps_changing():
    function = tl.compile(lambda x, beta: x * beta, fullgraph=True)
    with pytest.raises(NotReplayableError, match="keeps changing"):
        [function(tl.ones(()), beta) for beta in range(200)]


def test_a_value_that_changes_once_an_epoch_stays_compiled():
    state = {"beta": 0.0}
    function = tl.compile(lambda x: x * state["beta"])
    for state["beta"] in map(float, range(20)):
        assert {function(tl.ones(())).item() for _ in range(300)} == {state["beta"]}


def test_anomaly_mode_sees_through_a_compiled_function():
    function = tl.compile(lambda x: x.sqrt())
    for _ in range(3):
        function(tl.ones(2))
    with tl.autograd.detect_anomaly(), pytest.raises(RuntimeError, match="sqrt"):
        function(-tl.ones(2))
