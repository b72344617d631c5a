"""A program as users write it. It runs, and passes both type checkers."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, assert_type

import numpy as np

import tinygrad_lite as torch
import tinygrad_lite.nn.functional as F
from tinygrad_lite import Tensor, nn, optim
from tinygrad_lite.autograd import Variable
from tinygrad_lite.distributions import Categorical, Normal, kl_divergence
from tinygrad_lite.optim.lr_scheduler import StepLR
from tinygrad_lite.utils.data import DataLoader, Dataset, TensorDataset, random_split


class Images(Dataset[tuple[Tensor, int]]):
    def __init__(self, count: int) -> None:
        self.images = torch.randn(count, 1, 8, 8)

    def __len__(self) -> int:
        return self.images.size(0)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.images[index], index % 3


class Net(nn.Module):
    mean: Tensor

    def __init__(self, width: int = 4) -> None:
        super().__init__()
        self.conv = nn.Conv2d(1, width, kernel_size=3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(width)
        self.blocks = nn.ModuleList([nn.Linear(width * 16, width * 16) for _ in range(2)])
        self.body = nn.Sequential(nn.ReLU(inplace=True), nn.Dropout(p=0.1))
        self.head = nn.Linear(width * 16, 3)
        self.scale = nn.Parameter(torch.ones(1))
        self.register_buffer("mean", torch.zeros(1))
        nn.init.kaiming_normal_(self.conv.weight, mode="fan_out")
        nn.init.zeros_(self.head.bias)
        self.head.weight.data.normal_(0, 0.02)
        self.head.bias.data.zero_()
        self.norm.weight.data.fill_(1)

    def forward(self, x: Tensor, temperature: float = 1.0) -> Tensor:
        x = F.max_pool2d(F.relu(self.norm(self.conv(x - self.mean))), 2).flatten(start_dim=1)
        for block in self.blocks:
            x = x + self.body(block(x))
        return self.head(x) * self.scale / temperature


class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return 2 * ctx.saved_tensors[0] * grad


def train(model: Net, loader: DataLoader[tuple[Tensor, int]], device: torch.device) -> float:
    optimizer = optim.AdamW(model.parameters(), lr=1e-3, betas=(0.9, 0.99))
    scheduler, criterion = StepLR(optimizer, step_size=1), nn.CrossEntropyLoss(label_smoothing=0.1)
    total = 0.0
    for images, labels in loader:
        optimizer.zero_grad(set_to_none=True)
        with torch.autocast("cpu", dtype=torch.bfloat16, enabled=False):
            loss = assert_type(criterion(model(images.to(device)), labels), Tensor)
        loss.backward()
        assert_type(nn.utils.clip_grad_norm_(model.parameters(), max_norm=1.0), Tensor)
        optimizer.step()
        total += assert_type(loss.item(), float)
    scheduler.step()
    assert_type(scheduler.get_last_lr(), list[float])
    with torch.no_grad():
        for p in model.parameters():
            assert_type(p.grad, Tensor | None)
            if (grad := p.grad) is not None:
                p -= 0.1 * grad
                assert_type(p.mul_(0.99).add_(grad, alpha=-0.1), nn.Parameter)
    return total / len(loader)


@torch.no_grad()
def accuracy(model: Net, images: Tensor, labels: Tensor) -> float:
    return (model.eval()(images).argmax(dim=1) == labels).float().mean().item()


@torch.inference_mode
def batches(x: Tensor) -> Iterator[Tensor]:
    yield from x.split(2)


@torch.compile(fullgraph=True)
def doubled(x: Tensor) -> Tensor:
    return 2 * x


def operators(x: Tensor) -> None:
    assert_type(x == x, Tensor)
    assert_type(x != 0, Tensor)
    assert_type((x > 0) & ~(x >= 1), Tensor)
    assert_type(1 - x / 2**x, Tensor)
    assert_type(-abs(x) @ x.T, Tensor)
    assert_type(x[..., None, :2], Tensor)
    x[x < 0] = 0
    assert_type({x: float(x.sum())}[x], float)
    for row in x:
        assert_type(row, Tensor)


def functions(x: Tensor) -> None:
    assert_type(torch.exp(input=x), Tensor)
    assert_type(torch.add(x, other=x, alpha=2, out=torch.empty(0)), Tensor)
    assert_type(torch.cat([x, x], dim=1, out=torch.empty(0)), Tensor)
    assert_type(torch.zeros((2, 3), dtype=torch.long, device="cpu"), Tensor)
    assert_type(torch.randint(0, 3, (4,), generator=torch.Generator().manual_seed(0)), Tensor)
    assert_type(torch.arange(0, 1, 0.5).clamp(min=0.1), Tensor)
    assert_type(torch.where(x > 0, x, 0.0), Tensor)
    assert_type(torch.where(x > 0), tuple[Tensor, ...])
    assert_type(torch.max(x, x), Tensor)
    assert_type(torch.std_mean(x), tuple[Tensor, Tensor])
    assert_type(torch.unique(x, return_counts=True), tuple[Tensor, ...])
    assert_type(torch.einsum("ij,kj->ik", x, x), Tensor)
    assert_type(torch.linalg.norm(x, dim=1), Tensor)
    assert_type(torch.linalg.svd(x).S, Tensor)
    assert_type(torch.special.expit(input=x), Tensor)
    assert_type(torch.from_numpy(np.ones(2)), Tensor)
    assert_type(torch.FloatTensor([1, 2]), Tensor)
    assert_type(torch.Tensor(2, 3), Tensor)
    assert_type(torch.finfo(x.dtype).eps, float)
    assert_type(F.softmax(x, dim=-1), Tensor)
    assert_type(F.mse_loss(x, x, reduction="none"), Tensor)
    assert_type(F.binary_cross_entropy_with_logits(input=x, target=x.sigmoid()), Tensor)
    assert_type(F.max_pool1d(x, 2, return_indices=True), tuple[Tensor, Tensor])
    assert_type(Variable(x).sum(), Tensor)
    assert_type(doubled(x), Tensor)
    assert_type(next(batches(x)), Tensor)


def methods(x: Tensor) -> None:
    assert_type(x.shape[0], int)
    assert_type(x.shape[1:], torch.Size)
    assert_type(x.size(-1) * x.stride(0) * x.numel(), int)
    assert_type(x.max(), Tensor)
    assert_type(x.max(dim=1).values, Tensor)
    assert_type(x.min(1, keepdim=True)[1], Tensor)
    assert_type(x.median(), Tensor)
    assert_type(x.topk(k=2).indices, Tensor)
    assert_type(x.std(dim=0, unbiased=False), Tensor)
    assert_type(x.nonzero(), Tensor)
    assert_type(x.eq(other=x).sum(dim=(0, 1), keepdim=True), Tensor)
    assert_type(x.view(-1, *x.shape[1:]).permute(1, 0).contiguous(), Tensor)
    assert_type(x.masked_fill(x > 0, value=float("-inf")).cumsum(dim=0), Tensor)
    assert_type(x.clone().scatter_(1, x.argmax(1, keepdim=True), 1.0).unsqueeze_(dim=0), Tensor)
    assert_type(x.to(dtype=torch.float64).type(torch.float32).new_zeros(2), Tensor)
    assert_type(x.type(), str)
    assert_type(x.detach().cpu().numpy().ndim, int)
    leaf = x.clone().requires_grad_()
    assert_type(torch.autograd.grad(Square.apply(leaf).sum(), leaf)[0], Tensor)


def layers(x: Tensor) -> None:
    assert_type(nn.Parameter(x), nn.Parameter)
    assert_type(nn.Linear(4, 2).weight, nn.Parameter)
    assert_type(nn.LayerNorm(4)(nn.GELU()(x)), Tensor)
    assert_type(nn.Embedding(3, 4).to("cpu")(x.long() * 0), Tensor)
    _, (hidden, _) = nn.LSTM(4, 2, num_layers=2, batch_first=True)(x)
    assert_type(hidden, Tensor)
    assert_type(nn.MultiheadAttention(4, 2)(x, x, x, need_weights=False)[0], Tensor)
    normal = Normal(x, 1.0)
    assert_type(normal.log_prob(normal.rsample()), Tensor)
    assert_type(kl_divergence(normal, normal), Tensor)
    assert_type(Categorical(logits=x).sample((2,)), Tensor)
    assert_type(len(random_split(TensorDataset(x), [0.5, 0.5])[0]), int)


def main() -> None:
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.benchmark = True
    model, data = assert_type(Net().to(device), Net), Images(8)
    assert_type(model(data.images, temperature=2.0), Tensor)
    assert_type(torch.compile(model)(data.images), Tensor)
    train(model, torch.utils.data.DataLoader(data, batch_size=4, shuffle=True), device)
    assert_type(accuracy(model, data.images, torch.arange(8) % 3), float)
    with TemporaryDirectory() as folder:
        torch.save(model.state_dict(), Path(folder, "model.pt"))
        model.load_state_dict(torch.load(Path(folder, "model.pt"), map_location=device))
    for check in (operators, functions, methods, layers):
        check(torch.randn(4, 4))


if __name__ == "__main__":
    main()
