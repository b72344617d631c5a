import copy
import inspect
import pickle

import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.support import assert_same, check_parity
from tinygrad_lite import nn
from tinygrad_lite.kernels import settings
from tinygrad_lite.testing import check_module

pytestmark = pytest.mark.filterwarnings("ignore:LSTM with projections")

# Each formula is compiled once for each dtype, so only the LSTM is tried in both.
KINDS = [
    ("LSTM", {}, "float32"),
    ("LSTM", {}, "float64"),
    ("LSTM", {"proj_size": 2}, "float64"),
    ("GRU", {}, "float64"),
    ("RNN", {}, "float64"),
    ("RNN", {"nonlinearity": "relu"}, "float32"),
]


def flat(result):
    output, states = result
    output = output.data if isinstance(output, tuple) else output
    return [output, *states] if isinstance(states, tuple) else [output, states]


def compare(torch, name, dtype, shape, options, lengths=None, with_state=True, order=1):
    """Compare a layer's results, and their derivatives by its input, states and weights."""
    random = np.random.default_rng(0)
    template = getattr(nn, name)(shape[-1], **options)
    names = [key for key, _ in template.named_parameters()]
    weights = [
        random.uniform(-1, 1, weight.shape) / template.hidden_size**0.5
        for weight in template.parameters()
    ]
    batch = () if len(shape) == 2 else (shape[0 if template.batch_first else 1],)
    widths = [template.proj_size or template.hidden_size, template.hidden_size]
    states = [
        random.normal(size=(len(template.all_weights), *batch, width))
        for width in widths[: with_state * (2 if name == "LSTM" else 1)]
    ]

    def call(library, x, *tensors):
        layer = getattr(library.nn, name)(shape[-1], **options)
        for key, weight in zip(names, tensors, strict=False):
            delattr(layer, key)
            setattr(layer, key, weight)
        if lengths is not None:
            is_sorted = lengths == sorted(lengths, reverse=True)
            x = library.nn.utils.rnn.pack_padded_sequence(x, lengths, layer.batch_first, is_sorted)
        hx = tensors[len(names) :]
        library.manual_seed(1)
        return flat(layer(x, hx[0] if len(hx) == 1 else hx or None))

    arrays = [np.asfortranarray(random.normal(size=shape)), *weights, *states]
    check_parity(torch, call, *[array.astype(dtype) for array in arrays], order=order)


@pytest.mark.parametrize(("name", "extra", "dtype"), KINDS)
@given(data=st.data())
def test_layers_match_pytorch(torch, kernels, name, extra, dtype, data):
    flags = {key: data.draw(st.booleans()) for key in ("bias", "batch_first", "bidirectional")}
    layers = data.draw(st.integers(1, 2))
    options = flags | extra | {"hidden_size": data.draw(st.sampled_from([3, 8, 19]))}
    options |= {"num_layers": layers, "dropout": data.draw(st.sampled_from([0, 0.4][:layers]))}
    steps, batch = data.draw(st.integers(1, 4)), data.draw(st.integers(1, 7))
    shape = (batch, steps, 2) if flags["batch_first"] else (steps, batch, 2)
    form, lengths = data.draw(st.sampled_from(["batched", "packed", "unbatched"])), None
    if form == "packed":
        lengths = data.draw(st.lists(st.integers(1, steps), min_size=batch, max_size=batch))
    elif form == "unbatched":
        shape = (steps, 2)
    compare(torch, name, dtype, shape, options, lengths, data.draw(st.booleans()))


@pytest.mark.parametrize(("name", "extra", "dtype"), KINDS[1:5])
def test_second_derivatives(torch, name, extra, dtype):
    options = {"hidden_size": 3, "bidirectional": True} | extra
    compare(torch, name, dtype, (3, 2, 2), options, lengths=[2, 3], order=2)


