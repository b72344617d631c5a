import sys

import numpy as np
import pytest
from PIL import Image

import tinygrad_lite as tl
from tinygrad_lite.vision.transforms import Compose, Lambda, Normalize, ToTensor

PIXELS = np.arange(0, 240, 10, dtype="uint8").reshape(2, 4, 3)
GREY = PIXELS[..., 0]


@pytest.mark.parametrize(
    ("picture", "expected"),
    [
        (PIXELS, PIXELS.transpose(2, 0, 1) / np.float32(255)),
        (Image.fromarray(PIXELS), PIXELS.transpose(2, 0, 1) / np.float32(255)),
        (Image.fromarray(GREY), GREY[None] / np.float32(255)),
        (Image.fromarray(GREY > 99), (GREY[None] > 99).astype("float32")),
        (Image.fromarray(GREY.astype("uint16") * 300), GREY[None].astype("int32") * 300),
        (GREY.astype("float64"), GREY[None].astype("float64")),
    ],
)
def test_to_tensor_puts_channels_first_and_scales_bytes(picture, expected):
    tensor = ToTensor()(picture)
    np.testing.assert_array_equal(tensor.numpy(), expected, strict=True)
    assert tensor.is_contiguous()
    assert not np.shares_memory(tensor.numpy(), picture)


@pytest.mark.parametrize("inplace", [False, True])
def test_normalize_works_by_channel(inplace):
    images = tl.ones(2, 3, 1, 1)
    out = Normalize([0, 1, 2], (1, 2, 4), inplace)(images)
    assert out[1].flatten().tolist() == [1, 0, -0.25]
    assert (out is images) == inplace == (images.sum().item() != 6)


def test_compose_runs_and_prints_its_steps():
    steps = Compose([ToTensor(), Normalize((0.5,), (0.5,)), Lambda(tl.min)])
    assert steps(GREY).item() == -1
    lines = ["Compose(", "ToTensor()", "Normalize(mean=(0.5,), std=(0.5,))", "Lambda()", ")"]
    assert [line.strip() for line in repr(steps).splitlines()] == lines


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ToTensor()(tl.ones(2, 2)), TypeError, "PIL image or an ndarray"),
        (lambda: ToTensor()(PIXELS[None]), ValueError, "expects shape"),
        (lambda: Normalize(0, 1)(Image.fromarray(GREY)), TypeError, "Tensor"),
        (lambda: Normalize(0, 1)(tl.from_numpy(PIXELS)), TypeError, "floating"),
        (lambda: Normalize(0, 1)(tl.ones(2, 2)), ValueError, "expects shape"),
        (lambda: Normalize(0, [0])(tl.ones(1, 2, 2)), ValueError, "must not hold 0"),
        (lambda: Normalize([0] * 3, 1)(tl.ones(1, 2, 2)), RuntimeError, "1 channels"),
        (lambda: Lambda(3), TypeError, "function"),
    ],
)
def test_bad_input_is_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(ModuleNotFoundError, match=r"tinygrad_lite\[vision\]"):
        ToTensor()(Image.fromarray(GREY))


@pytest.mark.parametrize("dtype", [tl.float16, tl.bfloat16])
def test_half_precision_is_floating_point_too(dtype):
    steps = Compose([ToTensor(), Normalize(0.5, 0.25)])
    tl.set_default_dtype(dtype)
    try:
        image, levels = (
            steps(np.array([[0, 255]], np.uint8)),
            tl.vision.transforms.grey_levels(steps),
        )
    finally:
        tl.set_default_dtype(tl.float32)
    assert (image.dtype, image.tolist()) == (dtype, [[[-2, 2]]])
    assert levels[[0, 255]].tolist() == [-2, 2]
