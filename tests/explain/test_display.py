from tests.support import run_python
from tinygrad_lite.explain.display import number, printable


def test_optional_packages_load_only_when_something_is_drawn():
    printed = run_python(
        """
        import sys
        import tinygrad_lite as tl
        assert "tinygrad_lite.explain" not in sys.modules
        from tinygrad_lite import explain
        w = tl.ones(2, requires_grad=True)
        trace = explain.forward_trace(tl.relu, w)
        repr([trace, explain.draw_graph(w.sum()), explain.cost_surface(w.sum, (w, 0), (w, 1))])
        print(sys.modules.keys() & {"matplotlib", "graphviz", "tqdm"})
        trace._repr_html_()
        assert "matplotlib.pyplot" not in sys.modules
        ax = trace.plot()
        assert ax is sys.modules["matplotlib.pyplot"].gca()
        """,
        MPLBACKEND="agg",
    )
    assert printed == "set()"


def test_numbers_and_names_are_brief_and_honest():
    assert [*map(number, (-0.0, 12345, 1.0001, 0.25))] == ["0", "12345", "1.00", "0.25"]
    assert number([1e7, 0.5, -2.5e-5, 99.96, float("nan")]) == "[1e7, 0.5, -2.5e-5, 100, nan]"
    assert number([3e-20, -1e-22]) == "[3e-20, -1e-22]"
    assert printable("a\n\x1b") == "a\\n\\x1b"
    assert printable("encoder.layer", 6) == "…layer"
