import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.support import assert_same, check_parity
from tinygrad_lite import nn
from tinygrad_lite.testing import check_module

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:torch")


def flags(*names):
    return st.fixed_dictionaries(dict.fromkeys(names, st.booleans()))


def sequence(length, width, batch, batch_first):
    shape = (*batch, length) if batch_first else (length, *batch)
    return np.random.default_rng(length + width).standard_normal((*shape, width))


def hiding(*shape):
    """A mask that leaves the first key visible."""
    return (np.random.default_rng(0).random(shape) < 0.4) & (np.arange(shape[-1]) > 0)


def check_layer(torch, build, run, *arrays):
    """Compare reprs, initial weights, results, and the gradients of inputs and parameters."""

    def call(lib, *tensors):
        lib.manual_seed(0)
        module = build(lib)
        state = {name: value.clone() for name, value in module.state_dict().items()}
        with lib.no_grad():
            for parameter in module.parameters():  # or the biases would all be 0
                parameter += lib.rand_like(parameter) / 4
        outputs = [out for out in run(lib, module, *tensors) if out is not None]
        grads = lib.autograd.grad(outputs[0].sin().sum(), [*module.parameters()], retain_graph=True)
        return repr(module), list(state), list(state.values()), grads, *outputs

    check_parity(torch, call, *arrays)


@given(
    options=flags("bias", "add_bias_kv", "add_zero_attn", "batch_first"),
    asked=flags("need_weights", "average_attn_weights"),
    source=st.sampled_from(["self", "other", "narrow"]),
    batch=st.sampled_from([(), (1,), (3,)]),
    masking=st.sampled_from([None, "shared", "per head", "float"]),
    padded=st.booleans(),
    dropout=st.sampled_from([0.0, 0.3]),
)
def test_multihead_attention(
    torch, kernels, options, asked, source, batch, masking, padded, dropout
):
    keys, widths = 4 if source == "self" else 5, (3, 7) if source == "narrow" else (6, 6)
    sizes = (4, 6), (keys, widths[0]), (keys, widths[1])
    arrays = [sequence(*size, batch, options["batch_first"]) for size in sizes]
    mask = hiding(2 * int(np.prod(batch)), 4, keys)
    mask = {"shared": mask[0], "per head": mask, "float": mask * -1.5}.get(masking)

    def build(lib):
        sizes = {"kdim": widths[0], "vdim": widths[1], "dtype": lib.float64}
        return lib.nn.MultiheadAttention(6, 2, dropout, **sizes, **options)

    def run(lib, module, query, key, value, mask=None):
        padding = lib.tensor(hiding(*batch, keys)) if padded else None
        inputs = [query] * 3 if source == "self" else [query, key, value]
        return module(*inputs, padding, attn_mask=mask, **asked)

    check_layer(torch, build, run, *arrays, *([] if mask is None else [mask]))


@given(
    options=flags("bias", "batch_first", "norm_first"),
    activation=st.sampled_from(["relu", "gelu"]),
    batch=st.sampled_from([(), (2,)]),
    masking=st.sampled_from([None, "causal", "hinted", "all"]),
    training=st.booleans(),
)
def test_transformer(torch, kernels, options, activation, batch, masking, training):
    def build(lib):
        model = lib.nn.Transformer(8, 2, 2, 2, 12, 0.1, activation, dtype=lib.float64, **options)
        return model.train(training)

    def run(lib, model, src, tgt):
        masks = {"tgt_is_causal": True} if masking == "hinted" else {}
        if masking:
            masks["tgt_mask"] = model.generate_square_subsequent_mask(3, dtype=lib.float64)
        if masking == "all":
            shapes = {"src_mask": (5, 5), "memory_mask": (3, 5)}
            for name, length in [("src", 5), ("tgt", 3), ("memory", 5)]:
                shapes[f"{name}_key_padding_mask"] = (*batch, length)
            masks |= {name: lib.tensor(hiding(*shape)) for name, shape in shapes.items()}
        return [model(src, tgt, **masks)]

    arrays = [sequence(length, 8, batch, options["batch_first"]) for length in (5, 3)]
    check_layer(torch, build, run, *arrays)


