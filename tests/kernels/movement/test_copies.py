import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import tinygrad_lite as tl
from tests.support import check_expression
from tinygrad_lite.kernels.movement import copies

SIDES = st.lists(st.sampled_from([1, 2, 3, 16, 17, 70, 130]), min_size=1, max_size=4)


@st.composite
def strided(draw, shape, dtype, steps):
    """An array of any order of axes and any steps, and the larger one that holds it."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from(steps)) for _ in shape]
    stored = [shape[axis] * abs(steps[axis]) + 1 for axis in order]
    whole = np.random.default_rng(0).integers(-99, 99, stored).astype(dtype)
    view = whole.transpose(np.argsort(order))[tuple(slice(None, None, step or 1) for step in steps)]
    return np.lib.stride_tricks.as_strided(
        view, shape, [stride * bool(step) for stride, step in zip(view.strides, steps, strict=True)]
    ), whole


@pytest.mark.parametrize(
    ("dtype", "add"), [("f4", False), ("f4", True), ("f8", True), ("i4", False), ("i8", False)]
)
@settings(max_examples=80)
@given(shape=SIDES.filter(lambda shape: np.prod(shape) < 100_000), data=st.data())
def test_any_strides_and_nothing_else_is_touched(dtype, add, shape, data):
    source, _ = data.draw(strided(shape, dtype, [1, 1, 1, -1, 2, 0]))
    target, whole = data.draw(strided(shape, dtype, [1, 1, 1, 1, -1, 2]))
    before = target.copy()
    target[...] = before + source if add else source
    expected = whole.copy()
    target[...] = before
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(copies, "SMALLEST_FOR_KERNEL", 1)
        (copies.add if add else copies.write)(target, source)
    np.testing.assert_array_equal(whole, expected)


@pytest.mark.parametrize("dtype", ["i4", "i8", "i1"])
def test_every_pattern_of_bits_survives(kernels, dtype):
    source = np.frombuffer(np.random.default_rng(0).bytes(8 * 400 * 401), dtype).reshape(400, -1)
    for view in (source, source.T, source[:, ::-1], source[3, 5]):
        target = np.empty(view.shape or source.shape, dtype)
        copies.write(target, view)
        assert (target == view).all()


@pytest.mark.parametrize("width", [3, 64, 227])
def test_large_images_of_bytes_are_mirrored(width):
    x = np.random.default_rng(0).integers(0, 256, (3, 50_000 // width, width), np.uint8)
    for view in x[..., ::-1], x[:, ::-1, ::-1], x[::-1, ::-1, ::-1]:
        np.testing.assert_array_equal(copies.copy(view), view)


@pytest.mark.parametrize(
    ("channels", "given", "wanted"),
    [(3, "u1", "u1"), (3, "u1", "f4"), (3, "f4", "u1"), (2, "f4", "f4"), (4, "f2", "f2"),
     (5, "u1", "f8"), (1, "f8", "u1")],
)  # fmt: skip
def test_channels_change_places(channels, given, wanted):
    x = np.random.default_rng(0).uniform(0, 255.9, (131, 1031, channels)).astype(given)
    planes = x.transpose(2, 0, 1)
    views = x[:, ::-1], x[..., ::-1], planes, planes[..., :0:-1], planes.copy().transpose(1, 2, 0)
    for view in views:
        got = copies.copy(view, np.dtype(wanted))
        np.testing.assert_array_equal(got, view.astype(wanted), strict=True)


@pytest.mark.parametrize(
    "row",
    [
        "u.flip(1), u[:30, :30].flip(1, 2), u.permute(2, 0, 1).contiguous(), u.float()",
        "x.flip(1), x[:20, :20].half().float(), x[:20, :20].bfloat16().float()",
        "(u.permute(2, 0, 1) * 1.0).to(lib.uint8), (u - 300.5).to(lib.uint8)",
        "lib.nn.PixelShuffle(2)(x.view(12, 105, 107))",
        "lib.nn.PixelUnshuffle(2)(x.view(3, 210, 214))",
        "u.clone().fill_(7), x.detach().clone().zero_(), lib.empty_like(u).copy_(u)",
    ],
)
def test_images_against_pytorch(torch, row):
    u = np.random.default_rng(0).integers(0, 256, (210, 214, 3), np.uint8)
    check_expression(torch, row, 1, u=u, x=u.astype(np.float32) / 7)


def test_a_large_copy_may_overlap_its_source():
    array = np.arange(1 << 18)
    tl.from_numpy(array[5:]).copy_(tl.from_numpy(array[:-5]))
    np.testing.assert_array_equal(array[5:], np.arange((1 << 18) - 5))
