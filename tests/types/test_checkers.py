"""What mypy and pyright, and so editors, make of programs that use the library."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

PROGRAM = Path(__file__).with_name("training.py")
PRELUDE = """\
import tinygrad_lite as torch
import tinygrad_lite.nn.functional as F
from tinygrad_lite import nn
x = torch.ones(2)
"""
MISTAKES = """\
torch.rnadn
nn.Lineer
F.rleu
nn.init.zeroes_
torch.optim.Adma
torch.optim.lr_scheduler.SteppLR
torch.linalg.nrom
torch.special.erff
torch.distributions.Nromal
torch.utils.data.DataLoder
torch.testing.assert_clsoe
torch.autograd.gard
x.shpae
x.exp__()
torch.exp(inptu=x)
torch.exp(x, x)
torch.zeros(2, dtpye=torch.int64)
torch.cat([x], dmi=0)
torch.reshape(x, (2,), out=x)
x.argmax(dmi=0)
x.add_(x, aplha=2)
x.unsqueeze_("0")
x.max().values
x.grad.sum()
nn.LSTM(2, 2, bidirectoinal=True)
nn.Linear(2, 2)(x, x)
F.cross_entropy(x)
""".splitlines()


def _with_torch(source):
    return source.replace("tinygrad_lite as torch", "torch").replace("tinygrad_lite", "torch")


def _every_public_name():
    supported = runpy.run_path(str(ROOT / "docs" / "supported.py"))
    lines = ["import tinygrad_lite", "import tinygrad_lite.testing.strategies"]
    for title, owner in supported["owners"]().items():
        path = title if title.startswith("tinygrad_lite") else f"tinygrad_lite.{title}"
        lines += [f"print({path}.{name})" for name in supported["public_names"](owner)]
    assert len(lines) > 1500
    return "\n".join(lines)


def _mypy(folder, files):
    command = [sys.executable, "-m", "mypy", "--strict", "--output=json", *files]
    environment = os.environ | {"MYPYPATH": str(folder)}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    found = map(json.loads, done.stdout.splitlines())
    return [(x["file"], x["line"], x["message"]) for x in found if x["severity"] == "error"]


def _pyright(folder, files):
    settings = {"extraPaths": [str(ROOT)], "reportPrivateImportUsage": "error"}
    (folder / "pyrightconfig.json").write_text(json.dumps(settings))
    # With `--outputjson`, the launcher does not ask the network for newer versions.
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable]
    done = subprocess.run([*command, *files], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    found = json.loads(done.stdout)["generalDiagnostics"]
    errors = [x for x in found if x["severity"] == "error"]
    return [(x["file"], x["range"]["start"]["line"] + 1, x["message"]) for x in errors]


@pytest.fixture(scope="module")
def programs():
    mistakes = PRELUDE + "\n".join(f"print({line})" for line in MISTAKES)
    return {
        "mistakes": mistakes,
        "mistakes_with_torch": _with_torch(mistakes),
        "training": PROGRAM.read_text(),
        "training_with_torch": _with_torch(PROGRAM.read_text()) + "torch.jit.script(doubled)\n",
        "names": _every_public_name(),
    }


@pytest.mark.slow
@pytest.mark.parametrize("check", [_mypy, _pyright], ids=["mypy", "pyright"])
def test_every_mistake_is_reported_and_nothing_else(check, programs, tmp_path):
    pytest.importorskip(check.__name__[1:])
    shutil.copytree(ROOT / "as_torch" / "torch-stubs", tmp_path / "torch")
    for name, source in programs.items():
        (tmp_path / f"{name}.py").write_text(source)
    errors = check(tmp_path, [str(tmp_path / f"{name}.py") for name in programs])

    first = PRELUDE.count("\n") + 1
    lines = dict(enumerate(MISTAKES, first))
    wanted = {(name, at) for name in programs if "mistakes" in name for at in lines}
    found = {(Path(file).stem, line): message for file, line, message in errors}
    problems = [f"{place}: {message}" for place, message in found.items() if place not in wanted]
    problems += [f"{name}: missed {lines[at]}" for name, at in sorted(wanted - found.keys())]
    assert not problems, "\n".join(problems)


@pytest.mark.slow
def test_the_typed_program_runs():
    runpy.run_path(str(PROGRAM), run_name="__main__")


def test_the_stubs_are_current():
    stubs = runpy.run_path(str(ROOT / "tools" / "stubs.py"))["render"]()
    stale = [str(file) for file, text in stubs.items() if file.read_text("utf-8") != text]
    assert stale == [], "run python tools/stubs.py"