@pytest.mark.parametrize("need_weights", [True, False])
@pytest.mark.parametrize("shape", [(3, 2, 4), (3, 0, 4), (0, 2, 4)])
def test_wholly_padded_and_empty_inputs(torch, kernels, shape, need_weights):
    def call(lib, x):
        lib.manual_seed(0)
        padding = lib.tensor(np.arange(shape[0]) >= 2 * np.arange(shape[1])[:, None])
        padding = padding if x.numel() else None
        results = lib.nn.MultiheadAttention(4, 2)(x, x, x, padding, need_weights)
        if lib is torch and need_weights:  # it gives NaN where a query attends to nothing
            return tuple(result.nan_to_num() for result in results)
        return results

    check_parity(torch, call, np.ones(shape, np.float32), order=0)


def test_static_keys_and_values(torch):
    def call(lib, x, weight, key, value):
        options = None, None, None, True, 0.0, weight[:4], None
        return lib.nn.functional.multi_head_attention_forward(
            x, x, x, 4, 2, weight, *options, static_k=key, static_v=value
        )

    shapes = (3, 2, 4), (12, 4), (4, 5, 2), (4, 5, 2)
    check_parity(torch, call, *map(np.random.default_rng(0).standard_normal, shapes), order=2)


def test_a_bias_that_would_broadcast_is_refused():
    layer, x = nn.MultiheadAttention(4, 2), tl.zeros(3, 1, 4)
    layer.in_proj_bias = nn.Parameter(tl.zeros(5, 12))
    with pytest.raises(AssertionError, match="in_proj_bias"):
        layer(x, x, x, need_weights=False)


def test_second_derivatives_of_self_attention(torch, kernels):
    def call(lib, x):
        lib.manual_seed(0)
        layer = lib.nn.MultiheadAttention(4, 2, 0.2, batch_first=True, dtype=lib.float64)
        return layer(x, x, x, lib.tensor(hiding(2, 3)), need_weights=False)[0]

    check_parity(torch, call, sequence(3, 4, (2,), True), order=2)


def test_a_module_as_activation_is_a_child(torch):
    ours, theirs = (
        lib.nn.TransformerEncoderLayer(4, 2, 8, activation=lib.nn.Tanh()) for lib in (tl, torch)
    )
    assert repr(ours) == repr(theirs)


@pytest.mark.parametrize("dtype", ["float32", "float64", "bool"])
def test_square_subsequent_mask(torch, dtype):
    make = "generate_square_subsequent_mask"
    assert_same(*(getattr(x.nn.Transformer, make)(3, dtype=getattr(x, dtype)) for x in (tl, torch)))


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("nn.MultiheadAttention(5, 2)", AssertionError, "divisible"),
        ("nn.MultiheadAttention(4, 0)", ValueError, "greater than 0"),
        ("nn.TransformerEncoderLayer(4, 2, activation='tanh')", RuntimeError, "'tanh'"),
        ("layer(x[..., :3], x, x)", AssertionError, "4 features"),
        ("layer(x, x[0], x[0])", AssertionError, "rank"),
        ("layer(x, x, x[:2])", AssertionError, "one length"),
        ("layer(x, x[:, :1], x[:, :1])", RuntimeError, "same batch size"),
        ("layer(x, x, x, attn_mask=tl.zeros(3, 2))", RuntimeError, r"\(3, 3\) or \(4, 3, 3\)"),
        ("layer(x, x, x, attn_mask=tl.zeros(3, 3).long())", AssertionError, "bool or floating"),
        ("layer(x, x, x, tl.zeros(3, 2))", AssertionError, r"\(2, 3\), got \(3, 2\)"),
        ("layer(x, x, x, is_causal=True)", RuntimeError, "attn_mask"),
        ("nn.Transformer(4, 2, 1, 1, 4)(x, x[:, :1])", RuntimeError, "same batch size"),
    ],
)
def test_errors_say_what_is_wrong(source, error, message):
    names = {"tl": tl, "nn": nn, "x": tl.zeros(3, 2, 4), "layer": nn.MultiheadAttention(4, 2)}
    with pytest.raises(error, match=message):
        eval(source, names)


@pytest.mark.parametrize(
    "build",
    [
        lambda: nn.MultiheadAttention(4, 2, batch_first=True),
        lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 4, activation="gelu"), 1),
        lambda: nn.TransformerDecoderLayer(4, 2, 4, activation="gelu", norm_first=True).eval(),
    ],
)
@pytest.mark.slow
def test_check_module(build):
    tl.manual_seed(0)
    check_module(build(), (3, 2, 4))
