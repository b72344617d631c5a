import pytest

import tinygrad_lite as tl
from tinygrad_lite.distributions import Categorical, Distribution, constraints


def test_only_symmetric_matrices_with_positive_eigenvalues_pass():
    matrices = tl.tensor([[[2.0, 1], [1, 2]], [[1, 2], [2, 1]], [[2, 1], [0, 2]], [[1, 1], [1, 1]]])
    assert constraints.positive_definite.check(matrices).tolist() == [True, False, False, False]
    assert constraints.positive_definite.check(matrices[0] * 1e-9).item()


@pytest.mark.parametrize("dtype", [tl.float16, tl.bfloat16, tl.float32])
def test_rounding_does_not_leave_the_simplex(dtype):
    tl.manual_seed(0)
    for weights in (tl.rand(200, 3), tl.rand(100_000, 4).t()):
        probs = Categorical(weights.to(dtype)).probs
        assert constraints.simplex.check(probs).all()
        with pytest.raises(ValueError, match="Simplex"):
            constraints.simplex.require(probs * 1.02, "probs")


def test_a_mixture_takes_what_any_component_does():
    components = tl.distributions.Uniform(tl.tensor([0.0, 2]), tl.tensor([1.0, 3]), False)
    mixture = tl.distributions.MixtureSameFamily(Categorical(tl.ones(2)), components)
    assert mixture.log_prob(tl.tensor([0.5, 2.5])).exp().tolist() == pytest.approx([0.5, 0.5])
    with pytest.raises(ValueError, match="AnyComponent"):
        mixture.log_prob(tl.tensor(1.5))


def test_a_constraint_of_ones_own():
    class Even(constraints.Constraint):
        def check(self, value):
            return value % 2 == 0

    class Pairs(Distribution):
        arg_constraints = {"counts": constraints.independent(Even(), 1)}  # noqa: RUF012

        def __init__(self, counts):
            self.counts = counts
            super().__init__()

    Pairs(tl.tensor([2, 4]))
    with pytest.raises(ValueError, match="counts of Pairs to satisfy the constraint Even"):
        Pairs(tl.tensor([2, 3]))
