"""What `help()` shows: every example in a docstring runs, and layers and losses are described."""

import doctest
import importlib
import inspect
import runpy

import pytest

import tinygrad_lite as tl
from tests.support import ROOT
from tinygrad_lite import nn
from tinygrad_lite.kernels import settings

# The examples of these parts also use their own module's names, and `tensor`.
_WITH_OWN_NAMES = ("tinygrad_lite.explain", "tinygrad_lite.testing", "tinygrad_lite.nn")


def _docstrings():
    """Yield the name and docstring of all that is public, and of all in files with examples."""
    script = runpy.run_path(str(ROOT / "docs" / "supported.py"))
    for path in sorted((ROOT / "tinygrad_lite").rglob("*.py")):
        if ">>> " in path.read_text(encoding="utf-8"):
            name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
            module = importlib.import_module(name)
            own = vars(module) | {"tensor": tl.tensor} if name.startswith(_WITH_OWN_NAMES) else {}
            for found in doctest.DocTestFinder().find(module, globs={}):
                yield found.name, inspect.cleandoc(found.docstring), own
    # A function that another made may claim a different module, and is then found only here.
    for title, owner in script["owners"]().items():
        for name in script["public_names"](owner):
            yield f"{title}.{name}", inspect.getdoc(getattr(owner, name)) or "", {}


def _examples():
    distinct = {}
    for name, text, names in _docstrings():
        if ">>> " in text:
            label = name.removeprefix("tinygrad_lite.")
            distinct.setdefault(text, pytest.param(text, names, id=label))
    return list(distinct.values())


@pytest.mark.parametrize(
    "with_kernels",  # which compile on first use
    [
        pytest.param(False, id="definitions"),
        pytest.param(True, id="kernels", marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize(("text", "names"), _examples())
def test_examples_run(text, names, with_kernels, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(settings, "enabled", with_kernels)
    tl.manual_seed(1234 + with_kernels)  # an example that shows random values must seed itself
    names = names | {"torch": tl, "nn": nn, "F": nn.functional, "maximum": tl.maximum}
    example = doctest.DocTestParser().get_doctest(text, names, "the docstring", None, 0)
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert outcome.attempted > 0
    assert outcome.failed == 0, "".join(report)
