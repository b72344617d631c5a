"""Each operation is captured on some values, and replayed on others."""

import pytest

import tinygrad_lite as tl
from benchmarks.suites.ops import FAMILIES
from tests.compiler.twins import check_twins
from tinygrad_lite.compiler import NotReplayableError

SHAPE = (20, 25)
OPERANDS = {
    "x": lambda: tl.randn(SHAPE),
    "y": lambda: tl.randn(SHAPE),
    "p": lambda: tl.rand(SHAPE) * 0.9 + 0.05,
    "q": lambda: tl.rand(SHAPE) + 0.5,
    "near_1": lambda: 1 + tl.randn(SHAPE) / 100,
    "row": lambda: tl.randn(25),
    "flat": lambda: tl.randn(500),
    "column": lambda: tl.randn(20),
    "narrow": lambda: tl.randn(25, 16),
    "stack": lambda: tl.randn(5, 4, 25),
    "image": lambda: tl.randint(256, (*SHAPE, 3), dtype=tl.uint8),
    "mask": lambda: tl.rand(SHAPE) > 0.5,
    "rows": lambda: tl.randint(20, (20,)),
    "index": lambda: tl.randint(25, SHAPE),
    "order": lambda: tl.randn(SHAPE).argsort(),
}
BY_VALUE = ("equal(", "allclose(", "x[mask]", "masked_select", "nonzero", "unique", "bincount")
MORE = [
    "F.ctc_loss(stack.log_softmax(2), rows[:8].view(4, 2) + 1, [5] * 4, [2] * 4)",
    *[
        f"F.{name}(x, y)"
        for name in ("l1_loss", "huber_loss", "cosine_similarity", "poisson_nll_loss")
    ],
    *[f"F.{name}(x, rows)" for name in ("multi_margin_loss", "softmax_focal_loss", "nll_loss")],
    *["F.binary_cross_entropy(p, q - 0.5)", "F.kl_div(x, p, reduction='batchmean')"],
    *["F.cross_entropy(x, rows, row.detach().abs())", "F.cross_entropy(x, p, label_smoothing=0.1)"],
    *["F.cross_entropy(x, rows, reduction='none')", "F.mse_loss(x, y, reduction='none')"],
    *["F.mse_loss(x, y) * F.l1_loss(x, p)", "F.gaussian_nll_loss(x, y, q)"],
    *["F.triplet_margin_loss(x, y, p)", "F.linear_cross_entropy(x, narrow.t(), rows % 16)"],
    *["F.scaled_dot_product_attention(stack, stack, stack, dropout_p=0.5, is_causal=True)"],
    *["F.interpolate(stack, 7, mode='linear')", "F.pad(stack, (1, 2), 'reflect')", "F.glu(narrow)"],
    *["F.normalize(x)", "F.group_norm(stack, 2)", "F.avg_pool1d(stack, 2)", "F.prelu(x, row)"],
    *["x[:, [0, 2]]", "x[rows, rows]", "x * rows[:, None]", "x.double().sum() * y", "x.median()"],
    *["written(x, mask, 0.0)", "written(x, (slice(None), 1), column)", "written(x, rows[:1], row)"],
    *["written(x, 0, x[1])", "(x * 1).t().mul_(column)", "(x * 1).uniform_() + x"],
    *["T.zeros(20, 25).index_add_(0, rows, x)", "T.zeros(25).add_(row)[2:]", "x * T.arange(25)"],
    *["T.distributions.Normal(x, q).log_prob(y)", "T.distributions.Normal(x, q).rsample()"],
    *["T.distributions.Categorical(logits=x).sample()", "T.normal(x.detach(), q.detach())"],
    *["T.linalg.inv(x @ x.t() + 9 * T.eye(20))", "T.nansum(x)", "x.diff()"],
]


def written(x, key, value):
    out = x * 2
    out[key] = value
    return out


def program_for(expression):
    used = compile(expression, "<op>", "eval").co_names
    names = [name for name in OPERANDS if name in used and f"T.{name}" not in expression]
    scope = {"T": tl, "F": tl.nn.functional, "written": written}
    forward = eval(f"lambda {', '.join(names)}: {expression}", scope)

    def both_passes(*operands):
        result = forward(*operands)
        if result.requires_grad:
            result.backward(tl.rand(result.shape, dtype=result.dtype))
        return result.detach().clone()

    def program(compile):
        function = compile(both_passes)
        for _ in range(4):
            operands = [OPERANDS[name]() for name in names]
            operands = [x.requires_grad_(x.is_floating_point()) for x in operands]
            yield function(*operands), [x.grad for x in operands]

    return program


@pytest.mark.parametrize(
    "expression", [*(x for family in FAMILIES.values() for x in family), *MORE]
)
def test_a_replay_agrees_or_is_refused(expression):
    if any(word in expression for word in BY_VALUE):
        with pytest.raises(NotReplayableError):
            check_twins(program_for(expression))
    else:
        assert len(check_twins(program_for(expression), tolerance=1e-4)[0]._replays) == 1
