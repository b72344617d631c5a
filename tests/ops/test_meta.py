import copy
import pickle
import tracemalloc

import pytest

import tinygrad_lite as lite
from tinygrad_lite import nn


def meta(*shape, **options):
    return lite.empty(shape, device="meta", **options)


def test_a_hundred_billion_parameters_take_no_memory_and_no_random_numbers():
    state = lite.get_rng_state()
    tracemalloc.start()
    with lite.device("meta"):
        layers = [nn.TransformerEncoderLayer(16384, 128, 65536) for _ in range(32)]
        model = copy.deepcopy(nn.Sequential(nn.Embedding(50000, 16384), *layers))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(p.numel() for p in model.parameters()) > 1e11
    assert all(p.is_meta and p.requires_grad for p in model.parameters())
    assert peak < 1e7
    assert lite.equal(state, lite.get_rng_state())
    assert lite.zeros(1).is_cpu


EXPRESSIONS = """
t.tensor([1, 2])
t.as_tensor([1.0])
t.zeros(2, 3, requires_grad=True)
t.full((2,), 3)
t.eye(2, 3)
t.arange(1, 8, 2)
t.arange(0, 1, 0.3)
t.linspace(0, 1, 5)
t.randn(2, 3)
t.randint(4, (2,))
t.randperm(3)
t.ones(2, device="cpu")
t.zeros_like(t.ones(2, device="cpu"))
t.ones(2, device="cpu").new_ones(3) + 1
t.ones(2, 3, device="cpu").t().to("meta")
t.ones(2, device="cpu").to("meta", t.float64)
t.normal(0.0, 1.0, (2,), device="meta")
t.bernoulli(x)
t.multinomial(x, 2)
t.rand_like(x.t())
x.new_tensor([1])
x.new_full((2,), 1)
x.t().clone()
x.t().contiguous()
x.t().reshape(-1)
x.view(2, -1, 2)[1:, ::2, None].shape
x[0].expand(3, -1)
x.unsqueeze(0).shape
x.view(t.int16)
x.long() / 2
x > x[0]
x.long().add_(1).zero_()
x.normal_().mul_(2).clamp_(0, 1).fill_(1)
x.copy_(t.ones(6, device="cpu"))
x[:, [0, 2]]
x.chunk(3, 1)[2]
x.__setitem__(x > 0, 1.0)
x[:, :4].inverse().shape
x.bool().cumsum(1)
t.ones(99999, 99999).tril()
x @ x.t()
x.sum(1, keepdim=True)
x.max(1).indices
t.cat([x, x]).softmax(1).tril()
1 / 10000 ** (t.arange(0, 8, 2).float() / 8)
t.nn.init.trunc_normal_(x)
t.nn.init.orthogonal_(x)
t.nn.init.eye_(x)
""".strip().splitlines()


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_as_pytorch(real_torch, expression):
    def described(t):
        with t.device("meta"):
            result = eval(expression, {"t": t, "x": t.empty(4, 6)})
        return repr(result), t.is_tensor(result) and result.stride()

    assert described(lite) == described(real_torch)


@pytest.mark.parametrize(
    "read",
    ["x.item()", "x.tolist()", "x.numpy()", "bool(x)", "x.cpu()", "x.to('cpu')", "x.nonzero()",
     "x[x > 0]", "lite.ones(1).copy_(x)", "lite.ones(1).add_(x)", "x + lite.ones(1)"],
)  # fmt: skip
def test_values_cannot_be_read(read):
    with pytest.raises(RuntimeError, match="meta"):
        eval(read, {"x": meta(1), "lite": lite})


def test_pickling():
    x = pickle.loads(pickle.dumps(meta(2, 3, dtype=lite.float64).t()))
    assert (x.is_meta, x.shape, x.stride(), x.dtype) == (True, (3, 2), (1, 3), lite.float64)


@pytest.mark.filterwarnings("ignore:compile")
def test_a_compiled_function_tells_the_devices_apart():
    function = lite.compile(lambda x: x * 2)
    for device in ["cpu"] * 3 + ["meta"] * 3 + ["cpu"]:
        assert function(lite.ones(3, device=device)).device.type == device


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        ("Linear(4, 5)", (2, 3, 4)),
        ("Conv2d(3, 4, 3, stride=2)", (2, 3, 9, 9)),
        ("ConvTranspose2d(3, 4, 3)", (2, 3, 5, 5)),
        ("BatchNorm2d(3)", (2, 3, 4, 4)),
        ("GroupNorm(1, 3)", (2, 3, 4)),
        ("MaxPool2d(2)", (2, 3, 4, 4)),
        ("AdaptiveAvgPool2d(2)", (2, 3, 5, 5)),
        ("Upsample(scale_factor=2)", (2, 3, 4, 4)),
        ("ReflectionPad2d(1)", (2, 3, 4, 4)),
        ("ReLU(inplace=True)", (2, 3)),
        ("LSTM(4, 5)", (3, 2, 4)),
        ("TransformerEncoderLayer(8, 2, 16)", (3, 2, 8)),
    ],
)
def test_a_forward_pass_gives_what_the_cpu_would(layer, shape, dtype):
    def described(device):
        kind = getattr(lite, dtype)
        with lite.device(device):
            module = eval(layer, vars(nn).copy()).to(kind)
        out = module(lite.ones(shape, dtype=kind, device=device))
        out = out[0] if isinstance(out, tuple) else out
        assert out.device.type == device
        return out.shape, out.dtype, out.requires_grad

    assert described("meta") == described("cpu")


def test_a_huge_forward_pass_takes_no_memory():
    with lite.device("meta"):
        model = nn.Sequential(
            nn.Embedding(50000, 8192), nn.TransformerEncoderLayer(8192, 64, 32768, batch_first=True)
        )
        tokens = lite.zeros(64, 4096, dtype=lite.long)
        assert nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).is_meta
