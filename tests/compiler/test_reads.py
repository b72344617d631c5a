"""Each version of Python has its own bytecode, and all must give the same reads."""

import pytest

from tinygrad_lite.compiler.reads import Link, Read, reads_by_line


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
    assert reads(f"getattr(a, 'rate'{default})") == [
        Read("attribute", "rate", []),
        Read("local", "a", [Link(True, "rate")]),
        Read("local", "a", []),
    ]


def test_the_default_of_getattr_is_not_taken_for_the_name():
    assert reads("getattr(a, b, 'mean')") == [
        Read("global", "getattr", []),
        Read("local", "a", []),
        Read("local", "b", []),
    ]
