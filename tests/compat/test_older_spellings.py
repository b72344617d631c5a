import pytest

import tinygrad_lite as tl
from tinygrad_lite.compat import convolution_gradients

pytestmark = pytest.mark.filterwarnings("ignore")


def evaluate(expression, torch, **names):
    torch.manual_seed(0)
    x, y, z = torch.rand(3, 3, 3) + 1
    image, weight = torch.rand(2, 4, 5, 5), torch.rand(2, 2, 3, 3)
    return eval(expression, {**locals(), **names, "F": torch.nn.functional})


@pytest.mark.parametrize(
    "expression",
    [
        "x.add_(-0.5, y)",
        "x.sub(2, y)",
        "torch.add(x, torch.tensor(2.0), y)",
        "x.addcmul_(0.1, y, z)",
        "x.addcdiv_(-0.1, y, z)",
        "x.addmm_(1, -2, y, z)",
        "torch.where((x > 1.5).byte(), y, z)",
        "torch.scalar_tensor(3)",
        "torch.fill(x, 2) + x",
        "F.upsample_nearest(image, scale_factor=2)",
        "F.upsample_bilinear(image, (7, 8))",
        "torch.autograd.Variable(x, volatile=True)",
        "grad.conv2d_input(image.shape, weight, image[:, :2, :3, :3], 2, 1, groups=2)",
        "grad.conv2d_weight(image, weight.shape, image[:, :2, :3, :3], 2, 1, groups=2)",
    ],
)
def test_matches_pytorch(real_torch, expression):
    ours = evaluate(expression, tl, grad=convolution_gradients)
    theirs = evaluate(expression, real_torch, grad=real_torch.nn.grad)
    tl.testing.assert_close(ours, tl.from_numpy(theirs.numpy()))


@pytest.mark.parametrize(
    "expression",
    [
        "x.add_(y, z)",
        "x.add_(2, y, alpha=3)",
        "torch.set_default_tensor_type('torch.cuda.FloatTensor')",
    ],
)
def test_misuse_is_refused(expression):
    with pytest.raises(TypeError, match="got"):
        evaluate(expression, tl)


def test_the_default_tensor_type_sets_the_default_dtype():
    try:
        tl.set_default_tensor_type("torch.DoubleTensor")
        assert tl.ones(1).dtype is tl.float64
    finally:
        tl.set_default_tensor_type(tl.FloatTensor)
    assert tl.ones(1).dtype is tl.float32
