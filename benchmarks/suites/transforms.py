"""Function transforms: per-sample gradients, Jacobians and Hessians, beside `torch.func`."""

from __future__ import annotations

from collections.abc import Iterator
from types import ModuleType
from typing import Any

from tinygrad_lite.benchmark.case import Case, Work, on_both

_CLASSES = 10


def _mlp(nn: Any, inputs: int, width: int, outputs: int) -> Any:
    layers = nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh()
    return nn.Sequential(*layers, nn.Linear(width, outputs))


def _cnn(nn: Any, side: int, width: int) -> Any:
    return nn.Sequential(
        nn.Conv2d(3, width, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(width, 2 * width, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
        nn.Flatten(), nn.Linear(2 * width * (side // 4) ** 2, _CLASSES),
    )  # fmt: skip


def _per_sample(kind: str, batch: int, size: int, width: int, library: ModuleType) -> Work:
    library.manual_seed(0)
    func, nn = library.func, library.nn
    model = _mlp(nn, size, width, _CLASSES) if kind == "MLP" else _cnn(nn, size, width)
    inputs = library.randn(batch, *([size] if kind == "MLP" else [3, size, size]))
    labels = library.randint(_CLASSES, (batch,))
    parameters = {name: x.detach() for name, x in model.named_parameters()}

    def loss(parameters: Any, example: Any, label: Any) -> Any:
        logits = func.functional_call(model, parameters, example.unsqueeze(0))
        return nn.functional.cross_entropy(logits, label.unsqueeze(0))

    gradients = func.vmap(func.grad(loss), (None, 0, 0))
    return lambda: list(gradients(parameters, inputs, labels).values())


def _derivative(kind: str, size: int, width: int, library: ModuleType) -> Work:
    library.manual_seed(0)
    model, x = _mlp(library.nn, size, width, size).requires_grad_(False), library.randn(size)
    if kind == "Jacobian":
        derivative = library.func.jacrev(model)
    else:
        derivative = library.func.hessian(lambda x: model(x).logsumexp(0))
    return lambda: (derivative(x),)


def cases() -> Iterator[Case]:
    """Yield a small and a large size of each."""
    for kind, batch, size, width in [
        ("MLP", 16, 20, 32), ("MLP", 128, 784, 256), ("CNN", 8, 8, 4), ("CNN", 64, 32, 16),
    ]:  # fmt: skip
        name = f"Per-sample gradients, {kind} of width {width}, batch {batch}"
        yield Case("Function transforms", name, on_both(_per_sample, kind, batch, size, width))
    for kind in ("Jacobian", "Hessian"):
        for size, width in [(16, 32), (512, 512)]:
            name = f"{kind} of an MLP, {size} inputs"
            yield Case("Function transforms", name, on_both(_derivative, kind, size, width))
