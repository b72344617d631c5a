"""A variational autoencoder on noisy 8x8 pictures of bars."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Normal, kl_divergence
from torch.utils.data import DataLoader, TensorDataset


class VAE(nn.Module):
    def __init__(self, pixels=64, hidden=64, latent=4):
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Flatten(), nn.Linear(pixels, hidden), nn.ReLU(), nn.Linear(hidden, 2 * latent)
        )
        self.decoder = nn.Sequential(
            nn.Linear(latent, hidden), nn.ReLU(), nn.Linear(hidden, pixels), nn.Unflatten(1, (8, 8))
        )

    def forward(self, images):
        mean, log_variance = self.encoder(images).chunk(2, dim=-1)
        posterior = Normal(mean, log_variance.mul(0.5).exp())
        return self.decoder(posterior.rsample()), posterior


torch.manual_seed(0)
bars = F.one_hot(torch.randint(8, (512, 2)), 8).bool()
images = (bars[:, 0, :, None] | bars[:, 1, None, :]).float()
images = torch.bernoulli(images.clamp(0.02, 0.98))
loader = DataLoader(TensorDataset(images), batch_size=64, shuffle=True)

model = VAE()
optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
for epoch in range(5):
    total = 0.0
    for (batch,) in loader:
        logits, posterior = model(batch)
        error = F.binary_cross_entropy_with_logits(logits, batch, reduction="sum")
        loss = error + kl_divergence(posterior, Normal(0.0, 1.0)).sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    print(f"epoch {epoch} loss {total / len(images):.5f}")

with torch.no_grad():
    samples = model.decoder(torch.randn(16, 4)).sigmoid()
    nearest = torch.cdist(samples.flatten(1), images.flatten(1)).min(dim=1).values
print(f"brightness {samples.mean():.5f} distance to the data {nearest.mean():.5f}")
