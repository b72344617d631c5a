"""The examples in the manual run, and links between pages lead somewhere."""

import inspect
import re
import runpy

import pytest

import tinygrad_lite as tl
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
_PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
_PRINTED = re.compile(r"\s*```text\n(.*?)^```", re.MULTILINE | re.DOTALL)


def _text(path):
    return path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if _PYTHON_BLOCK.search(_text(page))],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tl.manual_seed(0)
    namespace = {"__name__": "__main__"}
    for block in _PYTHON_BLOCK.finditer(text := _text(page)):
        # At its own line numbers, as tracebacks and kernels look up their source.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, str(page), "exec"), namespace)
        printed = capsys.readouterr().out
        if shown := _PRINTED.match(text, block.end()):
            assert printed.split() == shown[1].split()


def _anchors(page):
    headings = re.findall(r"^#+ (.*)", _text(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", _text(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in _anchors(target)


def test_the_list_of_supported_names_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "supported.py"))
    assert _text(script["PAGE"]) == script["render"](), "run python docs/supported.py"


def test_every_public_name_has_a_docstring():
    script = runpy.run_path(str(ROOT / "docs" / "supported.py"))
    undocumented = [
        f"{title}.{name}"
        for title, owner in script["owners"]().items()
        for name in script["public_names"](owner)
        if not inspect.getdoc(getattr(owner, name))
    ]
    assert undocumented == []
