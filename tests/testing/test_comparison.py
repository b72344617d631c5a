import inspect
import math

import numpy as np
import pytest

import tinygrad_lite as tl
from tinygrad_lite import testing

CALLS = """
t([1.0, 2.0]), t([1.0, 2.00001])
t([1.0, 2.0001]), t([1.0, 2.0])
t([[1.0, 5.0], [0.5, 0.0]]), t([[1.0, 4.0], [0.25, 0.0]])
t([1.0]).double(), t([1.000001]).double()
t(1.0), t(2.0)
t([1.0]), t([1.5]), rtol=0.4, atol=0
t([1.5]), t([1.0]), rtol=0.4, atol=0
t([1.0]), t([1.0]), rtol=0.1
t([1.0]), t([1.0]), rtol=-1, atol=0
t([1, 2]), t([1, 4])
t([1, 2]), t([1, 3]), rtol=0, atol=1
t([2**62]), t([2**62 + 1])
t([True]), t([False])
t([inf, -inf]), t([inf, -inf])
t([1.0]), t([inf])
t([nan]), t([nan])
t([nan]), t([nan]), equal_nan=True
t([]), t([])
t([1.0]), t(1.0)
t([1.0]), t([1.0]).double()
t([1.0]), t([1.000001]).double(), check_dtype=False
t([1]), t([1.0]), check_dtype=False
lib.eye(2), lib.eye(2).T
lib.eye(2), lib.eye(2).T, check_stride=True
lib.nn.Parameter(t([1.0])), t([1.0])
lib.nn.Parameter(t([1.0])), t([1.0]), allow_subclasses=False
t([1.0]), np.ones(1, "f")
t(1.0), 1.0
np.ones(2), np.ones(2) + 1e-9
np.ones(2, "f"), np.zeros(2, "f")
1.0, 1.0 + 1e-9
1.0, 1.5
1, 1.0
1, 1.0, check_dtype=False
np.float32(1), 1.0
True, np.False_
None, None
None, t(1.0)
"a", "a"
[t(1.0), (2, 3)], (t(1.0), [2, 4])
[1], [1, 2]
{"a": [t(1.0)]}, {"a": [t(3.0)]}
{"a": 1}, {"b": 1}
1, 2, msg="mine"
1, 2, msg=lambda text: f"before {text}"
""".strip().splitlines()


def _outcome(library, assert_close, arguments):
    names = {"lib": library, "t": library.tensor, "np": np, "inf": math.inf, "nan": math.nan}
    try:
        return eval(f"assert_close({arguments})", names | {"assert_close": assert_close})
    except AssertionError as error:
        return str(error)
    except (TypeError, ValueError, RuntimeError) as error:
        return type(error)


@pytest.mark.parametrize("arguments", CALLS)
def test_verdicts_and_messages_are_those_of_pytorch(torch, arguments):
    theirs = _outcome(torch, torch.testing.assert_close, arguments)
    assert _outcome(tl, testing.assert_close, arguments) == theirs


def test_the_signature_is_that_of_pytorch(torch):
    def described(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    assert described(testing.assert_close) == described(torch.testing.assert_close)


def test_integer_differences_do_not_wrap_round():
    with pytest.raises(AssertionError, match="difference: 255"):
        testing.assert_close(np.int8([127]), np.int8([-128]), rtol=0, atol=1)
