import io
import struct

import pytest
from PIL import Image
from tensorboardX.proto.event_pb2 import Event

import tinygrad_lite as tl
from tinygrad_lite.utils.tensorboard import SummaryWriter


def logged(folder):
    """Return the step and the value of each tag in the folder's event file."""
    (path,) = folder.glob("events.*")
    stream, found = io.BytesIO(path.read_bytes()), {}
    while header := stream.read(12):  # a length and its checksum
        event = Event.FromString(stream.read(struct.unpack("<QI", header)[0] + 4)[:-4])
        found |= {value.tag: (event.step, value) for value in event.summary.value}
    return found


def test_tensors_are_logged(tmp_path):
    weight = tl.nn.Parameter(tl.arange(4.0))
    with SummaryWriter(log_dir=tmp_path) as writer:
        assert writer.log_dir == writer.get_logdir() == str(tmp_path)
        writer.add_scalar("loss", weight.mean(), tl.tensor(7))
        writer.add_scalars("both", {"last": weight[3:]}, 2)
        writer.add_histogram("weight", values=weight)
        writer.add_image("image", tl.ones(1, 2, 5))
        writer.add_images("list", [tl.ones(3, 2, 5)] * 2, dataformats="CHW")
        writer.add_images("batch", tl.ones(2, 3, 2, 5))
        writer.add_pr_curve("curve", tl.tensor([0, 1]), tl.tensor([0.2, 0.9]))
        writer.add_hparams({"lr": tl.tensor(0.5)}, {"best": weight.max()}, run_name="run")
        writer.add_embedding(weight.view(2, 2), tl.tensor([8, 9]))
    found = logged(tmp_path)
    assert (found["loss"][0], found["loss"][1].simple_value) == (7, 1.5)
    assert found["weight"][1].histo.sum == 6
    image = Image.open(io.BytesIO(found["image"][1].image.encoded_image_string))
    assert (image.size, image.getpixel((0, 0))) == ((5, 2), (255, 255, 255))
    assert found["list"][1].image == found["batch"][1].image
    assert "curve" in found
    assert logged(tmp_path / "both" / "last")["both"][1].simple_value == 3
    assert logged(tmp_path / "run")["best"][1].simple_value == 3
    assert (tmp_path / "00000" / "default" / "metadata.tsv").read_text() == "8\n9\n"


def test_what_cannot_be_logged_says_so(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        with pytest.raises(NotImplementedError, match="TorchScript"):
            writer.add_graph(tl.nn.ReLU(), tl.ones(1))
        with pytest.raises(NotImplementedError, match="hparam_domain_discrete"):
            writer.add_hparams({"a": 1}, {}, {"a": [1, 2]})
