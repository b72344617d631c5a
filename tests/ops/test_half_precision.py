"""Half precision against its rule, "widen, run, round", and against PyTorch."""

import copy
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import tinygrad_lite as tl

halves = pytest.mark.parametrize("name", ["float16", "bfloat16"])

UNARY = """abs neg sign exp expm1 log log1p log2 sqrt rsqrt reciprocal square tanh sigmoid erf sin
cos atan asinh floor round frac relu logit isnan isfinite sum mean var std norm max min argmax
median nansum any clone t tril diag flatten nonzero unique trace"""
ALONG = """softmax log_softmax logsumexp cumsum cumprod sum mean prod var std amax max sort argsort
median flip unbind"""
BINARY = """add sub mul div maximum pow atan2 hypot logaddexp xlogy remainder eq lt matmul dist"""
LAYERS = """gelu silu mish elu softplus leaky_relu hardswish logsigmoid softsign tanhshrink glu
normalize selu"""
LOSSES = """mse_loss l1_loss smooth_l1_loss huber_loss binary_cross_entropy_with_logits
cross_entropy multilabel_soft_margin_loss poisson_nll_loss cosine_similarity
pairwise_distance"""
# x and y are 4 by 4, p is as well and lies in (0, 1), and i holds four indices.
ROWS = [
    *(f"x.{name}()" for name in UNARY.split()),
    *(f"x.{name}(1)" for name in ALONG.split()),
    *(f"x.{name}(p)" for name in BINARY.split()),
    *(f"F.{name}(x)" for name in LAYERS.split()),
    *(f"F.{name}(x, p)" for name in LOSSES.split()),
    *"""x * 0.1; 3 - x; x ** 2; x ** 3; 2 ** x; 1 / p; x * i; x.clamp(-0.5, 0.5); x.topk(2)
    x.round(decimals=1)
    x.addcmul(y, p, value=0.3); x.lerp(y, p); x.add(y, alpha=0.3); lib.where(x > 0, x, 0.1)
    x.masked_fill(y > 0, -1e4); x.log().nan_to_num(); x[i]; x[i, i]; x[y > 0]; x[1:, ::2]
    x.gather(1, i[None]); x.index_select(0, i); x.scatter_add(0, i[None], y[:1])
    x.index_add(0, i, y)
    lib.cat([x, y]); lib.stack([x, y]); x.repeat(2, 1); x.roll(1); x[0].expand(3, 4)
    x.repeat_interleave(2, 0); x.clone().add_(y); x.clone().mul_(0.3); x.clone().relu_()
    x.detach().clone().addcdiv_(y.detach(), p.detach()); x.clone().index_put_((i,), y, True)
    x.norm(dim=1); x.norm(1); lib.var_mean(x); lib.addmm(p, x, y); lib.addmm(p, x, y, beta=0.3)
    lib.baddbmm(p, x[None], y[None], alpha=0.3); x[0] @ y[0]; x @ y[0]; lib.outer(x[0], y[0])
    lib.einsum("ij,kj->ik", x, y); F.linear(x, y, p[0]); F.embedding(i, x); F.pad(x, (1, 1))
    F.layer_norm(x, (4,), y[0], p[0]); F.rms_norm(x, (4,), y[0], 1e-6); F.group_norm(x, 1)
    F.batch_norm(x, None, None, y[0], p[0], True); F.conv1d(x[None], y[..., None], p[0])
    F.conv2d(x[None, None], y[None, None], padding=1); F.max_pool2d(x[None], 2)
    F.avg_pool2d(x[None], 2); F.adaptive_avg_pool2d(x[None], 3); F.prelu(x, p[0])
    F.interpolate(x[None, None], scale_factor=2); F.pad(x[None], (1, 1), "reflect")
    F.interpolate(x[None, None], size=7, mode="bilinear")
    F.scaled_dot_product_attention(x[None], y[None], p[None], is_causal=True)
    F.scaled_dot_product_attention(x[None], y[None], p[None], p)
    F.cross_entropy(x, i); F.cross_entropy(x, i, p[0].detach(), label_smoothing=0.1)
    F.nll_loss(x, i); F.soft_margin_loss(x, p.detach()); x[0].prod(); F.interpolate(x[None], 9)
    F.binary_cross_entropy(p, p.detach().t()); F.kl_div(x, p, reduction="batchmean")
    F.gaussian_nll_loss(x, y, p); F.margin_ranking_loss(x[0], y[0], p[0].detach().sign())
    F.triplet_margin_loss(x, y, p); F.cosine_embedding_loss(x, y, i * 0 + 1)
    F.hinge_embedding_loss(x, y.detach().sign()); F.multi_margin_loss(x, i)
    F.triplet_margin_with_distance_loss(x, y, p); F.mse_loss(x, y, reduction="none")
    F.ctc_loss(x[:, None], i[None, :1] * 0 + 1, [4], [1]); lib.cdist(x, y)
    """.strip().replace("\n    ", "; ").split("; "),
]  # fmt: skip


