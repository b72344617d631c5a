import pytest
from hypothesis import given, settings, strategies as st

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F
from tests.strategies import FLOATS, arrays, sample
from tests.support import check_expression, check_parity

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


@st.composite
def convolutions(draw, transposed):
    """A function's name, its arrays and its options, which need not fit together."""
    dims, groups = draw(st.sampled_from([2, 1])), draw(st.sampled_from([1, 2, 3]))
    dtype = [draw(st.sampled_from(FLOATS))]

    def per_axis(*choices):
        return tuple(draw(st.sampled_from(choices)) for _ in range(dims))

    taken, made = draw(st.sampled_from([2, 1, 3])), draw(st.sampled_from([3, 1, 2, 7]))
    batch = draw(st.sampled_from([(2,), (1,), (), (5,), (0,)]))
    x = draw(arrays((*batch, groups * taken, *per_axis(7, 5, 18, 4, 1)), dtype))
    channels = (groups * taken, made) if transposed else (groups * made, taken)
    weight = draw(arrays((*channels, *per_axis(3, 2, 1, 4)), dtype))
    bias = [draw(arrays((groups * made,), dtype))] if draw(st.booleans()) else []
    options = {"stride": per_axis(1, 1, 2, 3), "dilation": per_axis(1, 1, 2), "groups": groups}
    options["padding"] = per_axis(1, 0, 2, 4)
    if transposed:
        options["output_padding"] = tuple(draw(st.integers(0, s - 1)) for s in options["stride"])
    elif draw(st.integers(0, 3)) == 3:
        options |= {"padding": draw(st.sampled_from(["same", "valid"])), "stride": 1}
    name = f"conv_transpose{dims}d" if transposed else f"conv{dims}d"
    # Small values keep the rounding of long float32 sums within the absolute tolerance.
    return name, [x / 16, weight / 16, *bias], options


def check(torch, name, tensors, options, order):
    def call(lib, *tensors):
        return getattr(lib.nn.functional, name)(*tensors, **options)

    check_parity(torch, call, *tensors, order=order)


@pytest.mark.parametrize("transposed", [False, True])
@settings(max_examples=2 * settings().max_examples)
@given(data=st.data())
def test_matches_pytorch(torch, kernels, transposed, data):
    check(torch, *data.draw(convolutions(transposed)), order=2)


ROWS = [
    "F.conv2d(x, w, b, [2, 1], [1], 1)", "F.conv2d(x, w, b, np.int64(2))",
    "F.conv2d(x[:, :, ::2].flip(3), w.mT, b[:1].expand(4))", "F.conv2d(x, w).sum()",
    "F.conv2d(x, w, padding=9)", "F.conv2d(x, w, stride=10**5)", "F.conv2d(x[:, :2], w)",
    "F.conv2d(x[0, 0], w)", "F.conv2d(x, w[0])", "F.conv2d(x, w[:0])", "F.conv2d(x, w, b[:3])",
    "F.conv2d(x, w, b[None])", "F.conv2d(x, w.float())", "F.conv2d(x, w, b.float())",
    "F.conv2d(x > 0, w > 0)", "F.conv2d(x, w, stride=0)", "F.conv2d(x, w, stride=(1, 1, 1))",
    "F.conv2d(x, w, stride=1.5)", "F.conv2d(x, w, padding=-1)", "F.conv2d(x, w, padding='full')",
    "F.conv2d(x, w, None, 2, 'same')", "F.conv2d(x, w, dilation=0)", "F.conv2d(x, w, dilation=4)",
    "F.conv2d(x, w, groups=0)", "F.conv2d(x, w[:, :1], groups=3)", "F.conv2d(x, 1)",
    "F.conv2d(x[:, :, :0], w, padding=2)", "F.conv2d(x[:0, :, :0], w, b, padding=2)",
    "F.conv2d(x.long(), w.long())", "F.conv1d(x, w)",
    "F.conv_transpose2d(x, w)", "F.conv_transpose2d(x, w[:3], padding=9)",
    "F.conv_transpose2d(x, w[:3], output_padding=1)",
    "F.conv_transpose2d(x, w[:3], b[:3], output_padding=1, dilation=2)",
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
def test_odd_arguments_and_errors_match_pytorch(torch, row):
    tensors = {"x": sample((2, 3, 6, 7)), "w": sample((4, 3, 3, 2)), "b": sample(4)}
    check_expression(torch, row.replace("F.", "lib.nn.functional."), **tensors)


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ((4, 2, 3, 3), r"input\[1, 3, 4, 4\] to have 2 channels, but got 3"),
        ((4, 3, 5, 3), r"kernel spans \[5, 3\], and the padded input is \[4, 4\]"),
    ],
)
def test_errors_name_the_sizes(weight, message):
    with pytest.raises(RuntimeError, match=message):
        F.conv2d(tl.ones(1, 3, 4, 4), tl.ones(weight))


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("convolve", "masked_row"), [(F.conv2d, 2), (F.conv_transpose2d, 0)])
def test_a_masked_convolution_is_exactly_causal(convolve, masked_row, compiled):
    def step(x, weight):
        early = convolve(x, weight, padding=1)[:, :, :7]
        return early, *tl.autograd.grad(early.square().sum(), (x, weight))

    def run(x, weight):
        return step(tl.tensor(x, requires_grad=True), tl.tensor(weight, requires_grad=True))

    step = tl.compile(step) if compiled else step
    x, weight = sample((1, 16, 12, 12), "float32"), sample((16, 16, 3, 3), "float32")
    for _ in range(4):  # a recording is made before there is a mask
        run(x, weight)
    weight[:, :, masked_row] = 0
    before = run(x, weight)
    x[:, :, 7:] *= 1e4
    early, x_grad, weight_grad = run(x, weight)
    assert early.equal(before[0])
    assert not x_grad[:, :, 7:].any()
    assert weight_grad[weight != 0].equal(before[2][weight != 0])
