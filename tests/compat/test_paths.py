import importlib

import pytest

import tinygrad_lite as tl


@pytest.mark.parametrize(
    "path", ["cuda", "accelerator", "backends", "backends.cudnn", "autograd.variable"]
)
def test_a_module_is_importable_from_where_pytorch_has_it(path):
    module = tl
    for name in path.split("."):
        module = getattr(module, name)
    assert importlib.import_module(f"tinygrad_lite.{path}") is module