def run(library, row, seed, name, wide):
    """Return the row's results and the gradients of its operands, computed in `wide`."""
    rng, half = np.random.default_rng(seed), getattr(library, name)
    arrays = {"x": rng.normal(size=(4, 4)), "y": rng.normal(size=(4, 4))}
    arrays["p"] = rng.uniform(0.1, 0.9, (4, 4))
    leaves = {key: library.tensor(x).float().to(half).requires_grad_() for key, x in arrays.items()}
    scope = {key: x.to(getattr(library, wide)) for key, x in leaves.items()}
    scope |= {"lib": library, "F": library.nn.functional, "i": library.tensor([2, 0, 2, 3])}
    found = eval(row, scope)
    found = list(found) if isinstance(found, tuple) else [found]
    if wide != name:
        found = [x.to(half) if x.is_floating_point() else x for x in found]
    if found[0].requires_grad and "unique" not in row:
        found[0].backward(library.linspace(1, 2, found[0].numel()).to(half).view(found[0].shape))
    return found, [x.grad for x in leaves.values() if x.grad is not None]


def assert_alike(got, want, tolerance=0.0):
    assert [str(x.dtype) for x in got] == [str(x.dtype) for x in want]
    for ours, theirs in zip(got, want, strict=True):
        ours, theirs = (x.detach().double().numpy() for x in (ours, theirs))
        size = abs(theirs[np.isfinite(theirs)]).max(initial=0)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * size)


@pytest.mark.parametrize("row", ROWS)
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32), name=st.sampled_from(["float16", "bfloat16"]))
def test_is_float32_rounded_once(row, seed, name):
    (got, grads), (want, wanted) = (run(tl, row, seed, name, wide) for wide in (name, "float32"))
    assert_alike(got, [tl.nan_to_num(x) for x in want] if "nan_to_num" in row else want)
    assert_alike(grads, wanted, 2 * tl.finfo(getattr(tl, name)).eps)


@halves
@pytest.mark.parametrize("row", ROWS)
def test_agrees_with_pytorch(real_torch, row, name):
    try:
        want, _ = run(real_torch, row, 0, name, name)
    except NotImplementedError:  # it lacks some ops in half precision
        want, _ = run(real_torch, row, 0, name, "float32")
    assert_alike(run(tl, row, 0, name, name)[0], want, 2 * tl.finfo(getattr(tl, name)).eps)


def test_promotion_is_pytorchs(real_torch):
    names = ["float16", "bfloat16", "float32", "float64", "int64", "uint8", "int8", "bool"]

    def table(lib):
        for a, b in ((getattr(lib, a), getattr(lib, b)) for a in names for b in names):
            yield lib.promote_types(a, b), lib.can_cast(a, b)
            x, y = lib.ones(2, dtype=a), lib.ones(2, dtype=b)
            yield lib.result_type(x, y[0]), lib.result_type(x, 0.5), lib.cat([x, y]).dtype
            yield (x * y).dtype, (x / y[0]).dtype, (x[0] + y[0]).dtype, x.where(x > 0, y).dtype

    assert list(map(str, table(tl))) == list(map(str, table(real_torch)))


