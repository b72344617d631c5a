"""Train one classifier on several processes. This needs the `distributed` extra.

mpiexec -n 2 python examples/data_parallel.py
"""

import tinygrad_lite as torch
import tinygrad_lite.distributed as dist
from tinygrad_lite import nn
from tinygrad_lite.utils.data import DataLoader, DistributedSampler, TensorDataset

dist.init_process_group()
torch.manual_seed(0)
points = torch.randn(2048, 2)
dataset = TensorDataset(points, (points.norm(dim=1) > 1.2).long())
sampler = DistributedSampler(dataset)
loader = DataLoader(dataset, batch_size=32, sampler=sampler)

network = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 2))
model = nn.parallel.DistributedDataParallel(network)
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

for epoch in range(5):
    sampler.set_epoch(epoch)
    total = torch.zeros(())
    for x, y in loader:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        total += loss.detach() / len(loader)
    dist.all_reduce(total, dist.ReduceOp.AVG)
    if dist.get_rank() == 0:
        print(f"epoch {epoch}: loss {total:.3f} on {dist.get_world_size()} ranks")

dist.destroy_process_group()
