"""Each version of Python has its own bytecode, and all must give the same reads."""

import tomllib
from pathlib import Path

import pytest

from tinygrad_lite.compiler.guards.reads import TESTED_PYTHONS, Link, Read, reads_by_line


def reads(expression):
    code = eval(f"lambda a, b: {expression}").__code__
    return reads_by_line(code, "")[1]


@pytest.mark.parametrize("key", ["rate", "", 0, 1000, -1, None, True, (0, 1)])
def test_a_constant_key_is_a_link(key):
    assert reads(f"a.config[{key!r}]") == [
        Read("local", "a", [Link(True, "config"), Link(False, key)])
    ]


def test_neighbouring_variables_are_both_read():
    assert reads("a + b.scale") == [
        Read("local", "a", []),
        Read("local", "b", [Link(True, "scale")]),
    ]


@pytest.mark.parametrize("default", ["", ", None", ", 1", ", True", ", 'mean'"])
def test_getattr_of_a_constant_name_reads_that_attribute(default):
    assert reads(f"getattr(a.config, 'rate'{default})") == [
        Read("accessor", "getattr", []),
        Read("local", "a", [Link(True, "config"), Link(True, "rate")]),
    ]


@pytest.mark.parametrize("rest", ["b, 'mean'", "'layer' + b", "f'layer{b}'", "'{}'.join(b)"])
def test_getattr_of_a_computed_name_reads_every_attribute_of_that_object(rest):
    assert reads(f"getattr(a, {rest})")[:2] == [
        Read("accessor", "getattr", []),
        Read("local", "a", [Link(True, "__dict__")]),
    ]


@pytest.mark.parametrize("owner", ["a[b]", "a()", "a.get(b)", "a + b", "a or b", "(a, b)", "-a"])
def test_getattr_of_a_computed_object_may_read_anything(owner):
    assert reads(f"getattr({owner}, 'rate')")[0] == Read("global", "getattr", [])


def test_an_instruction_that_is_not_listed_is_reported():
    listed = reads_by_line(compile("from math import pi\nclass A: pass", "", "exec"), "")
    assert Read("unknown", "LOAD_BUILD_CLASS", []) in listed[2]


def test_every_python_that_the_package_names_is_known():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    named = [x.split()[-1] for x in project["classifiers"] if ":: Python :: 3." in x]
    assert named == [f"{major}.{minor}" for major, minor in TESTED_PYTHONS]