@halves
@pytest.mark.parametrize(
    "row",
    [
        "[getattr(lib.finfo(d), a) for a in 'bits eps max min tiny resolution dtype'.split()]",
        "lib.tensor([0.1, 2, -300.7], dtype=d), lib.tensor(0.1, dtype=d).item()",
        "lib.tensor([[0.1], [3]], dtype=d).tolist(), int(lib.tensor(3.7, dtype=d))",
        "lib.tensor([0.1], dtype=d) == 0.1, f'{lib.tensor(0.1, dtype=d):.5f}'",
        "lib.arange(4, dtype=d), lib.eye(2, dtype=d), lib.full((2,), 0.3, dtype=d)",
        "lib.tensor([lib.tensor(0.3, dtype=d), lib.tensor(2, dtype=d)])",
        "lib.ones(2, dtype=d).type(), lib.HalfTensor([1]), lib.BFloat16Tensor([1])",
        "lib.ones(2).half().bfloat16(), lib.ones(2, dtype=d).view(lib.int16)",
        "lib.ones(5000, dtype=d).sum(), lib.ones(5000).mean(dtype=d), lib.ones(2).softmax(0, d)",
        "lib.full((3,), 300.0, dtype=d).norm(), lib.full((3,), 6e4, dtype=d).mean()",
        "lib.full((3,), 6e4, dtype=d).sum(dtype=lib.float32), lib.ones(2, dtype=d).long()",
        "lib.utils.data.default_collate([lib.ones(2, dtype=d)] * 2)",
        "lib.nn.functional.layer_norm(lib.eye(2, dtype=d), (2,), lib.ones(2), lib.ones(2))",
        "lib.zeros(2, dtype=d).fill_(0.3), lib.zeros(2, dtype=d).add_(lib.ones(2) / 3)",
        "lib.isclose(lib.ones(2, dtype=d), lib.ones(2, dtype=d)), lib.ones(2, dtype=d).equal("
        "lib.ones(2, dtype=d))",
        "lib.full((2,), 60000, dtype=lib.uint16), lib.tensor([2**32 - 1], dtype=lib.uint32).long()",
    ],
)
def test_prints_what_pytorch_does(real_torch, row, name):
    got, want = (eval(row, {"lib": lib, "d": getattr(lib, name)}) for lib in (tl, real_torch))
    assert str(got) == str(want)


@halves
def test_as_the_default_dtype(name):
    tl.set_default_dtype(half := getattr(tl, name))
    try:
        made = [tl.tensor([0.5]), tl.randn(2), tl.arange(3) / 2, tl.arange(3).exp()]
        made += [tl.nn.Linear(2, 2)(tl.ones(2)), (tl.arange(3) + 70000) * 0.5]
    finally:
        tl.set_default_dtype(tl.float32)
    assert {x.dtype for x in made} == {half}
    assert made[-1][0].item() == tl.tensor(35000.0).to(half).item()


@halves
def test_draws_are_rounded_and_stay_in_range(name):
    half = getattr(tl, name)
    tl.manual_seed(0)
    want = tl.randn(100).to(half)
    tl.manual_seed(0)
    assert tl.equal(tl.randn(100, dtype=half), want)
    x = tl.rand(200, 200, dtype=half)
    assert 0 <= x.min() < x.max() < 1
    assert x.t().uniform_(2, 3).max() < 3
    assert tl.randint(9, (99,), dtype=half).unique().tolist() == list(range(9))
    drawn = tl.nn.functional.dropout(x), tl.bernoulli(x / 3), tl.normal(x, 1.0), tl.randn_like(x)
    assert {each.dtype for each in drawn} == {half}
    assert tl.multinomial(x, 2).shape == (200, 2)


@halves
def test_gradients_of_broadcasts_are_summed_in_float32(name):
    x = tl.ones(2, dtype=getattr(tl, name), requires_grad=True)
    for _ in range(2):
        x.expand(4096, 2).sum().backward()
    assert (x.grad.dtype, x.grad.tolist()) == (x.dtype, [8192, 8192])
    (slope,) = tl.autograd.grad((x * x * x).sum(), x, create_graph=True)
    assert tl.autograd.grad(slope.sum(), x)[0].tolist() == [6, 6]


@halves
def test_a_lookup_does_not_widen_its_table(name):
    table, index = tl.ones(4096, 256, dtype=getattr(tl, name)), tl.tensor([1, 2])
    tracemalloc.start()
    found = tl.nn.functional.embedding(index, table), table[index], table.index_select(0, index)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.numel()
    assert all(tl.equal(rows, table[:2]) for rows in found)


@halves
def test_large_moves_are_not_misread(name):
    x = tl.randn(512, 512).to(getattr(tl, name)).requires_grad_()
    wide, i = x.detach().float().requires_grad_(), tl.randperm(512)
    for move in ("x[i]", "x[:, i]", "x.t().contiguous()", "tl.cat([x, x], 1)", "x.flip(1)",
                 "x.roll(3, 0)", "tl.nn.functional.embedding(i, x)",
                 "x.gather(1, i.expand(512, -1))",
                 "tl.stack([x, x])", "x.double()", "x[:, ::2]"):  # fmt: skip
        got, want = (eval(move, {"x": each, "i": i, "tl": tl}) for each in (x, wide))
        assert tl.equal(got.float(), want.float())
        grads = tl.autograd.grad(got, x, got), tl.autograd.grad(want, wide, want)
        assert tl.equal(grads[0][0].float(), grads[1][0])


