"""Train a small convolutional network to read handwritten digits.

The data is the test set of the UCI "Optical Recognition of Handwritten Digits" collection,
created by E. Alpaydin (1998): 1,797 images of 8×8 pixels, bundled with scikit-learn.
https://archive.ics.uci.edu/ml/datasets/Optical+Recognition+of+Handwritten+Digits
"""

import argparse

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

import tinygrad_lite as torch
from tinygrad_lite import nn
from tinygrad_lite.utils.data import DataLoader, TensorDataset

EPOCHS = 20


def load_data():
    """Return training and held-out images of shape (N, 1, 8, 8), and then their labels."""
    pixels, labels = load_digits(return_X_y=True)
    images, labels = (pixels / 16).astype("float32").reshape(-1, 1, 8, 8), labels.astype("int64")
    parts = train_test_split(images, labels, test_size=0.25, stratify=labels, random_state=0)
    return [torch.from_numpy(part) for part in parts]


def block(in_channels, out_channels):
    convolution = nn.Conv2d(in_channels, out_channels, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.ReLU())


def make_model():
    return nn.Sequential(
        block(1, 16),
        block(16, 32),
        nn.MaxPool2d(2),
        block(32, 64),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.25),
        nn.Linear(64 * 2 * 2, 10),
    )


def train(model, images, labels):
    loader = DataLoader(TensorDataset(images, labels), batch_size=32, shuffle=True, drop_last=True)
    criterion = nn.CrossEntropyLoss(label_smoothing=0.1)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, EPOCHS * len(loader))
    for _ in trange(EPOCHS, desc="training", unit="epoch"):
        for batch, targets in loader:
            optimizer.zero_grad()
            criterion(model(batch), targets).backward()
            optimizer.step()
            schedule.step()


@torch.no_grad()
def count_correct(model, images, labels):
    return (model.eval()(images).argmax(dim=1) == labels).sum().item()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0, help="for weights, batches and dropout")
    torch.manual_seed(parser.parse_args().seed)

    train_images, test_images, train_labels, test_labels = load_data()
    model = make_model()
    train(model, train_images, train_labels)
    correct, total = count_correct(model, test_images, test_labels), len(test_labels)
    print(f"held-out accuracy: {correct / total:.1%} ({correct} of {total})")


if __name__ == "__main__":
    main()