@pytest.mark.parametrize(
    ("name", "extra"), [("LSTM", {}), ("LSTM", {"proj_size": 37}), ("GRU", {})]
)
@pytest.mark.parametrize("steps", [1, 4])
def test_many_panels_and_blocks(torch, name, extra, steps):
    options = {"hidden_size": 70, "bidirectional": True} | extra
    lengths = [1 + place % steps for place in range(101)]
    compare(torch, name, "float64", (steps, 101, 5), options, sorted(lengths, reverse=True))


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_an_empty_batch(torch, name):
    compare(torch, name, "float64", (3, 0, 2), {"hidden_size": 3})


@pytest.mark.parametrize(("name", "extra"), [kind[:2] for kind in KINDS[1:4]])
def test_long_inference_goes_in_spans(torch, name, extra):
    x = np.random.default_rng(0).normal(size=(40, 50, 2))

    def run(library):
        library.manual_seed(0)
        layer = getattr(library.nn, name)(2, 5, bidirectional=True, dtype=library.float64, **extra)
        padded = library.tensor(x)
        lengths = sorted((1 + place % 34 for place in range(50)), reverse=True)
        packed = library.nn.utils.rnn.pack_padded_sequence(padded, lengths)
        with library.no_grad():
            return flat(layer(padded)), flat(layer(packed))

    assert_same(run(tl), run(torch))


def test_threads_do_not_change_a_bit(monkeypatch):
    layer, x = nn.LSTM(8, 40, bidirectional=True), tl.randn(12, 23, 8, requires_grad=True)
    found = []
    for threads in (1, 2, 5):
        monkeypatch.setattr(settings, "threads", threads)
        output = layer(x)[0]
        found.append([output, *tl.autograd.grad(output.square().sum(), [x, *layer.parameters()])])
    assert all(tl.equal(a, b) and tl.equal(a, c) for a, b, c in zip(*found, strict=True))


def test_a_retained_graph_adds_the_same_gradients_again():
    layer = nn.LSTM(2, 3)
    loss = layer(tl.randn(4, 2, 2))[0].sum()
    loss.backward(retain_graph=True)
    first = [parameter.grad.clone() for parameter in layer.parameters()]
    loss.backward()
    assert all(tl.equal(p.grad, 2 * g) for p, g in zip(layer.parameters(), first, strict=True))


def test_results_can_be_changed_in_place(torch):
    def run(library):
        library.manual_seed(0)
        layer = library.nn.GRU(2, 3).double()
        output, hidden = layer(library.arange(-8, 8).view(4, 2, 2).double())
        hidden.detach_().zero_()
        output.relu_().sum().backward()
        return output, [parameter.grad for parameter in layer.parameters()]

    assert_same(run(tl), run(torch))


