"""Train a small network on two spirals, and draw its way down the loss landscape."""

import math

from matplotlib.figure import Figure

import tinygrad_lite as torch
from tinygrad_lite import explain, nn

torch.manual_seed(0)
labels = torch.arange(200) % 2
radius = torch.linspace(0.1, 1, 200)
angle = 2.5 * math.pi * radius + math.pi * labels
points = radius[:, None] * torch.stack([angle.cos(), angle.sin()], dim=1)

model = nn.Sequential(nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 2))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)


def loss():
    return nn.functional.cross_entropy(model(points), labels, label_smoothing=0.02)


path = explain.TrainingPath(model)
for _ in range(300):
    optimizer.zero_grad()
    loss().backward()
    optimizer.step()
    path.record()

along_path = explain.loss_landscape(model, loss, path, steps=41)
at_random = explain.loss_landscape(model, loss, steps=41)
print(along_path)

figure = Figure(figsize=(11, 4.6), layout="constrained")
along_path.plot(figure.add_subplot(1, 2, 1), log=True).set_title("The path that Adam took")
solid = figure.add_subplot(1, 2, 2, projection="3d")
at_random.plot(solid, log=True).set_title("Round the trained weights")
figure.savefig("landscape.png")
print("picture: landscape.png")
