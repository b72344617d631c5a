"""Sweep every function thoroughly, and print the table of errors in docs/losses.md."""

import sys

import numpy as np

from tests.sweep.cases import LOSSES, OPS
from tests.sweep.measure import computed, lost, sample, worst_ulps
from tinygrad_lite.kernels import settings

POINTS = 1000


def measure(name, case, dtype):
    """Return the worst errors of the value and the gradient, and how many results were lost."""
    points, exact = sample(case, dtype, POINTS)
    errors, faults = [], 0
    for settings.enabled in (True, False):
        found = computed(case, points, large=settings.enabled)
        orders = [(found[order], exact[order], order >= case.may_vanish) for order in range(3)]
        errors.append([worst_ulps(*results) for results in orders[:2]])
        for order, results in enumerate(orders):
            for row, column in np.argwhere(lost(*results)):
                faults += 1
                where = f"order {order} at {points[:, column]}, kernels={settings.enabled}"
                print(f"{name}: {found[order][row, column]} for {where}", file=sys.stderr)
    return np.max(errors, 0), faults


def main(names):
    cases, total = LOSSES | OPS, 0
    print("| Function | float32 value | float32 gradient | float64 value | float64 gradient |")
    print("|---|--:|--:|--:|--:|")
    for name in list(LOSSES) if names == ["losses"] else names or cases:
        cells = [f"`{name}`"]
        for dtype in ("float32", "float64"):
            errors, faults = measure(name, cases[name], dtype)
            cells += [f"{error:.1f}" if error < 1e3 else f"{error:.0e}" for error in errors]
            total += faults
        print("|", " | ".join(cells), "|", flush=True)
    return total


if __name__ == "__main__":
    sys.exit(bool(main(sys.argv[1:])))
