import tinygrad_lite as tl
from tinygrad_lite.distributions import constraints


def test_only_symmetric_matrices_with_positive_eigenvalues_pass():
    matrices = tl.tensor([[[2.0, 1], [1, 2]], [[1, 2], [2, 1]], [[2, 1], [0, 2]], [[1, 1], [1, 1]]])
    assert constraints.positive_definite.check(matrices).tolist() == [True, False, False, False]
    assert constraints.positive_definite.check(matrices[0] * 1e-9).item()
