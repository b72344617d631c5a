import os
import subprocess
import sys

from tests.support import ROOT

SCRIPT = """
import tinygrad_lite.compat.aliases
tinygrad_lite.compat.aliases._has_torchvision = lambda: False
import torch, torchvision, torchvision.transforms as transforms
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.writer import SummaryWriter as Same
from torchvision.datasets.mnist import MNIST

assert Same is SummaryWriter and MNIST is torchvision.datasets.MNIST
images, _ = next(iter(torch.utils.data.DataLoader(MNIST(".", transform=transforms.ToTensor()), 4)))
with SummaryWriter("log") as writer:
    writer.add_scalar("brightness", images.mean(), 0)
print(torchvision.__name__, images.shape)
transforms.Absent
"""


def test_the_runner_serves_torchvision_and_tensorboard(tmp_path, raw):
    (tmp_path / "script.py").write_text(SCRIPT)
    finished = subprocess.run(
        [sys.executable, "-m", "tinygrad_lite", "script.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT), "TINYGRAD_LITE_KERNELS": "0"},
        capture_output=True,
        text=True,
        timeout=240,
        check=False,
    )
    assert finished.stdout == "tinygrad_lite.vision torch.Size([4, 1, 28, 28])\n", finished.stderr
    assert "tinygrad_lite has no 'vision.transforms.Absent'" in finished.stderr
    assert b"brightness" in next((tmp_path / "log").iterdir()).read_bytes()
