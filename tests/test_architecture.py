"""The architecture page describes the tree as it is."""

import re

from tests.support import ROOT

PACKAGE = ROOT / "tinygrad_lite"
PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")


def test_the_core_stays_near_its_stated_size():
    rows = re.findall(r"^\| `(\S+\.py)` \| (\d+) \|", PAGE, re.MULTILINE)
    sizes = {path: (PACKAGE / path).read_bytes().count(b"\n") for path, _ in rows}
    assert 8 <= len(sizes) <= 12
    assert {path: sizes[path] for path, stated in rows if abs(sizes[path] - int(stated)) > 25} == {}
    total = int(re.search(r"about ([\d,]+) lines", PAGE)[1].replace(",", ""))
    assert abs(sum(sizes.values()) - total) <= 100


def test_paths_and_names_exist():
    named = re.findall(r"`([\w/]+(?:\.py|/))(?::(\w+))?`", PAGE)
    assert len(named) > 50
    for path, name in named:
        assert (PACKAGE / path).exists() or path == "tinygrad_lite/", path
        if name:
            source = (PACKAGE / path).read_text(encoding="utf-8")
            assert re.search(rf"^(def|class) {name}\b", source, re.MULTILINE), (path, name)
