"""Tell three species of iris apart by four measurements, with a custom module.

The data is from R. A. Fisher, "The use of multiple measurements in taxonomic problems" (1936),
donated to the UCI repository by Michael Marshall: 150 flowers, bundled with scikit-learn.
"""

from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

import tinygrad_lite as torch
import tinygrad_lite.nn.functional as F
from tinygrad_lite import nn


class Classifier(nn.Module):
    """Standardises the measurements, and returns the log-probability of each species."""

    def __init__(self, mean, std):
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean))
        self.register_buffer("std", torch.tensor(std))
        self.hidden = nn.Linear(4, 16)
        self.output = nn.Linear(16, 3)

    def forward(self, x):
        x = F.relu(self.hidden((x - self.mean) / self.std))
        return F.log_softmax(self.output(x), dim=1)


torch.manual_seed(0)
x, y = load_iris(return_X_y=True)
parts = train_test_split(x.astype("float32"), y, test_size=0.3, stratify=y, random_state=0)
train_x, test_x, train_y, test_y = map(torch.from_numpy, parts)

model = Classifier(train_x.numpy().mean(axis=0), train_x.numpy().std(axis=0))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

for _ in range(200):
    optimizer.zero_grad()
    loss = F.nll_loss(model(train_x), train_y)
    loss.backward()
    optimizer.step()

with torch.no_grad():
    correct = (model(test_x).argmax(dim=1) == test_y).sum().item()
print(f"held-out accuracy: {correct / len(test_y):.1%} ({correct} of {len(test_y)})")
