"""Train a small network to read handwritten digits, and draw its loss curve.

The data is the test set of the UCI "Optical Recognition of Handwritten Digits" collection,
created by E. Alpaydin (1998): 1,797 images of 8×8 pixels, bundled with scikit-learn.
https://archive.ics.uci.edu/ml/datasets/Optical+Recognition+of+Handwritten+Digits
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

import tinygrad_lite as torch
from tinygrad_lite import nn

EPOCHS = 40
BATCH_SIZE = 32


def load_data():
    """Return training and held-out images, with pixels in [0, 1], and then their labels."""
    pixels, labels = load_digits(return_X_y=True)
    images, labels = (pixels / 16).astype("float32"), labels.astype("int64")
    parts = train_test_split(images, labels, test_size=0.25, stratify=labels, random_state=0)
    return [torch.from_numpy(part) for part in parts]


def train_epoch(model, criterion, optimizer, images, labels):
    for batch in torch.randperm(len(images)).split(BATCH_SIZE):
        optimizer.zero_grad()
        loss = criterion(model(images[batch]), labels[batch])
        loss.backward()
        optimizer.step()


def save_curves(curves, path):
    figure = Figure(figsize=(7, 4), dpi=120, layout="constrained")
    axes = figure.subplots()
    for name, losses in curves.items():
        axes.semilogy(range(1, len(losses) + 1), losses, label=name)
    axes.set(title="Handwritten digits", xlabel="epoch", ylabel="cross-entropy")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, format="png")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--output", type=Path, default="loss.png", help="the PNG to write (default: %(default)s)"
    )
    output = parser.parse_args().output
    if output.is_dir() or not output.parent.is_dir():
        parser.error(f"--output must name a file in a folder that exists, got {output}")

    torch.manual_seed(0)
    train_images, test_images, train_labels, test_labels = load_data()
    model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
    criterion = nn.CrossEntropyLoss()
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3, weight_decay=1e-4)

    curves = {"training": [], "held-out": []}
    progress = trange(EPOCHS, desc="training", unit="epoch")
    for _ in progress:
        train_epoch(model, criterion, optimizer, train_images, train_labels)
        with torch.no_grad():
            curves["training"].append(criterion(model(train_images), train_labels).item())
            curves["held-out"].append(criterion(model(test_images), test_labels).item())
        progress.set_postfix(loss=curves["training"][-1], refresh=False)

    with torch.no_grad():
        correct = (model(test_images).argmax(dim=1) == test_labels).sum().item()
    total = len(test_labels)
    print(f"held-out accuracy: {correct / total:.1%} ({correct} of {total})")
    save_curves(curves, output)
    print(f"loss curve: {output}")


if __name__ == "__main__":
    main()
