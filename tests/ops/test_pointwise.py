"""Every pointwise operation against PyTorch. A new one needs a row in a table here."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import tinygrad_lite as tl
from tests.strategies import DTYPES, FLOATS, broadcastable, sample
from tests.support import check_expression
from tinygrad_lite.core.op import Op
from tinygrad_lite.kernels import settings as kernel_settings
from tinygrad_lite.kernels.elementwise import loop as compiled
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.elementwise.symbols import Symbol, flatten
from tinygrad_lite.ops import (
    activations,
    arithmetic,
    logic,
    rounding,
    selection,
    transcendental,
    trigonometry,
)

MODULES = [activations, arithmetic, logic, rounding, selection, transcendental, trigonometry]

OF_ONE = [
    "neg", "positive", "abs", "sign", "square", "reciprocal", "floor", "ceil", "trunc", "round",
    "frac", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "rsqrt", "erf", "erfc",
    "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
    "deg2rad", "rad2deg", "relu", "sigmoid", "logit", "isnan", "isinf", "isfinite", "isposinf",
    "isneginf", "nan_to_num", "logical_not", "bitwise_not",
]  # fmt: skip
OF_TWO = [
    "add", "sub", "rsub", "mul", "div", "true_divide", "remainder", "fmod", "pow", "atan2", "hypot",
    "logaddexp", "xlogy", "maximum", "minimum", "clamp_min", "clamp_max", "eq", "ne", "lt", "le",
    "gt", "ge", "equal", "isclose", "allclose", "logical_and", "logical_or", "logical_xor",
    "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_left_shift", "bitwise_right_shift",
]  # fmt: skip
# Each is a name and its arguments after `x`.
WITH_OPTIONS = [
    "add(y, alpha=2)", "sub(y, alpha=-3)", "rsub(y, alpha=2)", "div(y, rounding_mode='floor')",
    "div(y, rounding_mode='trunc')", "round(decimals=1)", "round(decimals=-1)", "logit(0.4)",
    "addcmul(y, z)", "addcmul(y, z, value=-2)", "addcdiv(y, z, value=0.5)", "lerp(y, z)",
    "lerp(y, 0.25)", "clamp(y + z, y * z)", "clamp(-1, 1)", "clamp(max=0.5)",
    "nan_to_num(1, 2, -3)", "isclose(y, 0.5, 0.1, equal_nan=True)", "xlogy(2)", "remainder(2)",
    "fmod(-1.5)", "pow(4)", "pow(5)", "pow(-2)", "pow(1)", "floor_divide(y)",
    "masked_fill(y > 0, 2)",
]  # fmt: skip
ROWS = [f"{name}()" for name in OF_ONE] + [f"{name}(y)" for name in OF_TWO] + WITH_OPTIONS
SPECIAL = [0.0, 0.5, 1, -1, -2.5, np.inf, -np.inf, np.nan]


def name_of(row):
    return row.partition("(")[0]


def as_function(row):
    return "lib." + row.replace("(", "(x, ", 1)


def order_for(row, order):
    return 0 if name_of(row) == "floor_divide" else order  # PyTorch gives it no derivative


def test_every_operation_has_a_row_and_the_forms_that_pytorch_gives_it(torch):
    tested = {getattr(tl, name) for name in [*map(name_of, ROWS), "where"]}
    for name in itertools.chain.from_iterable(module.__all__ for module in MODULES):
        assert getattr(tl, name) in tested
        assert hasattr(torch, name)
        for method in (name, f"{name}_"):
            assert hasattr(tl.Tensor, method) == hasattr(torch.Tensor, method), method


@pytest.mark.parametrize("row", ROWS)
@settings(max_examples=5)
@given(data=st.data(), dtype=st.sampled_from(FLOATS))
@pytest.mark.some_raise
def test_values_and_derivatives(torch, row, data, dtype):
    x, y, z = data.draw(broadcastable(3, dtypes=[dtype], ties=False))
    order = 2 if dtype == "float64" else 1
    check_expression(torch, as_function(row), order_for(row, order), x=x, y=y, z=z)


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.some_raise
def test_empty_tensors(torch, row):
    x = sample((2, 0))
    check_expression(torch, as_function(row), order_for(row, 1), x=x, y=x, z=x)


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.some_raise
def test_kinks_ties_and_infinities(torch, row, monkeypatch):
    monkeypatch.setattr(kernel_settings, "enabled", False)  # a kernel for each row would be slow
    x, y, z = np.meshgrid(SPECIAL, SPECIAL, [0.0, 1.0])
    check_expression(torch, as_function(row), 0, x=x, y=y, z=z)
    x, y, z = np.meshgrid(SPECIAL[:-1], SPECIAL[:-1], [0.0, 1.0])
    check_expression(torch, as_function(row), order_for(row, 1), x=x, y=y, z=z)


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.some_raise
def test_dtypes(torch, row):
    for first, second in [
        *zip(DTYPES, DTYPES, strict=True),
        ("int32", "float64"),
        ("int8", "uint8"),
    ]:
        x, y = sample(6, first, ties=True), sample(6, second, 1, ties=True, positive=True)
        check_expression(torch, as_function(row), 0, x=x, y=y, z=y)


@pytest.mark.parametrize("row", [row for row in ROWS if hasattr(tl.Tensor, f"{name_of(row)}_")])
@pytest.mark.parametrize(("dtype", "order"), [("float64", 0), ("float64", 1), ("int64", 0)])
@pytest.mark.some_raise
def test_in_place(torch, row, dtype, order):
    x, y, z = sample((2, 3), dtype), sample(3, dtype, 1, positive=True), sample(3, dtype, 2)
    if name_of(row) in ("asinh", "acosh", "atanh") or row.startswith("logical"):
        order = 0  # in place, PyTorch refuses to differentiate these, or passes gradients through
    expression = f"(lambda t: (t.{row.replace('(', '_(', 1)} is t, t * 1))(x * 1)"
    check_expression(torch, expression, order_for(row, order), x=x, y=y, z=z)


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_the_loop_can_compile_every_formula_and_rule(module):
    known = {"input", "constant", "where", *compiled._ON_NUMBERS, *compiled._ON_MASKS}
    symbols = [Symbol("input", [place], np.dtype(np.float32)) for place in range(5)]
    for op in vars(module).values():
        for formula in (op.forward, *op.rules) if isinstance(op, Op) else ():
            if isinstance(formula, Formula):
                plain = formula.plain
                arity = plain.nin if isinstance(plain, np.ufunc) else plain.__code__.co_argcount
                steps = flatten([plain(*symbols[:arity])]).instructions
                assert {step[0] for step in steps} <= known


@pytest.mark.parametrize(
    "row",
    ["(x * y).relu()", "x.t().sigmoid()", "x.masked_fill(y[0] > 0, -1e9)", "x.erf() * y[:, :1]"],
)
def test_arrays_large_enough_to_be_fused(torch, kernels, row):
    x, y = sample((96, 96), "float32"), sample((96, 96), "float32", 1)
    check_expression(torch, row, order=1, x=x, y=y)


@pytest.mark.parametrize("row", ["x[::2, ::3] * y[0]", "x[:, :1].expand(6, 2) * y"])
@pytest.mark.parametrize("then", ["exp()", "sum(0)", "softmax(0)", "mm(y.T)", "max(1)"])
def test_operands_with_gaps_and_repeats(torch, row, then):
    x, y = sample((6, 6)), sample((6, 2), seed=1)
    for operand in [f"({row})", row.partition(" * ")[0]]:
        check_expression(torch, f"{operand}.{then}", x=x, y=y)
