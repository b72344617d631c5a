"""A feature whose package is missing says which extra to install."""

import sys

import pytest

import tinygrad_lite as tl
from tinygrad_lite import explain, nn, testing


def _landscape():
    model = nn.Linear(2, 1)
    return explain.loss_landscape(model, lambda: model.weight.sum(), steps=3)


def _graph():
    return explain.draw_graph(tl.ones(2, requires_grad=True).sum())


@pytest.mark.parametrize(
    ("extra", "module", "use"),
    [
        ("explain", "matplotlib.pyplot", lambda: explain.plot_losses().plot()),
        ("explain", "matplotlib.figure", lambda: explain.plot_losses().axes()),
        ("explain", "tqdm", _landscape),
        ("explain", "graphviz", lambda: _graph().to_graphviz()),
        ("testing", "hypothesis", lambda: testing.tensors()),
    ],
)
def test_a_missing_package_names_its_extra(monkeypatch, extra, module, use):
    monkeypatch.delitem(sys.modules, "tinygrad_lite.testing.strategies", raising=False)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match=f"needs the {extra} extra"):
        use()