@pytest.mark.parametrize(
    "source",
    [
        "RNN(2, 3, 2, 'relu', False, True, 0.5, True)",
        "GRU(2, 3)",
        "LSTM(2, 4, 2, bidirectional=True, proj_size=3)",
        "LSTM(2, 4, bias=False, proj_size=1, dtype=library.float64)",
        "RNNCell(2, 3, False, 'relu')",
        "GRUCell(2, 3)",
        "LSTMCell(2, 3)",
    ],
)
def test_construction_matches_pytorch(torch, source):
    def build(library):
        library.manual_seed(3)
        module = eval(f"library.nn.{source}", {"library": library})
        module = pickle.loads(pickle.dumps(copy.deepcopy(module)))
        if hasattr(module, "flatten_parameters"):
            module.flatten_parameters()
        return repr(module), list(module.state_dict().items()), getattr(module, "all_weights", [])

    assert_same(build(tl), build(torch))


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("LSTM(2, 0)", ValueError, "hidden_size"),
        ("LSTM(2, 3.0)", TypeError, "hidden_size"),
        ("LSTM(2, 3, 1, 0.5)", TypeError, "bias"),
        ("LSTM(2, 3, 2, dropout=1.5)", ValueError, "dropout"),
        ("LSTM(2, 3, proj_size=3)", ValueError, "proj_size"),
        ("GRU(2, 3, proj_size=1)", ValueError, "only supported for LSTM"),
        ("RNN(2, 3, nonlinearity='gelu')", ValueError, "nonlinearity"),
        ("GRU(2, 3)(zeros(2))", ValueError, "2-d or 3-d"),
        ("GRU(2, 3)(zeros(4, 1, 5))", RuntimeError, "input_size=2"),
        ("GRU(2, 3)(zeros(0, 1, 2))", RuntimeError, "at least one step"),
        ("GRU(2, 3)(zeros(4, 1, 2).double())", ValueError, "float64"),
        ("GRU(2, 3)(zeros(4, 1, 2), zeros(1, 2, 3))", RuntimeError, r"shape \(1, 1, 3\)"),
        ("GRU(2, 3)(zeros(4, 2), zeros(1, 1, 3))", RuntimeError, r"shape \(1, 3\)"),
        ("GRU(2, 3)(zeros(4, 2), zeros(1, 3).double())", RuntimeError, "float64"),
        ("LSTM(2, 3)(zeros(4, 1, 2), zeros(1, 1, 3))", RuntimeError, "pair"),
        ("LSTM(2, 3)(zeros(4, 2), (zeros(1, 3), zeros(1, 4)))", RuntimeError, "c_0"),
        ("GRUCell(2, 3)(zeros(4, 1, 2))", ValueError, "expects an input"),
        ("GRUCell(2, 3)(zeros(4, 5))", RuntimeError, "5 features"),
        ("RNNCell(2, 3)(zeros(4, 2), zeros(1, 3))", RuntimeError, "h_0"),
        ("LSTMCell(2, 3)(zeros(4, 2).long())", RuntimeError, "floating dtype"),
    ],
)
def test_bad_arguments(torch, source, error, message):
    with pytest.raises(error, match=message):
        eval(source, {**vars(nn), "zeros": tl.zeros})
    with pytest.raises((error, IndexError, AssertionError)):
        eval(source, {**vars(torch.nn), "zeros": torch.zeros})


def test_dropout_warns_for_one_layer_and_stops_in_eval_mode():
    with pytest.warns(UserWarning, match="num_layers=1"):
        nn.LSTM(2, 3, dropout=0.5)
    layer, x = nn.LSTM(2, 8, 2, dropout=0.5), tl.randn(4, 2, 2)
    assert not tl.equal(layer(x)[0], layer(x)[0])
    assert tl.equal(layer.eval()(x)[0], layer(x)[0])


def test_a_replaced_weight_of_the_wrong_shape_never_reaches_the_kernel():
    layer = nn.LSTM(2, 3, num_layers=2)
    layer.weight_hh_l1 = nn.Parameter(tl.zeros(12, 2))
    with pytest.raises(RuntimeError, match=r"weight_hh must have shape \(12, 3\)"):
        layer(tl.zeros(4, 1, 2))


@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (lambda: nn.LSTM(2, 3, bidirectional=True, proj_size=2), (3, 2, 2)),
        (lambda: nn.GRU(2, 2, 2, batch_first=True), (3, 2, 2)),
        (lambda: nn.RNN(2, 3), (3, 2, 2)),
        (lambda: nn.LSTMCell(2, 3), (3, 2)),
        (lambda: nn.GRUCell(2, 3), (3, 2)),
        (lambda: nn.RNNCell(2, 3), (3, 2)),
    ],
)
@pytest.mark.slow
def test_check_module(build, shape):
    tl.manual_seed(0)
    check_module(build(), shape)


def test_the_flat_names_list_every_parameter_in_order():
    layer = nn.LSTM(2, 3, num_layers=2, bidirectional=True, proj_size=1)
    assert layer._flat_weights_names == [name for name, _ in layer.named_parameters()]


@pytest.mark.parametrize("layer", [nn.RNN, nn.GRU, nn.LSTM])
def test_the_signature_lists_every_option(layer):
    _, *options = inspect.signature(nn.RNNBase).parameters.values()
    shown = inspect.signature(layer).parameters.values()
    assert [each for each in shown if each.name != "nonlinearity"] == options
