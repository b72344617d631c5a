"""The distribution in as_torch/, put on the path as installing it would."""

import subprocess
import sys
import tomllib

from tests.support import ROOT, run_python

FOLDER = ROOT / "as_torch"


def test_it_needs_nothing_and_cannot_be_published():
    project = tomllib.loads((FOLDER / "pyproject.toml").read_text())["project"]
    assert (project["name"], project["version"]) == ("torch", "2.13.0+lite")
    assert "Private :: Do Not Upload" in project["classifiers"]
    assert "dependencies" not in project


def test_its_import_is_this_library_and_is_not_taken_for_pytorch():
    code = """
        import torch.nn.functional as F
        import torch, tinygrad_lite
        from tests.support import pytorch_is_installed
        print(torch.Tensor is tinygrad_lite.Tensor, F.relu is tinygrad_lite.nn.functional.relu,
               pytorch_is_installed())
    """
    assert run_python(code, PYTHONPATH=str(FOLDER)) == "True True False"


def test_it_says_when_the_library_is_missing():
    command = [sys.executable, "-ESB", "-c", "import torch"]
    errors = subprocess.run(command, cwd=FOLDER, capture_output=True, text=True).stderr
    assert "tinygrad_lite, which is not installed" in errors
