import numpy as np
import pytest

import tinygrad_lite as tl
from tests.support import assert_same, check_parity


def test_to_vector_matches_pytorch(torch):
    def call(library, *params):
        return library.nn.utils.parameters_to_vector(iter(params)) ** 3

    check_parity(torch, call, np.array(2.0), np.arange(6.0).reshape(2, 3), np.ones(0), order=2)


def test_from_vector_shares_memory_as_in_pytorch(torch):
    def outcome(library):
        params = [library.ones(shape, requires_grad=True) for shape in [(), (2, 3), (0,), (2,)]]
        vector = library.arange(9.0)
        library.nn.utils.vector_to_parameters(vector, iter(params))
        vector *= 2
        return [(param, param.is_leaf, param.requires_grad) for param in params]

    assert_same(outcome(tl), outcome(torch))


@pytest.mark.parametrize("shape", [(), (3,), (5,), (2, 2)])
def test_a_vector_of_the_wrong_size_changes_nothing(shape):
    params = [tl.ones(2), tl.ones(2)]
    with pytest.raises(RuntimeError, match="4 elements"):
        tl.nn.utils.vector_to_parameters(tl.zeros(shape), params)
    assert tl.nn.utils.parameters_to_vector(params).tolist() == [1] * 4
