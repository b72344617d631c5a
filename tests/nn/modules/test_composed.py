"""Layers that are composed from other ops: their text, weights, values and gradients."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.strategies import sample
from tests.support import assert_same, check_expression, check_parity
from tinygrad_lite.nn import functional as F

VOLUME = (2, 4, 5, 4, 6)
MODULES = {
    VOLUME: [
        "Conv3d(4, 6, 3, padding=1)", "Conv3d(4, 2, (2, 3, 1), (2, 1, 2), (2, 0, 1), 1, 2)",
        "Conv3d(4, 4, 2, 1, 'same', (3, 1, 1), 4, False)",
        "Conv3d(4, 2, 3, 2, 1, padding_mode='circular')", "ConvTranspose3d(4, 6, 3, 2, 1, 1, 2)",
        "ConvTranspose3d(4, 2, 2, 1, 0, 1, 1, False, 2)", "MaxPool3d(2)",
        "MaxPool3d(3, 2, 1, 1, True, True)", "AvgPool3d(3, 2, 1, True, False)",
        "AvgPool3d(2, divisor_override=3)", "AdaptiveMaxPool3d((2, None, 4), True)",
        "AdaptiveAvgPool3d((3, 2, 4))", "AdaptiveAvgPool3d(1)", "ZeroPad3d(1)",
        "ConstantPad3d((1, 0, 2, 1, 0, 1), 2.0)", "ReflectionPad3d(2)", "ReplicationPad3d(1)",
        "CircularPad3d(1)", "LPPool3d(2, 2)", "Upsample(None, 2)", "SyncBatchNorm(4)",
        "FractionalMaxPool3d(2, (3, 2, 4), return_indices=True)",
    ],
    (2, 4, 4, 6): [
        "PixelShuffle(2)", "PixelUnshuffle(2)", "ChannelShuffle(2)", "Unfold(2, 1, 1, 2)",
        "LocalResponseNorm(2, 0.5)", "LPPool2d(4, 3, 2, True)", "AlphaDropout(0.3)", "RReLU()",
        "FeatureAlphaDropout()", "Softmax2d()",
        "FractionalMaxPool2d(2, None, 0.7, True)", "UpsamplingNearest2d(5)",
        "UpsamplingBilinear2d(None, 2)", "DataParallel(lib.nn.Linear(6, 2))",
    ],
    (2, 8, 9): ["Fold((4, 5), 2, 1, 1, 2)", "LPPool1d(2, 3)"],
}  # fmt: skip


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    ("source", "shape"), [(source, shape) for shape in MODULES for source in MODULES[shape]]
)
def test_module(torch, source, shape):
    seeded = f"(lib.manual_seed(0), lib.nn.{source})[1]"
    ours, theirs = (eval(seeded, {"lib": library}) for library in (tl, torch))
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert_same(list(ours.state_dict().values()), list(theirs.state_dict().values()))
    check_expression(torch, f"{seeded}.double()(x)", 1, x=sample(shape).astype(float))


@pytest.mark.parametrize(
    "source",
    [
        "nn.Bilinear(6, 6, 2).double()(x, x.sin())", "nn.Bilinear(6, 2, 7).double()(x, x[..., :2])",
        "nn.MaxUnpool1d(2)(*F.max_pool1d(x[0], 2, return_indices=True))",
        "nn.MaxUnpool2d(2)(*F.max_pool2d(x, 2, return_indices=True), x.shape)",
        "nn.MaxUnpool3d(2)(*F.max_pool3d(x, 2, return_indices=True), x.shape[1:])",
        "F.max_pool3d(x.round(), 2, 1, return_indices=True)", "F.pdist(x[0, 0], 3)",
        "F.lp_pool2d(x.relu(), 2, 2)", "F.elu_(x * 1, 0.5)",
        "nn.AdaptiveLogSoftmaxWithLoss(6, 5, [1, 3], 2).double()(x[0, 0], x[0, 0, :, 0].argsort())",
        "nn.AdaptiveLogSoftmaxWithLoss(6, 5, [1, 3], 2).double().log_prob(x[0, 0])",
        "nn.AdaptiveLogSoftmaxWithLoss(6, 5, [1, 3], 2).double().predict(x.flatten(0, 2))",
        "F.affine_grid(x[:, 0, :2, :3], (2, 1, 4, 1), False)",
        "F.affine_grid(x[:, 0, :3, :4], (2, 1, 4, 2, 3), True)",
        "nn.ConvTranspose3d(4, 2, 2).double()(nn.Conv3d(2, 4, 2).double()(x))",
        "nn.SyncBatchNorm.convert_sync_batchnorm(nn.Sequential(nn.BatchNorm2d(4))).double()(x)",
    ],
)  # fmt: skip
def test_expression(torch, source):
    def call(lib, x):
        lib.manual_seed(0)
        return eval(source, {"nn": lib.nn, "F": lib.nn.functional, "x": x})

    check_parity(torch, call, sample((2, 4, 5, 6), "float64"))


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("mode", "rank"),
    [("bilinear", 2), ("nearest", 2), ("bicubic", 2), ("bilinear", 3), ("nearest", 3)],
)
@given(sizes=st.tuples(*[st.integers(1, 4)] * 3), corners=st.booleans())
def test_grid_sample(torch, mode, rank, padding, sizes, corners):
    random = np.random.default_rng(sizes)
    x = random.normal(size=(2, 3, *sizes[:rank]))
    grid = random.normal(size=(2, *(3, 4, 2)[:rank], rank)) * 1.5
    options = mode, padding, corners
    check_parity(torch, lambda lib, *xs: lib.nn.functional.grid_sample(*xs, *options), x, grid)


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@given(sizes=st.tuples(*[st.integers(1, 9)] * 4), corners=st.booleans())
def test_grid_sample_without_gradients(torch, mode, dtype, sizes, corners):
    arrays = sample((2, 3, *sizes[:2]), dtype), sample((2, *sizes[2:], 2), dtype)

    def sampled(lib):
        return lib.nn.functional.grid_sample(*map(lib.tensor, arrays), mode, "zeros", corners)

    check_parity(torch, sampled)


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@given(
    bags=st.lists(st.lists(st.integers(0, 4), max_size=4), min_size=1, max_size=4),
    padding=st.sampled_from([None, 0, -1]),
    last=st.booleans(),
)
def test_embedding_bag(torch, mode, bags, padding, last):
    index = np.array([entry for bag in bags for entry in bag], int)
    offsets = np.cumsum([0, *map(len, bags)])[: len(bags) + last]

    def call(lib, index, offsets, weight, scales):
        options = mode, False, scales if mode == "sum" else None, last, padding
        return lib.nn.functional.embedding_bag(index, weight, offsets, None, 2, False, *options)

    check_parity(torch, call, index, offsets, sample((5, 3)), sample(index.shape))


def test_embedding_bag_module(torch):
    def call(lib, index):
        lib.manual_seed(0)
        bag = lib.nn.EmbeddingBag(5, 3, 1.0, padding_idx=1)
        return repr(bag), bag(index), bag.from_pretrained(bag.weight, mode="max")(index)

    check_parity(torch, call, [[0, 1, 4], [2, 2, 3]], order=0)


def test_gumbel_softmax_draws_classes_by_their_probabilities():
    tl.manual_seed(0)
    chances = tl.tensor([0.1, 0.3, 0.6], requires_grad=True)
    draws = tl.nn.functional.gumbel_softmax(chances.log().expand(10_000, 3), hard=True)
    assert draws.unique().tolist() == [0, 1]
    assert (draws.mean(0) - chances).abs().max() < 0.02
    assert tl.autograd.grad(draws[:, 0].sum(), chances)[0].sign().tolist() == [1, -1, -1]


@pytest.mark.parametrize("rows", [[0], [0, 1, 1, 2]])
def test_euclidean_pdist_far_from_the_origin(torch, rows):
    x = sample((3, 4), "float32")[rows] + 1000
    check_parity(torch, lambda lib, x: lib.nn.functional.pdist(x), x)


def test_second_derivative_of_pdist():
    def curvature(x):
        (slope,) = tl.autograd.grad(F.pdist(x.requires_grad_()).sum(), x, create_graph=True)
        return tl.autograd.grad(slope.square().sum(), x)[0].float()

    x = tl.tensor(sample((5, 3), "float32"))
    assert_same(curvature(x.clone()), curvature(x.double()))


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_grid_sample_at_points_that_are_not_finite(mode):
    grid = tl.tensor([[[[np.inf, 0], [0, -1e30], [np.nan, 0]]]])
    out = F.grid_sample(tl.ones(1, 1, 3, 3), grid, mode)
    np.testing.assert_array_equal(out.flatten().numpy(), [0, 0, np.nan])


@pytest.mark.parametrize(
    "source",
    ["Conv3d(2, 2, 1", "Bilinear(2, 2, 2", "EmbeddingBag(2, 2", "SyncBatchNorm(2", "GRUCell(2, 2",
     "AdaptiveLogSoftmaxWithLoss(8, 4, [2]", "TransformerEncoderLayer(2, 1, 2"],
)  # fmt: skip
def test_every_tensor_is_made_on_the_device(source):
    module = eval(f"tl.nn.{source}, device='meta')")
    assert all(tensor.is_meta for tensor in module.state_dict().values())


def test_a_direct_subclass_of_the_convolutions_base():
    layer = tl.nn.modules.convolution._ConvNd(2, 4, (3, 1), 1, (1, 0), 1, True, 0, 1, True, "zeros")
    assert layer.weight.shape == (2, 4, 3, 1)
    assert layer._reversed_padding_repeated_twice == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("F.grid_sample(x, x)", "grid_sample expects"),
        ("F.fold(x[0], 4, 2)", "fold expects"),
        ("F.pixel_shuffle(x, 2)", "pixel_shuffle expects"),
        ("F.conv3d(x, x[None].double())", "dtype|type"),
        ("F.max_unpool2d(x, x.long() * 99, 2)", "out of"),
        ("F.embedding_bag(tl.arange(3), x[0, 0], tl.tensor([0, 2, 1]))", "offsets must rise"),
    ],
)
def test_errors(source, message):
    with pytest.raises((RuntimeError, IndexError), match=message):
        eval(source, {"F": F, "tl": tl, "x": tl.ones(1, 1, 4, 4)})


def test_grid_sample_finds_the_pixel_in_half_precision():
    stripes, point = (tl.arange(1025) % 2).reshape(1, 1, 1, -1), tl.tensor([[[[1 / 512, 0]]]])
    assert F.grid_sample(stripes.bfloat16(), point.bfloat16(), align_corners=True).item() == 1
