"""Programs for torchvision and timm, on small images and models."""

import pickle
import random
import struct
from pathlib import Path

import numpy as np
import timm.optim
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, models, ops, transforms, tv_tensors, utils
from torchvision.transforms import v2

PIXELS = np.random.default_rng(0).integers(256, size=(24, 30, 3), dtype=np.uint8)
PICTURE = Image.fromarray(PIXELS)
BOXES = torch.tensor([[2.0, 3, 15, 20], [10, 5, 28, 18]])


def augmentations(module):
    return [
        module.Resize(13),
        module.RandomResizedCrop(16),
        module.RandomCrop(20, padding=2, padding_mode="reflect"),
        module.RandomHorizontalFlip(1),
        module.RandomAffine(20, (0.1, 0.1), (0.9, 1.1), 5),
        module.RandomRotation(30, module.InterpolationMode.BILINEAR, expand=True),
        module.ColorJitter(0.4, 0.4, 0.4, 0.1),
    ]


def case_transforms():
    floats, results = transforms.ToTensor()(PICTURE), []
    for module in (transforms, v2):
        for transform in augmentations(module):
            results += [np.asarray(transform(PICTURE)), transform(floats)]
        results += [module.GaussianBlur(3)(floats), module.RandomErasing(1, value="random")(floats)]
    return results


def case_bytes():
    image = v2.ToImage()(PICTURE)
    steps = v2.RandomResizedCrop(16), v2.RandomEqualize(1), v2.RandomPosterize(3, 1), v2.Pad(1)
    return [step(image) for step in steps]


def case_tv_tensors():
    sample = {
        "image": v2.ToImage()(PICTURE),
        "boxes": tv_tensors.BoundingBoxes(BOXES, format="XYXY", canvas_size=(24, 30)),
        "mask": tv_tensors.Mask(PIXELS[..., 0] // 64),
        "labels": torch.tensor([1, 2]),
    }
    steps = [v2.RandomZoomOut(), v2.RandomIoUCrop(), v2.Resize(16), v2.SanitizeBoundingBoxes()]
    sample = v2.Compose(steps)(sample)
    return sample, [type(value).__name__ for value in sample.values()], sample["boxes"].canvas_size


def case_datasets():
    for index in range(4):
        Path(f"photos/{index % 2}").mkdir(parents=True, exist_ok=True)
        PICTURE.rotate(20 * index).save(f"photos/{index % 2}/{index}.png")
    (raw := Path("MNIST/raw")).mkdir(parents=True)
    for split in ("train", "t10k"):
        header = struct.pack(">4I", 0x803, 2, 28, 28)
        (raw / f"{split}-images-idx3-ubyte").write_bytes(header + PIXELS.tobytes()[: 2 * 784])
        (raw / f"{split}-labels-idx1-ubyte").write_bytes(struct.pack(">2I2B", 0x801, 2, 7, 3))

    class Cifar(datasets.CIFAR10):  # without the real files' checksums
        base_folder, train_list, test_list = ".", (("batch", None),), ()
        meta = datasets.CIFAR10.meta | {"filename": "batch", "md5": None}

    batch = {"data": np.resize(PIXELS, (2, 3072)), "labels": [1, 0], "label_names": ["a", "b"]}
    Path("batch").write_bytes(pickle.dumps(batch))
    steps = [transforms.RandomCrop(8), transforms.ToTensor(), transforms.Normalize(0.5, 0.2)]
    kinds = (datasets.ImageFolder, "photos"), (datasets.MNIST, "."), (Cifar, ".")
    sets = [kind(root, transform=transforms.Compose(steps)) for kind, root in kinds]
    return [list(DataLoader(data, 2, shuffle=True)) for data in sets]


def case_utils():
    images = torch.rand(5, 1, 6, 6)
    utils.save_image(images, "grid.png", nrow=3)
    return (
        np.asarray(Image.open("grid.png")),
        utils.make_grid(images, normalize=True, scale_each=True),
        utils.draw_bounding_boxes(v2.ToImage()(PICTURE), BOXES),
        ops.generalized_box_iou(BOXES, BOXES),
    )


def step(model, size=32):
    images = torch.randn(4, 3, size, size)
    logits = model(images)
    nn.functional.cross_entropy(logits, torch.arange(4)).backward()
    return logits, list(model.parameters())[-2].grad, model.eval()(images)


def case_models():
    return [
        step(models.MobileNetV2(4, 0.25, [[1, 16, 1, 1], [2, 24, 2, 2]])),
        step(models.DenseNet(4, (2, 2), 8, num_classes=4)),
        step(models.SwinTransformer([4, 4], 8, [2, 2], [2, 2], [4, 4], num_classes=4)),
    ]


def case_timm_models():
    names = "test_resnet", "test_efficientnet", "test_convnext", "test_nfnet"
    vit = timm.create_model("test_vit", num_classes=4, img_size=32, drop_path_rate=0.1)
    return step(vit), [step(timm.create_model(name, num_classes=4), 64) for name in names]


def case_timm_data():
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002, as timm draws from it
    transform = timm.data.create_transform(16, True, auto_augment="rand-m9", re_prob=0.5)
    images = torch.stack([transform(PICTURE) for _ in range(4)])
    return timm.data.Mixup(1, 1, num_classes=4)(images, torch.arange(4))


def case_timm_optimizers():
    results = []
    for name in ("adamw", "lamb", "lion", "adafactor", "adan", "lookahead_sgd"):
        model = nn.Linear(4, 3)
        optimizer = timm.optim.create_optimizer_v2(model, name, lr=0.01, weight_decay=0.01)
        average = timm.utils.ModelEmaV3(model, decay=0.5)
        for _ in range(7):
            optimizer.zero_grad()
            model(torch.randn(6, 4)).square().mean().backward()
            optimizer.step()
            average.update(model)
        results.append(average.module.state_dict())
    return results
