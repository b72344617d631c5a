"""`python -m tinygrad_lite`, each case in a process of its own."""

import os
import subprocess
import sys
import textwrap

import pytest

from tests.support import ROOT, run_python

TRAINING = """
import torch
import torch.nn.functional as F
from torch import nn, optim
from torch.utils.data import TensorDataset, random_split
from torch.utils.data.dataloader import DataLoader

torch.manual_seed(0)
train, _ = random_split(TensorDataset(torch.randn(20, 3), torch.randint(2, (20,))), [0.8, 0.2])
model = nn.Linear(3, 2)
optimizer = optim.SGD(model.parameters(), lr=0.1)
for inputs, labels in DataLoader(train, 5, shuffle=True):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(inputs), labels)
    loss.backward()
    optimizer.step()
    print(loss.item())
"""


@pytest.fixture
def run(tmp_path):
    """Saves `source` as folder/script.py, and runs the command from the folder above."""

    def run(source, *arguments, status=0):
        (tmp_path / "folder").mkdir(exist_ok=True)
        (tmp_path / "folder" / "script.py").write_text(textwrap.dedent(source))
        finished = subprocess.run(
            [sys.executable, "-m", "tinygrad_lite", *(arguments or ["folder/script.py"])],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(ROOT), "TINYGRAD_LITE_KERNELS": "0"},
            capture_output=True,
            text=True,
            timeout=240,
            check=False,
        )
        assert finished.returncode == status, finished.stderr
        return finished

    return run


def test_a_training_script_prints_what_it_does_on_pytorch(real_torch, run, capsys):
    exec(TRAINING, {})
    theirs = [float(line) for line in capsys.readouterr().out.split()]
    assert len(theirs) == 4
    assert [float(line) for line in run(TRAINING).stdout.split()] == pytest.approx(theirs, 1e-5)


def test_a_script_runs_as_under_python(run, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "beside.py").write_text("import torch")
    source = """
        import os, pickle, sys, beside
        class Mine: pass
        assert type(pickle.loads(pickle.dumps(Mine()))) is Mine and os.path.isabs(__file__)
        print(__name__, beside.torch.__name__, *sys.argv)
        sys.exit(7)
    """
    printed = run(source, "folder/script.py", "--help", "-m", status=7).stdout
    assert printed == "__main__ tinygrad_lite folder/script.py --help -m\n"


def test_a_module_runs_by_name(run):
    source = "import sys, torch; print(__name__, torch.__name__, sys.argv[1:])"
    assert run(source, "-m", "folder.script", "a").stdout == "__main__ tinygrad_lite ['a']\n"


def test_served_modules_are_ours_and_not_copies(run):
    source = """
        import torch.nn.functional, torch.optim.lr_scheduler, torch.nn.parameter
        import importlib.util, sys, tinygrad_lite
        from safetensors.torch import load_file, save_file
        assert torch.optim is tinygrad_lite.optim and importlib.util.find_spec("torch")
        assert torch.nn.parameter.Parameter is tinygrad_lite.nn.Parameter
        assert not hasattr(tinygrad_lite, "jit") and not hasattr(torch.nn, "Absent")
        served = [module for name, module in sys.modules.items() if name.startswith("torch.")]
        assert all(module.__name__.startswith("tinygrad_lite.") for module in served)
        save_file({"a": torch.ones(2)}, "a.safetensors")
        print(load_file("a.safetensors"))
    """
    assert run(source).stdout == "{'a': tensor([1., 1.])}\n"


def test_libraries_that_look_for_pytorch_work(run):
    source = """
        import torch
        from matplotlib.figure import Figure
        from scipy import special, stats
        from sklearn import linear_model, metrics, model_selection
        x, y = torch.arange(8.0).view(8, 1), torch.arange(8) // 4
        Figure().subplots().plot(x, y)
        train, _ = model_selection.train_test_split(x, test_size=2)
        guess = linear_model.LogisticRegression().fit(x, y).predict(x)
        print(type(train).__name__, metrics.accuracy_score(y, guess))
        print(special.softmax(y).shape, round(float(stats.pearsonr(x[:, 0], x[:, 0])[0]), 3))
    """
    assert run(source).stdout == "Tensor 1.0\n(8,) 1.0\n"


@pytest.mark.parametrize(
    ("line", "kind", "message"),
    [
        ("torch.jit.save()", "NotImplementedError", "'jit.save': it does not support TorchScript"),
        ("torch.nn.Absent", "AttributeError", "'nn.Absent': it covers only part"),
        ("torch.ones(1).absent", "AttributeError", "'Tensor.absent'"),
        ("import torch.sparse", "ModuleNotFoundError", "'sparse': it does not support sparse"),
        ("from torch.nn import quantized", "ImportError", "'nn.quantized': it does not"),
    ],
)
def test_a_missing_name_is_explained(run, line, kind, message):
    printed = run(f"import torch\n{line}", status=1).stderr
    assert kind in printed
    assert f"tinygrad_lite has no {message}" in printed
    assert printed.count('File "') == printed.count('script.py", line 2') == 1


def test_the_scripts_own_error_is_not_blamed_on_us(run):
    printed = run("import torchlike", status=1).stderr
    assert printed.endswith("No module named 'torchlike'\n")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["absent.py"], 2, "can't open file 'absent.py'"),
        (["-m", "absent"], 1, "No module named absent"),
        (["--absent"], 2, "usage:"),
    ],
)
def test_a_bad_command_line_is_refused(run, arguments, status, message):
    assert message in run("", *arguments, status=status).stderr


def test_importing_the_library_leaves_the_name_torch_alone():
    code = "import sys, tinygrad_lite; print('torch' in sys.modules, 'Alias' in str(sys.meta_path))"
    assert run_python(code) == "False False"
