"""Learn exclusive or, which no network can do without a hidden layer."""

import tinygrad_lite as torch
from tinygrad_lite import nn

torch.manual_seed(0)
inputs = torch.tensor([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
targets = torch.tensor([[0.0], [1.0], [1.0], [0.0]])

model = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1), nn.Sigmoid())
criterion = nn.BCELoss()
optimizer = torch.optim.SGD(model.parameters(), lr=0.5, momentum=0.9)

for _ in range(500):
    optimizer.zero_grad()
    loss = criterion(model(inputs), targets)
    loss.backward()
    optimizer.step()

with torch.no_grad():
    for (a, b), (probability,) in zip(inputs.tolist(), model(inputs).tolist(), strict=True):
        print(f"{a:.0f} xor {b:.0f} = {probability:.3f}")
