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


def test_flush_writes_every_event(tmp_path):
    with SummaryWriter(tmp_path, max_queue=100) as writer:
        for step in range(30):
            writer.add_scalar("loss", 1.0, step)
            writer.add_scalars("both", {"last": 1.0}, step)
            writer.flush()
            assert logged(tmp_path)["loss"][0] == logged(tmp_path / "both/last")["both"][0] == step
    writer.flush()


def test_tags_are_kept_as_given(tmp_path):
    tags = [f"/Top {number} (é, %)" for number in range(5)]
    with SummaryWriter(tmp_path) as writer:
        writer.add_scalar(tags[0], 1)
        writer.add_histogram(tags[1], tl.ones(2))
        writer.add_image(tags[2], tl.ones(3, 1, 1))
        writer.add_images(tags[3], tl.ones(1, 3, 1, 1))
        writer.add_image_with_boxes(tags[4], tl.ones(3, 4, 4), tl.tensor([[0, 0, 1, 1]]))
        writer.add_scalars("a b", {"c": 1})
        writer.add_hparams({"lr": 1}, {"best loss": 1}, run_name="run")
    assert list(logged(tmp_path)) == tags
    assert "a b" in logged(tmp_path / "a b" / "c")
    assert "best loss" in logged(tmp_path / "run")


def test_images_are_clipped(tmp_path):
    row = tl.tensor([[[-0.1, 0.5, 1.1]]])
    with SummaryWriter(tmp_path) as writer:
        writer.add_image("one", row)
        writer.add_images("batch", row[None].double())
        writer.add_image_with_boxes("boxes", row, tl.zeros(0, 4))
        writer.add_image("bytes", tl.tensor([[0, 127, 255]], dtype=tl.uint8), dataformats="HW")
    found = logged(tmp_path)
    assert len(found) == 4
    for _, value in found.values():
        image = Image.open(io.BytesIO(value.image.encoded_image_string))
        assert [image.getpixel((x, 0))[0] for x in range(3)] == [0, 127, 255]
