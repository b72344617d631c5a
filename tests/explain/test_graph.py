import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.explain.scene import AWKWARD, new_axes, state_of, stateful_model
from tinygrad_lite import nn
from tinygrad_lite.explain import draw_graph

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


def leaf(*values):
    return tl.tensor(values, requires_grad=True)


def by_operation(graph):
    return {node.operation: node for node in graph.nodes}


def test_values_and_gradients_without_side_effects():
    w = leaf(1.0, -2.0)
    product = w * tl.tensor([3.0, 4.0])
    product.retain_grad()
    loss = product.square().sum() / 2
    graph = draw_graph(loss, {"w": w, "product": product})
    assert (graph["w"].value.tolist(), graph["w"].grad.tolist()) == ([1, -2], [9, -32])
    assert graph["product"].value.tolist() == graph["product"].grad.tolist() == [3, -8]
    assert [graph[at].kind for at in graph["product"].inputs] == ["leaf", "constant"]
    assert (graph[-1].value, graph[-1].grad) == (36.5, 1)
    assert w.grad is product.grad is None
    loss.backward()
    assert (w.grad.tolist(), product.grad.tolist()) == ([9, -32], [3, -8])


def test_every_value_of_a_classifier_is_found():
    model, x = nn.Sequential(nn.Linear(2, 2), nn.ReLU(inplace=True), nn.Linear(2, 3)), tl.ones(4, 2)

    def loss():
        penalty = model[0].weight.view(-1).square().mean()
        return nn.functional.cross_entropy(model(x), tl.tensor([0, 1, 2, 0])) + 0.1 * penalty

    recorded = loss()
    afterwards, watched = draw_graph(recorded, model), draw_graph(loss, model)
    for ours, true in zip(afterwards.nodes, watched.nodes, strict=True):
        np.testing.assert_allclose(ours.value, true.value, rtol=1e-6)
    assert by_operation(afterwards)["cross_entropy"].recomputed
    assert not any(node.recomputed for node in watched.nodes)
    recorded.backward()
    np.testing.assert_allclose(afterwards["2.weight"].grad, model[2].weight.grad, atol=1e-7)


def test_a_value_that_is_lost_is_said_to_be():
    w = leaf(1.0)
    graph = draw_graph(-(w + tl.tensor([3.0])))
    assert by_operation(graph)["add"].value is None
    assert "not kept" in repr(graph)
    assert by_operation(draw_graph(lambda: -(w + tl.tensor([3.0]))))["add"].value == 4


def test_a_function_leaves_the_model_as_it_was():
    model, x = stateful_model(), tl.ones(2, 3)
    before = state_of(model)
    assert "sum of the result" in repr(draw_graph(lambda: model(x)))
    assert state_of(model) == before


def test_a_freed_or_spoilt_graph_falls_back_on_grad():
    w = leaf(3.0)
    loss = (w * w).sum()
    loss.backward()
    graph = draw_graph(loss)
    assert (graph[0].grad, graph[-1].grad) == (6, None)
    assert "from .grad" in repr(graph)
    grown = w.exp()
    loss = grown.sum()
    grown.detach().zero_()
    assert by_operation(draw_graph(loss))["exp"].value == pytest.approx(np.exp(3))


def test_a_custom_function_with_two_outputs():
    class Both(tl.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return 2 * x, 3 * x

        @staticmethod
        def backward(ctx, first, second):
            return 2 * first + 3 * second

    w = leaf(1.0)
    nodes = by_operation(draw_graph(lambda: tl.add(*Both.apply(w))))
    assert (nodes["Both"].value, nodes["Both[1]"].value, nodes[""].grad) == (2, 3, 5)
    assert nodes["Both"].inputs == nodes["Both[1]"].inputs == (0,)


def deep():
    total = w = leaf(1.0)
    for _ in range(5000):
        total = total + w
    return total


def test_a_deep_graph_is_cut_at_the_limit_with_exact_gradients():
    graph = draw_graph(deep())
    assert (len(graph), graph.omitted, graph[0].grad) == (200, 4801, 5001)
    assert [node.cut for node in graph.nodes].count(True) == 1
    assert draw_graph(deep(), limit=None)[2500].value == 2501


@needs_dot
def test_long_edges_become_references():
    svg = draw_graph(deep()).to_graphviz().pipe("svg", encoding="utf-8")
    assert "4,801 more nodes" in svg
    assert svg.count("#0 leaf") > 180


@needs_dot
def test_names_stay_text_in_every_drawing(tmp_path):
    w = leaf(1.0)
    graph, ax = draw_graph(w * 2, {AWKWARD + "\0": w}), new_axes()
    graph.save(tmp_path / "graph.svg")
    assert AWKWARD + "\\x00" in ElementTree.parse(tmp_path / "graph.svg").getroot().itertext()
    assert graph._repr_html_().count("<") == 1
    assert graph.plot(ax) is ax
    assert np.ptp(ax.images[0].get_array()) > 0


def test_bad_arguments(tmp_path):
    w = leaf(1.0)
    with pytest.raises(RuntimeError, match="does not require grad"):
        draw_graph(tl.ones(1))
    with pytest.raises(TypeError, match="'loss' must be a Tensor"):
        draw_graph(1.0)
    with pytest.raises(TypeError, match="Module or a dict"):
        draw_graph(w, [w])
    with pytest.raises(ValueError, match="positive integer"):
        draw_graph(w, limit=0)
    with pytest.raises(ValueError, match="must end in"):
        draw_graph(w).save(tmp_path / "graph.txt")
    assert not list(tmp_path.iterdir())
