import gzip
import struct
import tracemalloc

import numpy as np
import pytest

import tinygrad_lite as tl
from tinygrad_lite.utils.data import DataLoader, Subset, default_collate
from tinygrad_lite.vision.datasets import MNIST, FashionMNIST
from tinygrad_lite.vision.transforms import Compose, Lambda, Normalize, ToTensor

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


@pytest.mark.parametrize("kind", [MNIST, FashionMNIST])
def test_one_download_fetches_both_splits(tmp_path, server, arrays, files, capsys, kind):
    server.use("good")
    train = kind(tmp_path, download=True)
    assert "100%" in capsys.readouterr().err
    np.testing.assert_array_equal(train.data, arrays[IMAGES], strict=True)
    np.testing.assert_array_equal(train.targets, arrays[LABELS].astype("int64"), strict=True)
    assert len(kind(tmp_path, train=False)) == 7
    saved = {path.name: path.read_bytes() for path in (tmp_path / kind.__name__ / "raw").iterdir()}
    assert saved == files | server.archives
    kind(tmp_path, download=True)
    assert len(server.requested) == 4


@pytest.mark.parametrize(
    ("manner", "message"), [("absent", "404"), ("cut", "IncompleteRead"), ("altered", "SHA256")]
)
def test_a_bad_mirror_leaves_no_file_and_the_next_is_tried(tmp_path, server, manner, message):
    server.use(manner)
    with pytest.raises(RuntimeError, match=f"could not download {IMAGES}.gz:\n.*{message}"):
        MNIST(tmp_path, download=True)
    assert not list((tmp_path / "MNIST" / "raw").iterdir())
    server.use(manner, "good")
    assert len(MNIST(tmp_path, download=True)) == 23


def test_only_a_damaged_archive_is_downloaded_again(tmp_path, raw, server):
    server.use("good")
    for name, body in server.archives.items():
        (raw / name).with_suffix("").unlink()
        (raw / name).write_bytes(body[:-1] if LABELS in name else body)
    assert len(MNIST(tmp_path, download=True)) == 23
    assert server.requested == [f"/good/{LABELS}.gz"]


@pytest.mark.parametrize("zipped", [False, True])
def test_an_existing_folder_gives_pil_images_and_ints(tmp_path, raw, arrays, zipped):
    for path in list(raw.iterdir()) * zipped:
        path.with_suffix(".gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    before = sorted(raw.iterdir())
    dataset = MNIST(str(tmp_path))
    image, label = dataset[-1]
    assert (image.mode, type(label), label) == ("L", int, arrays[LABELS][-1])
    np.testing.assert_array_equal(image, arrays[IMAGES][-1])
    assert len(list(dataset)) == 23
    assert dataset.class_to_idx["3 - three"] == 3
    assert repr(dataset).startswith("Dataset MNIST\n    Number of datapoints: 23\n")
    with pytest.warns(UserWarning, match="targets"):
        assert dataset.train_labels is dataset.targets
    assert sorted(raw.iterdir()) == before


def test_missing_files_are_reported_and_nothing_is_made(tmp_path):
    with pytest.raises(RuntimeError, match=r"Dataset not found.*download=True"):
        MNIST(tmp_path)
    assert not list(tmp_path.iterdir())


DAMAGE = {
    "should have 16 bytes": lambda good: good[:9],
    "should start with": lambda good: b"<!DOCTYPE html>" + good,
    "should have shape": lambda good: good[:8] + struct.pack(">II", 14, 56) + good[16:],
    "holds 18031": lambda good: good[:-1],
    "holds 18033": lambda good: good + b"\0",
    "promises 3367254359280": lambda good: good[:4] + b"\xff" * 4 + good[8:] + bytes(20 << 20),
}


@pytest.mark.parametrize("message", DAMAGE)
@pytest.mark.parametrize("zipped", [False, True])
def test_a_damaged_file_is_refused_before_allocating(tmp_path, raw, files, message, zipped):
    (raw / IMAGES).unlink()
    contents = DAMAGE[message](files[IMAGES])
    path = raw / (IMAGES + ".gz" * zipped)
    path.write_bytes(gzip.compress(contents, 1) if zipped else contents)
    tracemalloc.start()
    try:
        with pytest.raises(RuntimeError, match=f"{path.name} is damaged.*{message}"):
            MNIST(tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "damage", [lambda gz: gz[:-20], lambda gz: gz[2:], lambda gz: gz[:99] + bytes(9) + gz[108:]]
)
def test_a_damaged_archive_is_refused(tmp_path, raw, files, damage):
    (raw / IMAGES).unlink()
    (raw / f"{IMAGES}.gz").write_bytes(damage(gzip.compress(files[IMAGES])))
    with pytest.raises(RuntimeError, match="is damaged"):
        MNIST(tmp_path)


def test_labels_must_suit_the_images(tmp_path, raw, files):
    (raw / LABELS).write_bytes(files["t10k-labels-idx1-ubyte"])
    with pytest.raises(RuntimeError, match=r"23 images, but .* 7 labels"):
        MNIST(tmp_path)
    (raw / LABELS).write_bytes(files[LABELS][:-1] + b"\x0a")
    with pytest.raises(RuntimeError, match="label 10"):
        MNIST(tmp_path)


class Flipping(Normalize):
    def forward(self, tensor):
        return super().forward(tensor).flip(-1)


def hooked():
    step = Normalize(0, 1)
    step.register_forward_hook(lambda module, inputs, output: output.flip(-1))
    return step


@pytest.mark.parametrize(
    ("steps", "whole_batches"),
    [
        ([], True),
        ([Normalize((0.1307,), (0.3081,))], True),
        ([Compose([Normalize(0.5, 0.3, inplace=True), Normalize([0.1], tl.tensor([3.0]))])], True),
        ([Lambda(tl.flatten)], False),
        ([Normalize(tl.arange(28.0).expand(28, 28), 1)], False),
        ([Flipping(0, 1)], False),
        ([hooked()], False),
    ],
)
@pytest.mark.parametrize("target_transform", [None, lambda label: label / 2])
def test_batches_equal_collated_samples(tmp_path, raw, steps, whole_batches, target_transform):
    dataset = MNIST(tmp_path, True, Compose([ToTensor(), *steps]), target_transform)
    dataset.data, dataset.targets = dataset.data[2:], dataset.targets[2:].tolist()
    assert (dataset.__batch_reader__() is not None) == whole_batches

    def epoch(**options):
        tl.manual_seed(0)
        return list(DataLoader(Subset(dataset, range(1, 20)), 8, shuffle=True, **options))

    one_by_one = epoch(collate_fn=lambda samples: default_collate(samples))
    for batch, expected in zip(epoch(), one_by_one, strict=True):
        assert type(batch) is list
        for got, want in zip(batch, expected, strict=True):
            np.testing.assert_array_equal(got.numpy(), want.numpy(), strict=True)
            assert got.is_contiguous()
