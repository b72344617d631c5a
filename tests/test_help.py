"""What `help()` shows: every example in a docstring runs, and layers and losses are described."""

import doctest
import importlib
import inspect
import pydoc
import runpy

import pytest

import tinygrad_lite as tl
from tests.support import ROOT, run_python
from tinygrad_lite import nn
from tinygrad_lite.kernels import settings
from tinygrad_lite.nn import functional as F

# The examples of these parts also use their own module's names, and `tensor`.
_WITH_OWN_NAMES = ("tinygrad_lite.explain", "tinygrad_lite.testing")
_MODULES = [
    name
    for name, value in vars(nn).items()
    if isinstance(value, type) and issubclass(value, nn.Module)
]
_LOSSES = [
    name for name, value in vars(F).items() if ".losses." in getattr(value, "__module__", "")
]
_MOST_USED = """
    adaptive_avg_pool2d avg_pool2d batch_norm conv1d conv2d conv_transpose2d cosine_similarity
    dropout elu embedding gelu grid_sample group_norm gumbel_softmax interpolate layer_norm
    leaky_relu log_softmax logsigmoid max_pool1d max_pool2d normalize one_hot pad pairwise_distance
    relu rms_norm scaled_dot_product_attention silu softmax softplus unfold
"""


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
    names = names | {"torch": tl, "nn": nn, "F": F}
    example = doctest.DocTestParser().get_doctest(text, names, "the docstring", None, 0)
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert outcome.attempted > 0
    assert outcome.failed == 0, "".join(report)


def _check_described(text, call):
    description, _, example = text.partition(">>> ")
    first = description.splitlines()[0]
    assert first.endswith(".")
    assert len(first.split()) >= 4
    assert not first.startswith("See ")
    assert description.count("\nShapes: ") == 1
    assert call in example


@pytest.mark.parametrize("name", _MODULES)
def test_every_module_gives_what_it_computes_its_shapes_and_an_example(name):
    _check_described(inspect.cleandoc(getattr(nn, name).__doc__), f"nn.{name}")


@pytest.mark.parametrize("name", [*_LOSSES, *_MOST_USED.split()])
def test_losses_and_common_functions_do_too(name):
    _check_described(inspect.getdoc(getattr(F, name)), f"F.{name}")


def test_a_module_shows_the_mathematics_of_its_function_before_its_methods():
    page = pydoc.render_doc(nn.CrossEntropyLoss, renderer=pydoc.plaintext)
    parts = ["Give it logits", "logsumexp(x) - x[y]", "Shapes:", ">>> ", "Method resolution"]
    assert sorted(parts, key=page.index) == parts
    assert ">>> F.cross_entropy" not in page


def test_a_module_may_state_its_own_shapes():
    assert "in_channels, L)" in nn.Conv1d.__doc__
    assert "H, W" not in nn.Conv1d.__doc__


def test_modules_work_without_docstrings():
    code = "from tinygrad_lite import nn; print(nn.CrossEntropyLoss.__doc__, nn.LazyLinear.__doc__)"
    assert run_python(code, PYTHONOPTIMIZE="2") == "None None"
