"""What only `torch` has. Serving it changes a whole process, so each test starts its own."""

import subprocess
import sys
import textwrap

import pytest

from tinygrad_lite.compat.version import VERSION


@pytest.fixture
def run(tmp_path):
    def run(source, runner=("-m", "tinygrad_lite")):
        (tmp_path / "script.py").write_text(textwrap.dedent(source))
        command = [sys.executable, *runner, tmp_path / "script.py"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr

    return run


def test_every_row_is_served_as_torch_alone(run):
    run("""
        import importlib.metadata, importlib.util, operator, sys
        import pytest, tinygrad_lite, torch
        from tinygrad_lite.compat.names import TABLE

        before = set(dir(tinygrad_lite))
        for path in filter(None, TABLE):
            module = operator.attrgetter(path)(torch)
            assert importlib.import_module(f"torch.{path}") is module
            assert not hasattr(module, "unheard_of"), path
        assert set(dir(tinygrad_lite)) == before and "tinygrad_lite.jit" not in sys.modules
        assert not hasattr(tinygrad_lite.cuda, "Stream")
        assert not hasattr(tinygrad_lite.utils, "_pytree")
        assert importlib.metadata.version("torch") == torch.__version__ == "2.13.0+lite"
        assert tinygrad_lite.__version__.startswith("0.")
        assert importlib.util.find_spec("torch")
        assert not importlib.util.find_spec("torch.unheard_of")

        from torch.distributed import nn
        from torch.nn.grad import conv2d_input
        from torch.nn.parallel._functions import Broadcast
        assert torch.cuda.OutOfMemoryError is torch.OutOfMemoryError
        assert not torch.utils.backcompat.broadcast_warning.enabled

        layer = torch.nn.modules.conv.Conv2d(1, 1, 1)
        assert torch.jit.script(layer) is torch.compiler.disable(recursive=False)(layer) is layer
        assert not isinstance(layer, torch.jit.ScriptModule) and not torch.xpu.is_available()
        with pytest.raises(NotImplementedError, match="'onnx.export'.*ONNX"):
            torch.onnx.export(layer)
        with pytest.raises(OSError, match="compiled against"):
            torch.ops.load_library("a.so")
        assert torch._C._nn._parse_to("cpu", torch.int8)[:2] == (torch.device("cpu"), torch.int8)
    """)


def test_what_a_program_sets_on_torch_holds_until_undone(run):
    run("""
        from unittest import mock
        import tinygrad_lite, torch

        ones = torch.ones
        with mock.patch("torch.ones", 1), mock.patch("torch.cuda.is_available", 2):
            from torch.cuda import is_available
            assert (torch.ones, tinygrad_lite.ones, is_available) == (1, 1, 2)
        assert torch.ones is tinygrad_lite.ones is ones and not torch.cuda.is_available()
        with mock.patch("torch.jit", 3), mock.patch("torch.Stream", 4):
            assert (torch.jit, torch.Stream) == (3, 4)
        assert torch.jit.script and not {"jit", "Stream"} & set(dir(tinygrad_lite))
        torch.backends.cudnn.benchmark = torch.mine = True
        assert tinygrad_lite.backends.cudnn.benchmark and tinygrad_lite.mine
        del torch.mine
        assert not hasattr(torch, "mine")
    """)


def test_a_function_that_uses_the_table_compiles(run):
    run("""
        import torch

        @torch.compile(fullgraph=True)
        def f(x):
            torch._assert(x.ndim == 1, "not a vector")
            return x if torch.jit.is_scripting() else torch.nn.functional.relu(torch.neg(x))

        assert [f(torch.tensor([-n])).item() for n in (1.0, 2.0, 3.0, 4.0)] == [1, 2, 3, 4]
    """)


def test_a_package_named_torch_can_install_the_names(run, tmp_path):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").write_text(
        "from tinygrad_lite.compat.aliases import install\ninstall()\ninstall()"
    )
    source = """
        import torch.nn.functional as F
        import torch, tinygrad_lite
        assert F.relu is tinygrad_lite.nn.functional.relu and torch.__version__ > "2"
    """
    run(source, runner=())


def test_the_version_compares_as_one():
    assert "2.9" < VERSION < "2.13.1"
    assert (2, 13) <= VERSION < (3,)
    assert "2.13.0.dev1" < VERSION < "2.14.0a0"
    assert VERSION not in ("2.13.0", "unknown", None)
    assert VERSION.split("+") == ["2.13.0", "lite"]


def test_each_layer_is_in_the_module_where_pytorch_has_it(run, real_torch):
    layers = vars(real_torch.nn).items()
    homes = [(kind.__module__, name) for name, kind in layers if isinstance(kind, type)]
    run(f"""
        from importlib import import_module
        from torch import nn

        for home, name in {homes}:
            if hasattr(nn, name):
                assert getattr(import_module(home), name) is getattr(nn, name), name
        projection = nn.MultiheadAttention(2, 1).out_proj
        assert type(projection) is nn.modules.linear.NonDynamicallyQuantizableLinear
    """)
