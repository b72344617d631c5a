import pytest
from hypothesis import Phase, find, given, settings, strategies as st

import tinygrad_lite as tl
from tests.support import ROOT, run_python
from tinygrad_lite import testing
from tinygrad_lite.testing import assert_close


def smallest(strategy, condition=lambda _: True):
    options = settings(max_examples=500, phases=[Phase.generate, Phase.shrink])
    return find(strategy, condition, settings=options)


def test_tensors_shrink_to_small_contiguous_and_round():
    assert_close(smallest(testing.tensors()), tl.tensor(0.0))
    found = smallest(testing.tensors(), lambda x: x.ndim == 2 and x.sum() > 1.2)
    assert_close(found, tl.tensor([[2.0]]))
    assert smallest(testing.tensors(shape=(2, 3)), lambda x: bool(x.any())).is_contiguous()


@pytest.mark.parametrize(
    ("layout", "stride"), [("permuted", (1, 2)), ("strided", (6, 2)), ("expanded", (0, 0))]
)
def test_layouts(layout, stride):
    found = smallest(testing.tensors(shape=(2, 3), layout=layout), lambda x: not x.is_contiguous())
    assert (found.shape, found.stride()) == ((2, 3), stride)


@given(
    testing.tensors(
        st.sampled_from(
            [tl.float32, tl.float64, tl.half, tl.bfloat16, tl.int64, tl.uint8, tl.bool]
        ),
        testing.shapes(sides=(2, 0, 30)),
        st.sampled_from(["contiguous", "permuted", "strided", "expanded"]),
        "extreme",
    )
)
def test_extreme_values_are_finite(x):
    assert x.isfinite().all()


@pytest.mark.parametrize(
    ("dtype", "values", "condition"),
    [
        (tl.float32, "extreme", lambda x: x > 1e38),
        (tl.float64, "extreme", lambda x: 0 < x < 1e-320),
        (tl.int8, "extreme", lambda x: x == -128),
        (tl.float32, "nonfinite", lambda x: x != x),
    ],
)
def test_rare_values_are_reached(dtype, values, condition):
    found = smallest(testing.tensors(dtype, (), values=values), lambda x: condition(x.item()))
    assert found.dtype is dtype


@given(testing.broadcastable_pairs(requires_grad=True))
def test_pairs_broadcast(pair):
    first, second = pair
    (first + second).sum().backward()
    assert first.dtype is second.dtype
    assert first.grad.sum() == second.grad.sum() == (first + second).numel()


@given(testing.logits_and_targets(soft=st.booleans()))
def test_targets_fit_their_logits(pair):
    assert tl.nn.functional.cross_entropy(*pair) >= 0


@given(testing.probabilities(dim=0, values="extreme"), testing.probabilities(dim=None))
def test_probabilities(distributions, independent):
    assert distributions.min() >= 0
    assert_close(distributions.sum(0), tl.ones_like(distributions[0]))
    assert 0 < independent.min() <= independent.max() < 1


def test_networks_depend_on_the_drawn_data_alone():
    def drawn(seed):
        found, before = [], tl.manual_seed(seed).get_state()

        @settings(max_examples=8)
        @given(testing.networks_and_inputs(out_features=2))
        def collect(pair):
            network, x = pair
            assert network(x).shape == (len(x), 2)
            found.append(network.state_dict())

        collect()
        assert_close(tl.get_rng_state(), before)
        return found

    assert_close(drawn(1), drawn(2), rtol=0, atol=0)


def test_networks_shrink_to_one_weight():
    assert_close(smallest(testing.networks()).state_dict(), {"0.weight": tl.zeros(1, 1)})


@pytest.mark.parametrize("options", [{"layout": "sparse"}, {"values": "huge"}])
def test_bad_options(options):
    with pytest.raises(ValueError, match="must be one of"):
        smallest(testing.tensors(**options))


def test_every_strategy_is_an_attribute_of_the_package():
    assert sorted(testing._STRATEGIES) == sorted(testing.strategies.__all__)
    assert not hasattr(testing, "strategy")


def test_only_the_strategies_need_hypothesis_and_checks_write_no_files(tmp_path):
    code = """
        import sys
        sys.modules["hypothesis"] = None
        import tinygrad_lite as tl
        assert "tinygrad_lite.testing" not in sys.modules
        from tinygrad_lite import testing
        testing.assert_close(tl.ones(2), tl.ones(2))
        testing.check_module(tl.nn.ReLU(), (2, 2))
        try:
            testing.tensors
        except ImportError as error:
            print(error)
    """
    printed = run_python(code, tmp_path, PYTHONPATH=str(ROOT), TINYGRAD_LITE_KERNELS="0")
    assert "hypothesis" in printed
    assert list(tmp_path.iterdir()) == []
