import math

import numpy as np
import pytest

from tests.explain.scene import new_axes
from tinygrad_lite.explain import plot_losses


@pytest.mark.parametrize("target", [0, 1])
def test_only_cross_entropy_grows_without_bound(target):
    curves = plot_losses(target=target)
    error = abs(curves.probability - target)
    np.testing.assert_allclose(curves.losses["cross-entropy"], -np.log1p(-error), atol=1e-9)
    np.testing.assert_allclose(curves.losses["L1"], error)
    np.testing.assert_allclose(curves.losses["MSE"], error**2)
    assert curves.losses["cross-entropy"].max() > 13
    assert "13.8" in repr(curves)


def test_the_plot_has_three_curves_and_marks_a_prediction():
    ax = new_axes()
    curves = plot_losses(ax)
    assert ax.get_legend_handles_labels()[1] == ["cross-entropy", "L1", "MSE"]
    assert curves.at(0.5) == pytest.approx({"cross-entropy": math.log(2), "L1": 0.5, "MSE": 0.25})
    marked = curves.plot(new_axes(), prediction=0.001)
    assert marked.get_legend_handles_labels()[1][0] == "cross-entropy = 6.91"
    assert marked.get_ylim()[1] > 6.91


def test_bad_arguments():
    with pytest.raises(ValueError, match="0 or 1, got 2"):
        plot_losses(target=2)
    with pytest.raises(ValueError, match="from 0 to 1"):
        plot_losses().at(1.5)
