"""Activations as modules."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.devices import Device
from tinygrad_lite.nn import functional
from tinygrad_lite.nn.init import constant_
from tinygrad_lite.nn.modules.docstrings import explained_by
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.parameter import Parameter
from tinygrad_lite.ops.creation import empty

__all__ = [
    "CELU", "ELU", "GELU", "GLU", "SELU", "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh",
    "LeakyReLU", "LogSigmoid", "LogSoftmax", "Mish", "PReLU", "RReLU", "ReLU", "ReLU6", "SiLU",
    "Sigmoid", "Softmax", "Softmax2d", "Softmin", "Softplus", "Softshrink", "Softsign", "Tanh",
    "Tanhshrink", "Threshold",
]  # fmt: skip


class _Activation(Module):
    """Prints the options that `_options` names, and `inplace` if it is set."""

    _options: tuple[str, ...] = ()

    def extra_repr(self) -> str:
        names = self._options + ("inplace",) * bool(getattr(self, "inplace", False))
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)


class _MayOverwrite(_Activation):
    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace


@explained_by(functional.relu)
class ReLU(_MayOverwrite):
    """Zeroes the negative elements: the rectified linear unit.

    >>> nn.ReLU()(torch.tensor([-2.0, 0.0, 3.0]))
    tensor([0., 0., 3.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.relu(input, self.inplace)


@explained_by(functional.leaky_relu)
class LeakyReLU(_MayOverwrite):
    """A `ReLU` with a small slope below 0, so that a gradient always gets through.

    >>> nn.LeakyReLU(0.1)(torch.tensor([-2.0, 0.0, 3.0]))
    tensor([-0.2000,  0.0000,  3.0000])
    """

    _options = ("negative_slope",)

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.negative_slope = negative_slope

    def forward(self, input: Tensor) -> Tensor:
        return functional.leaky_relu(input, self.negative_slope, self.inplace)


@explained_by(functional.prelu)
class PReLU(_Activation):
    """A `LeakyReLU` that learns its `num_parameters` slopes, which all start at `init`.

    >>> nn.PReLU()(torch.tensor([-2.0, 0.0, 3.0])).detach()
    tensor([-0.5000,  0.0000,  3.0000])
    """

    weight: Parameter
    _options = ("num_parameters",)

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        self.num_parameters, self.init = num_parameters, init
        self.weight = Parameter(empty(num_parameters, device=device, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set the slopes back to `init`."""
        constant_(self.weight, self.init)

    def forward(self, input: Tensor) -> Tensor:
        return functional.prelu(input, self.weight)


@explained_by(functional.hardtanh)
class Hardtanh(_MayOverwrite):
    """Limits each element to a range, by default from -1 to 1.

    >>> nn.Hardtanh()(torch.tensor([-2.0, 0.5, 3.0]))
    tensor([-1.0000,  0.5000,  1.0000])
    """

    _options: tuple[str, ...] = ("min_val", "max_val")

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        if not min_val < max_val:
            raise AssertionError(f"max_val must exceed min_val, got {max_val} and {min_val}")
        self.min_val, self.max_val = min_val, max_val

    def forward(self, input: Tensor) -> Tensor:
        return functional.hardtanh(input, self.min_val, self.max_val, self.inplace)


@explained_by(functional.relu6)
class ReLU6(Hardtanh):
    """A `ReLU` that stops rising at 6.

    >>> nn.ReLU6()(torch.tensor([-2.0, 3.0, 9.0]))
    tensor([0., 3., 6.])
    """

    _options = ()

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(0.0, 6.0, inplace)


@explained_by(functional.threshold)
class Threshold(_MayOverwrite):
    """Replaces the elements that are at most `threshold` by `value`.

    >>> nn.Threshold(0.0, -9.0)(torch.tensor([-2.0, 0.0, 3.0]))
    tensor([-9., -9.,  3.])
    """

    _options = ("threshold", "value")

    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.threshold, self.value = threshold, value

    def forward(self, input: Tensor) -> Tensor:
        return functional.threshold(input, self.threshold, self.value, self.inplace)


@explained_by(functional.hardsigmoid)
class Hardsigmoid(_MayOverwrite):
    """A sigmoid made of three straight pieces.

    >>> nn.Hardsigmoid()(torch.tensor([-4.0, 0.0, 1.5, 4.0]))
    tensor([0.0000, 0.5000, 0.7500, 1.0000])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.hardsigmoid(input, self.inplace)

    extra_repr = Module.extra_repr  # PyTorch does not print `inplace` for this one


@explained_by(functional.hardswish)
class Hardswish(_MayOverwrite):
    """A `SiLU` whose gate is `Hardsigmoid`, so that it needs no exponential.

    >>> nn.Hardswish()(torch.tensor([-1.5, 0.0, 1.5, 4.0]))
    tensor([-0.3750,  0.0000,  1.1250,  4.0000])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.hardswish(input, self.inplace)

    extra_repr = Module.extra_repr  # PyTorch does not print `inplace` for this one


class _Shrink(Module):
    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = lambd

    def extra_repr(self) -> str:
        return str(self.lambd)


@explained_by(functional.hardshrink)
class Hardshrink(_Shrink):
    """Zeroes the elements within `lambd` of 0, and leaves the rest.

    >>> nn.Hardshrink()(torch.tensor([-2.0, 0.25, 3.0]))
    tensor([-2.,  0.,  3.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.hardshrink(input, self.lambd)


@explained_by(functional.softshrink)
class Softshrink(_Shrink):
    """Moves each element `lambd` towards 0, and no further than 0.

    >>> nn.Softshrink()(torch.tensor([-2.0, 0.25, 3.0]))
    tensor([-1.5000,  0.0000,  2.5000])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.softshrink(input, self.lambd)


class _WithAlpha(_MayOverwrite):
    _options = ("alpha",)

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.alpha = alpha


@explained_by(functional.elu)
class ELU(_WithAlpha):
    """Passes positive elements, and lets negative ones level off at `-alpha`.

    >>> nn.ELU()(torch.tensor([-2.0, 0.0, 3.0]))
    tensor([-0.8647,  0.0000,  3.0000])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.elu(input, self.alpha, self.inplace)


@explained_by(functional.celu)
class CELU(_WithAlpha):
    """An `ELU` whose derivative is continuous at 0 for every `alpha`.

    >>> nn.CELU(alpha=2.0)(torch.tensor([-2.0, 0.0, 3.0]))
    tensor([-1.2642,  0.0000,  3.0000])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.celu(input, self.alpha, self.inplace)


@explained_by(functional.selu)
class SELU(_MayOverwrite):
    """An `ELU` scaled for self-normalising networks (Klambauer et al., 2017).

    >>> nn.SELU()(torch.tensor([-2.0, 0.0, 3.0]))
    tensor([-1.5202,  0.0000,  3.1521])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.selu(input, self.inplace)


@explained_by(functional.gelu)
class GELU(Module):
    """A smooth `ReLU`, usual in transformers (Hendrycks and Gimpel, 2016).

    >>> nn.GELU()(torch.tensor([-2.0, 0.0, 2.0]))
    tensor([-0.0455,  0.0000,  1.9545])
    """

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = approximate

    def forward(self, input: Tensor) -> Tensor:
        return functional.gelu(input, self.approximate)

    def extra_repr(self) -> str:
        return f"approximate={self.approximate!r}"


@explained_by(functional.silu)
class SiLU(_MayOverwrite):
    """A smooth `ReLU` that gates each element by its own sigmoid.

    >>> nn.SiLU()(torch.tensor([-2.0, 0.0, 3.0]))
    tensor([-0.2384,  0.0000,  2.8577])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.silu(input, self.inplace)


@explained_by(functional.mish)
class Mish(_MayOverwrite):
    """A smooth `ReLU` like `SiLU`, with a gate that opens sooner (Misra, 2019).

    >>> nn.Mish()(torch.tensor([-2.0, 0.0, 3.0]))
    tensor([-0.2525,  0.0000,  2.9865])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.mish(input, self.inplace)


@explained_by(functional.glu)
class GLU(_Activation):
    """Gates one half of its input by the other (Dauphin et al., 2017).

    >>> nn.GLU()(torch.tensor([5.0, 6.0, 0.0, 100.0]))  # the first gate is half open
    tensor([2.5000, 6.0000])
    """

    _options = ("dim",)

    def __init__(self, dim: int = -1) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return functional.glu(input, self.dim)


@explained_by(functional.softsign)
class Softsign(Module):
    """Squashes each element to between -1 and 1, with longer tails than `Tanh`.

    >>> nn.Softsign()(torch.tensor([-2.0, 0.0, 3.0]))
    tensor([-0.6667,  0.0000,  0.7500])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.softsign(input)


@explained_by(functional.tanhshrink)
class Tanhshrink(Module):
    """Moves each element smoothly towards 0, by at most 1.

    >>> nn.Tanhshrink()(torch.tensor([-2.0, 0.0, 3.0]))
    tensor([-1.0360,  0.0000,  2.0049])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.tanhshrink(input)


@explained_by(functional.sigmoid)
class Sigmoid(Module):
    """Squashes each element to between 0 and 1, which turns a logit into a probability.

    Shapes: (*) -> (*), element by element.

    >>> nn.Sigmoid()(torch.tensor([-2.0, 0.0, 3.0]))
    tensor([0.1192, 0.5000, 0.9526])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.sigmoid(input)


@explained_by(functional.tanh)
class Tanh(Module):
    """Squashes each element to between -1 and 1.

    Shapes: (*) -> (*), element by element.

    >>> nn.Tanh()(torch.tensor([-2.0, 0.0, 3.0]))
    tensor([-0.9640,  0.0000,  0.9951])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.tanh(input)


@explained_by(functional.logsigmoid)
class LogSigmoid(Module):
    """Turns each logit into a log-probability.

    >>> nn.LogSigmoid()(torch.tensor([-2.0, 0.0, 3.0]))
    tensor([-2.1269, -0.6931, -0.0486])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.logsigmoid(input)


@explained_by(functional.softplus)
class Softplus(_Activation):
    """A smooth `ReLU` that stays above 0, as a variance or a rate must.

    >>> nn.Softplus()(torch.tensor([-2.0, 0.0, 3.0]))
    tensor([0.1269, 0.6931, 3.0486])
    """

    _options = ("beta", "threshold")

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        super().__init__()
        self.beta, self.threshold = beta, threshold

    def forward(self, input: Tensor) -> Tensor:
        return functional.softplus(input, self.beta, self.threshold)


class _AlongDim(_Activation):
    _options = ("dim",)

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim


@explained_by(functional.softmax)
class Softmax(_AlongDim):
    """Turns logits into probabilities. `CrossEntropyLoss` includes it, and wants the logits.

    >>> nn.Softmax(dim=1)(torch.tensor([[1.0, 2.0, 3.0]]))
    tensor([[0.0900, 0.2447, 0.6652]])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.softmax(input, self.dim)


@explained_by(functional.softmin)
class Softmin(_AlongDim):
    """Turns costs into probabilities along `dim`.

    >>> nn.Softmin(dim=1)(torch.tensor([[1.0, 2.0, 3.0]]))
    tensor([[0.6652, 0.2447, 0.0900]])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.softmin(input, self.dim)


@explained_by(functional.log_softmax)
class LogSoftmax(_AlongDim):
    """Turns logits into log-probabilities, as `NLLLoss` and `KLDivLoss` want them.

    >>> nn.LogSoftmax(dim=1)(torch.tensor([[1.0, 2.0, 3.0]]))
    tensor([[-2.4076, -1.4076, -0.4076]])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.log_softmax(input, self.dim)


@explained_by(functional.rrelu)
class RReLU(_MayOverwrite):
    """A `LeakyReLU` whose slopes are drawn between `lower` and `upper` in training mode.

    >>> nn.RReLU(0.1, 0.3).eval()(torch.tensor([-2.0, 0.0, 3.0]))
    tensor([-0.4000,  0.0000,  3.0000])
    """

    _options = ("lower", "upper")

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.lower, self.upper = lower, upper

    def forward(self, input: Tensor) -> Tensor:
        return functional.rrelu(input, self.lower, self.upper, self.training, self.inplace)


class Softmax2d(Module):
    """Applies `softmax` over the channels at each pixel.

    Shapes: ([N,] C, H, W), and the result has the same.

    >>> nn.Softmax2d()(torch.ones(4, 8, 8))[:, 0, 0]
    tensor([0.2500, 0.2500, 0.2500, 0.2500])
    """

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in (3, 4):
            raise ValueError(f"Softmax2d expects 3 or 4 dimensions, got shape {tuple(input.shape)}")
        return functional.softmax(input, -3)
