"""Solve the heat equation with a network whose loss is the equation itself.

    u_t = u_xx / pi^2,   u(x, 0) = sin(pi x),   u(0, t) = u(1, t) = 0

The network sees no solution inside the unit square. Adam brings it near, and L-BFGS finishes.
"""

import tinygrad_lite as torch
from tinygrad_lite import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(2, 20), nn.Tanh(), nn.Linear(20, 20), nn.Tanh(), nn.Linear(20, 1))

x = torch.rand(256, 1, requires_grad=True)
t = torch.rand(256, 1, requires_grad=True)
line, zeros, ones = torch.linspace(0, 1, 32).unsqueeze(1), torch.zeros(32, 1), torch.ones(32, 1)
edge_x, edge_t = torch.cat([line, zeros, ones]), torch.cat([zeros, line, line])
edge_u = torch.cat([torch.sin(torch.pi * line), zeros, zeros])


def temperature(x, t):
    return model(torch.cat([x, t], dim=1))


def closure():
    model.zero_grad()
    # Each row depends on its own point alone, so the gradient of the sum holds every slope.
    u_x, u_t = torch.autograd.grad(temperature(x, t).sum(), (x, t), create_graph=True)
    (u_xx,) = torch.autograd.grad(u_x.sum(), x, create_graph=True)
    equation = (u_t - u_xx / torch.pi**2).square().mean()
    loss = equation + nn.functional.mse_loss(temperature(edge_x, edge_t), edge_u)
    loss.backward()
    return loss


@torch.no_grad()
def report(stage):
    x, t = torch.rand(2, 2000, 1)
    error = temperature(x, t) - torch.exp(-t) * torch.sin(torch.pi * x)
    print(f"largest error after {stage}: {error.abs().max():.4f}")


adam = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(200):
    adam.step(closure)
report("Adam")

torch.optim.LBFGS(model.parameters(), max_iter=300, line_search_fn="strong_wolfe").step(closure)
report("L-BFGS")
