from types import SimpleNamespace

import pytest

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F
from tinygrad_lite.nn.functional.losses.rowwise import RowReader

X, Y = tl.tensor([[1.0, -2.0]]), tl.tensor([1])
FACTOR = 1.0


def test_a_formula_of_numbers_is_read_only_when_one_changes(monkeypatch):
    reads, read, shift = [], RowReader.read, 0.0
    monkeypatch.setattr(RowReader, "read", lambda *given: reads.append(1) or read(*given))

    def formula(x, y, a=1.0, *, b=0.0):
        return FACTOR * a * tl.abs(x).sum() + b + shift

    loss = F.rowwise_loss(formula)
    assert [loss(X, Y).item() for _ in range(3)] == [3, 3, 3]
    assert len(reads) == 1
    assert [loss(X, Y, 2.0), loss(X, Y, b=2.0), loss(X, Y, a=2.0), loss(X, Y)] == [6, 5, 6, 3]
    shift = 1.0
    assert loss(X, Y) == 4
    monkeypatch.setitem(globals(), "FACTOR", 2.0)
    assert loss(X, Y) == 7
    formula.__defaults__ = (2.0,)
    assert loss(X, Y) == 13
    formula.__kwdefaults__["b"] = 1.0
    assert loss(X, Y) == 14
    monkeypatch.setattr(tl, "abs", tl.neg)
    assert loss(X, Y) == 6


@pytest.mark.parametrize("way", range(5))
def test_what_can_change_unseen_is_read_every_time(monkeypatch, way):
    items, settings = [1.0], SimpleNamespace(mean=1.0)
    monkeypatch.setattr(tl.Tensor, "scaled", lambda x: x * items[0], raising=False)

    def current():
        return items[0]

    formula = [
        lambda x, y: x[y] * items[0],
        lambda x, y: x[y] * settings.mean,
        lambda x, y: x[y] * current(),
        lambda x, y: x[y].scaled(),
        lambda x, y: (lambda: x[y] * FACTOR)(),
    ][way]
    loss = F.rowwise_loss(formula)
    assert loss(X, Y) == loss(X, Y) == -2
    items[0] = settings.mean = 3.0
    monkeypatch.setitem(globals(), "FACTOR", 3.0)
    assert loss(X, Y) == -6
