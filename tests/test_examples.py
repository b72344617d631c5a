import importlib.util
import os
import re
import subprocess
import sys

import pytest
from matplotlib.image import imread

from tests.support import ROOT


def run_example(name, folder, *arguments, status=0, runner=()):
    finished = subprocess.run(
        [sys.executable, *runner, ROOT / "examples" / name, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
        timeout=240,
        check=False,
    )
    assert finished.returncode == status, finished.stderr
    return finished


def accuracy(printed):
    correct, total = re.search(r"held-out accuracy: .* \((\d+) of (\d+)\)", printed).groups()
    return int(correct) / int(total)


def test_digits_reaches_96_percent_and_draws_its_loss(tmp_path):
    finished = run_example("digits.py", tmp_path)
    assert accuracy(finished.stdout) >= 0.96
    assert "100%" in finished.stderr
    assert imread(tmp_path / "loss.png").std() > 0


def test_digits_refuses_a_missing_folder_before_training(tmp_path):
    finished = run_example("digits.py", tmp_path, "--output", "absent/loss.png", status=2)
    assert "folder that exists" in finished.stderr
    assert not finished.stdout


@pytest.mark.slow
def test_cnn_reaches_98_percent(tmp_path):
    assert accuracy(run_example("cnn.py", tmp_path).stdout) >= 0.98


def test_xor_learns_the_truth_table(tmp_path):
    rows = re.findall(r"(\d) xor (\d) = (\S+)", run_example("xor.py", tmp_path).stdout)
    assert len(set(rows)) == 4
    for a, b, probability in rows:
        assert abs(float(probability) - (a != b)) < 0.01


def test_iris_reaches_93_percent(tmp_path):
    assert accuracy(run_example("iris.py", tmp_path).stdout) >= 0.93


def test_own_loss_finds_the_quantile(tmp_path):
    assert run_example("own_loss.py", tmp_path).stdout.split()[-1] == "1.96"


def test_own_row_losses_learn_from_noisy_labels(tmp_path):
    scores = re.findall(r"(\d+)%", run_example("own_row_losses.py", tmp_path).stdout)
    assert len(scores) == 4
    assert min(map(int, scores)) >= 90


@pytest.mark.slow
def test_physics_informed_solves_the_heat_equation(tmp_path):
    printed = run_example("physics_informed.py", tmp_path).stdout
    after_adam, after_lbfgs = map(float, re.findall(r": (\S+)", printed))
    assert after_lbfgs < min(0.01, after_adam / 2)


@pytest.mark.slow
def test_names_beats_letter_frequencies_and_invents_words(tmp_path):
    baseline, loss, invented = run_example("names.py", tmp_path).stdout.splitlines()
    assert float(loss.split()[-1]) < float(baseline.split()[-1]) - 0.2
    assert len(set(invented.split()[1:])) >= 10


@pytest.mark.slow
def test_finetune_learns_to_tell_topics_apart(tmp_path):
    if importlib.util.find_spec("accelerate") is None:
        pytest.skip("the ecosystem extra is not installed")
    printed = run_example("finetune.py", tmp_path, runner=["-m", "tinygrad_lite"]).stdout
    assert accuracy(printed) >= 0.8
    assert (tmp_path / "finetuned" / "model.safetensors").exists()
