"""What `help()`, `inspect`, `typing` and `pickle` find on every public function and class."""

import inspect
import pickle
import pydoc
import re
import runpy
import typing

import pytest

import tinygrad_lite as tl
from tests.support import ROOT, run_python

SUPPORTED = runpy.run_path(str(ROOT / "docs" / "supported.py"))
OWNERS = SUPPORTED["owners"]()
del OWNERS["tinygrad_lite.testing.strategies"]  # Hypothesis rewrites these
PUBLIC = {
    f"{title.removeprefix('tinygrad_lite.')}.{name}": getattr(owner, name)
    for title, owner in OWNERS.items()
    for name in SUPPORTED["public_names"](owner)
}
CLASSES = {path: x for path, x in PUBLIC.items() if inspect.isclass(x)}
FUNCTIONS = {path: x for path, x in PUBLIC.items() if inspect.isfunction(x)}
METHODS = {
    f"{path}.{name}": method
    for path, kind in CLASSES.items()
    for name, method in inspect.getmembers(kind, inspect.isfunction)
    if (name[0] != "_" or name.endswith("__")) and method.__module__.startswith("tinygrad_lite")
}
# These really take anything, or pass it on to the user's own code.
OPEN_ENDED = {
    "nn.Identity",
    "nn.Module.forward",
    "nn.utils.skip_init",
    "utils.checkpoint.checkpoint",
}


def test_the_sweep_is_not_empty():
    assert min(len(FUNCTIONS), len(METHODS)) > 1200
    assert len(CLASSES) > 300


def test_functions_and_classes_are_found_under_their_own_names():
    for path, value in (FUNCTIONS | CLASSES).items():
        assert pickle.loads(pickle.dumps(value)) is value, path
        assert value.__qualname__.rpartition(".")[2] == value.__name__, path
        assert any(getattr(x, value.__name__, None) is value for x in OWNERS.values()), path


@pytest.mark.parametrize(
    "name", ["float", "add_", "amax", "where", "type", "__radd__", "__getitem__"]
)
def test_a_method_has_its_name_and_so_can_be_pickled_when_bound(name):
    assert pickle.loads(pickle.dumps(getattr(tl.ones(2), name))).__name__ == name


def test_annotations_resolve():
    for path, value in (FUNCTIONS | METHODS | CLASSES).items():
        # Matplotlib's names cannot, as it is optional.
        if not (path.startswith("explain.") and re.search(r"plot|\.axes$", path)):
            typing.get_type_hints(value)


def test_signatures_show_nothing_internal():
    classes = {path: x for path, x in CLASSES.items() if not issubclass(x, Exception)}
    shown = {path: str(inspect.signature(x)) for path, x in (FUNCTIONS | classes).items()}
    internal = re.compile(r"\bCall\b|\b_[A-Z]|Unpack|\*args.*\*\*kwargs")
    assert {path for path, text in shown.items() if internal.search(text)} == OPEN_ENDED


def _takes(function, keyword):
    """Tell whether a function gets past binding its arguments, when given a keyword."""
    x = tl.ones(2, 2)
    parameters = inspect.signature(function).parameters.values()
    required = [p for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    arguments = [x for p in required if p.kind is p.POSITIONAL_ONLY]
    keywords = {p.name: x for p in required if p.kind is not p.POSITIONAL_ONLY}
    if any(p.kind is p.VAR_POSITIONAL and p.name == "sizes" for p in parameters) and not required:
        arguments = [2]
    try:
        function(*arguments, **keywords | {keyword: x})
    except Exception as error:  # the values are seldom right, and only the names matter
        return not re.search("keyword argument|multiple values|required positional", str(error))
    return True


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_parameters_shown_are_those_that_can_be_passed():
    spaces = ("tinygrad_lite.", "linalg.", "special.", "nn.functional.", "Tensor.")
    acts_on_settings = re.compile(r"\.(set_|use_|manual_seed|save|load)")
    for path, function in FUNCTIONS.items():
        if not path.startswith(spaces) or acts_on_settings.search(path):
            continue
        parameters = inspect.signature(function).parameters
        for name, parameter in parameters.items():
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                assert _takes(function, name), (path, name)


def test_out_is_shown_wherever_it_is_filled():
    x = tl.rand(2, 2) + tl.eye(2)
    filled = 0
    for path, function in FUNCTIONS.items():
        if path.startswith(("linalg.", "special.", "Tensor.")) or path[14:] in dir(tl.Tensor):
            for arguments in ([x], [x, x]):
                try:
                    function(*(each.clone() for each in arguments), out=tl.empty(0))
                except Exception:
                    continue
                assert "out" in inspect.signature(function).parameters, path
                filled += 1
    assert filled > 250


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (tl.exp, "exp(input: Tensor, *, out: Tensor | None = None) -> Tensor"),
        (
            tl.round,
            "round(input: Tensor, *, decimals: int = 0, out: Tensor | None = None) -> Tensor",
        ),
        (tl.Tensor.round_, "round_(self: Tensor, /, *, decimals: int = 0) -> Tensor"),
        (tl.Tensor.t_, "t_(self: Tensor, /) -> Tensor"),
        (tl.linalg.inv, "inv(A: Tensor, *, out: Tensor | None = None) -> Tensor"),
        (tl.zeros, "requires_grad: bool = False, pin_memory: bool = False) -> Tensor"),
        (tl.nn.LazyLinear, "LazyLinear(out_features: int, bias: bool = True"),
    ],
)
def test_help_shows_the_signature(function, expected):
    text = pydoc.render_doc(function, renderer=pydoc.plaintext).replace("'", "")
    assert re.sub(r"[\s|,]", "", expected) in re.sub(r"[\s|,]", "", text)


def test_a_subclass_with_an_override_changes_no_signature():
    code = """
        import inspect, typing, tinygrad_lite as tl
        functions = tl.exp, tl.add, tl.flatten, tl.zeros_like, tl.zeros, tl.nn.functional.linear
        hints = [typing.get_type_hints(f) for f in functions]
        before = [inspect.signature(f) for f in functions[:3]]
        class Logged(tl.Tensor):
            @classmethod
            def __torch_function__(cls, func, types, args=(), kwargs=None):
                return func.__name__
        print(tl.exp(Logged(1)), [inspect.signature(f) for f in functions[:3]] == before,
              "dtype" in inspect.signature(tl.zeros_like).parameters,
              [typing.get_type_hints(f) for f in functions] == hints)
    """
    assert run_python(code) == "exp True True True"
