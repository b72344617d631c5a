import pytest

import tinygrad_lite as tl
from tinygrad_lite.compat.internals.fusion import fuse_conv_bn_eval


@pytest.mark.parametrize("transpose", [False, True])
def test_a_fused_convolution_computes_both_layers(transpose):
    conv = (tl.nn.ConvTranspose2d if transpose else tl.nn.Conv2d)(2, 3, 2)
    both, x = tl.nn.Sequential(conv, tl.nn.BatchNorm2d(3)), tl.randn(2, 2, 4, 4)
    for parameter in both.parameters():
        tl.nn.init.normal_(parameter)
    both(x)
    tl.testing.assert_close(fuse_conv_bn_eval(*both.eval(), transpose)(x), both(x))
