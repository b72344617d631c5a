"""Numbers that carry their gradient and Hessian, in mpmath, whose exponents have no limit."""

import mpmath as mp
import numpy as np


class Jet:
    def __init__(self, value, gradient, hessian):
        self.value, self.gradient, self.hessian = value, gradient, hessian

    @classmethod
    def variables(cls, values):
        units = np.eye(len(values), dtype=int).astype(object)
        return [
            cls(mp.mpf(float(x)), unit, 0 * units) for x, unit in zip(values, units, strict=True)
        ]

    def chain(self, value, slope, bend):
        """Apply a function, given with its first two derivatives at this point."""
        square = np.outer(self.gradient, self.gradient)
        return Jet(value, self.gradient * slope, self.hessian * slope + square * bend)

    def __add__(self, other):
        if not isinstance(other, Jet):
            return Jet(self.value + other, self.gradient, self.hessian)
        gradient, hessian = self.gradient + other.gradient, self.hessian + other.hessian
        return Jet(self.value + other.value, gradient, hessian)

    def __mul__(self, other):
        if not isinstance(other, Jet):
            return Jet(self.value * other, self.gradient * other, self.hessian * other)
        mixed = np.outer(self.gradient, other.gradient)
        return Jet(
            self.value * other.value,
            self.gradient * other.value + other.gradient * self.value,
            self.hessian * other.value + other.hessian * self.value + mixed + mixed.T,
        )

    def __pow__(self, power):
        if isinstance(power, Jet):
            return exp(power * log(self))
        x, y = self.value, self.value**power
        return self.chain(y, power * y / x, y * power * (mp.mpf(power) - 1) / x / x)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return -self + other

    def __truediv__(self, other):
        return self * (other**-1 if isinstance(other, Jet) else 1 / mp.mpf(other))

    def __rtruediv__(self, other):
        return self**-1 * other

    def __abs__(self):
        return self * mp.sign(self.value)


def _lifted(derivatives):
    return lambda x: x.chain(*derivatives(x.value))


def _erfc(x):
    # Beyond 40 it is 0 or 2 to far more places than any float has, and mpmath is slow.
    with mp.workprec(200):
        value = mp.erfc(x) if abs(x) < 40 else 1 - mp.sign(x)
    slope = -2 / mp.sqrt(mp.pi) * _exp(-x * x)
    return value, slope, -2 * x * slope


def _erf(x):
    _, slope, bend = _erfc(x)
    with mp.workprec(200):
        return mp.erf(x) if abs(x) < 40 else mp.sign(x), -slope, -bend


def _exp(x):
    # mpmath is slow for huge arguments too, whose last digits matter to no float.
    with mp.workprec(mp.mp.prec if abs(x) < 1e4 else 100):
        return mp.exp(x) if abs(x) < 1e6 else mp.ldexp(1, int(x / mp.ln2))


exp = _lifted(lambda x: [_exp(x)] * 3)
log = _lifted(lambda x: (mp.log(x), 1 / x, -1 / x**2))
sin = _lifted(lambda x: (mp.sin(x), mp.cos(x), -mp.sin(x)))
cos = _lifted(lambda x: (mp.cos(x), -mp.sin(x), -mp.cos(x)))
atan = _lifted(lambda x: (mp.atan(x), 1 / (1 + x * x), -2 * x / (1 + x * x) ** 2))
erf, erfc = _lifted(_erf), _lifted(_erfc)


def relu(x):
    return x * int(x.value > 0)


def softplus(x):
    return relu(x) + log(1 + exp(-abs(x)))


def sigmoid(x):
    return 1 / (1 + exp(-x))


def tanh(x):
    return 2 * sigmoid(2 * x) - 1


def logsumexp(*xs):
    top = max(x.value for x in xs)
    return log(sum(exp(x - top) for x in xs)) + top