@halves
@pytest.mark.parametrize("kind", ["SGD", "Adam", "AdamW", "RMSprop", "Adagrad", "Adadelta"])
def test_optimizers_round_a_float32_step(kind, name):
    half = tl.randn(2000).to(getattr(tl, name)).requires_grad_()
    wide, states = half.detach().float().requires_grad_(), []
    for param in (half, wide):
        param.grad = param.detach() * 2
        (optimizer := getattr(tl.optim, kind)([param], lr=0.1)).step()
        states.append([x for key, x in optimizer.state[param].items() if key != "step"])
    assert_alike([half, *states[0]], [x.to(half.dtype) for x in (wide, *states[1])])
    norm = tl.nn.utils.clip_grad_norm_(half, 1.0)
    assert (norm.dtype, half.grad.norm().item()) == (half.dtype, pytest.approx(1, abs=0.01))


@halves
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("width", [16, 1024])
def test_compile_gives_the_eager_results(name, width):
    def trained(wrap):
        tl.manual_seed(0)
        model = tl.nn.Sequential(
            tl.nn.Embedding(9, 8), tl.nn.Linear(8, width), tl.nn.BatchNorm1d(width), tl.nn.GELU()
        ).to(getattr(tl, name))
        optimizer = tl.optim.Adam(model.parameters(), 0.01, eps=1e-3)

        @wrap
        def step(i):
            optimizer.zero_grad()
            loss = tl.nn.functional.cross_entropy(tl.cat([model(i) * 0.3 + 1] * 2, 1)[:, 1:], i)
            loss.backward()
            optimizer.step()
            return loss.detach()

        return [*(step(tl.randint(9, (32,))) for _ in range(5)), *model.state_dict().values()]

    assert_alike(trained(tl.compile), trained(lambda f: f), tl.finfo(getattr(tl, name)).eps)


@halves
def test_assert_close_has_the_dtypes_tolerance(name):
    one = tl.ones(2, dtype=getattr(tl, name))
    tl.testing.assert_close(one + tl.finfo(one.dtype).eps, one)
    with pytest.raises(AssertionError, match="not close"):
        tl.testing.assert_close(one + 4 * tl.finfo(one.dtype).eps, one)


@halves
def test_lbfgs_finds_the_minimum(name):
    x = tl.zeros(3, dtype=getattr(tl, name), requires_grad=True)
    optimizer = tl.optim.LBFGS([x])

    def closure():
        optimizer.zero_grad()
        (loss := (x - tl.arange(3)).square().sum()).backward()
        return loss

    optimizer.step(closure)
    assert x.tolist() == pytest.approx([0, 1, 2], abs=0.02)


@halves
def test_copies_and_meta_tensors_keep_the_dtype(name):
    x = tl.randn(3, 3).to(getattr(tl, name))
    for copied in (copy.deepcopy([x, x[1:]]), pickle.loads(pickle.dumps([x, x[1:]]))):
        assert_alike(copied, [x, x[1:]])
    meta = x.to("meta")
    assert {y.dtype for y in (meta @ meta, meta * 2, tl.addmm(meta, meta, meta))} == {x.dtype}


def test_ml_dtypes_waits_for_bfloat16():
    program = (
        "import sys, tinygrad_lite as t; t.ones(1).half() * 2; exit('ml_dtypes' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@halves
@pytest.mark.parametrize("rows", [(), (1, 1), (3,)], ids=str)
def test_a_few_rows_times_a_weight_that_is_widened_as_it_is_read(name, rows):
    tl.manual_seed(0)
    shapes = (*rows, 301), (403, 301), (403,)
    x, weight, bias = (tl.randint(-4, 5, shape).to(getattr(tl, name)) for shape in shapes)
    want = tl.nn.functional.linear(x.float(), weight.float(), bias.float()).to(x.dtype)
    assert tl.equal(tl.nn.functional.linear(x, weight, bias), want)
    tl.nn.functional.linear(x, weight.requires_grad_(), bias).sum().backward()
    assert tl.equal(weight.grad[0], x.reshape(-1, 301).sum(0))


@halves
def test_a_number_is_rounded_before_it_is_searched_for(name):
    x = tl.tensor([0.1, 0.2], dtype=getattr(tl, name))
    assert tl.isin(x, 0.1).tolist() == [True, False]
    assert [tl.searchsorted(x, 0.1, right=right).item() for right in (False, True)] == [0, 1]
