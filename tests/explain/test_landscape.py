import numpy as np
import pytest
from matplotlib.image import imread

import tinygrad_lite as tl
from tests.explain.scene import new_axes
from tests.test_examples import run_example
from tinygrad_lite import nn
from tinygrad_lite.explain import TrainingPath, loss_landscape


def flat(model):
    return nn.utils.parameters_to_vector(model.parameters()).detach().numpy()


def test_random_directions_are_filter_normalised_and_repeatable(capsys):
    weights = [tl.randn(3, 2, 2) * tl.tensor([0.0, 1, 100]).view(3, 1, 1), tl.randn(3)]

    def run(**options):
        return loss_landscape(weights, lambda: sum(w.square().sum() for w in weights), **options)

    found = run(steps=3)
    assert "9/9" in capsys.readouterr().err
    centre = np.concatenate([w.numpy().ravel() for w in weights])
    for part in (slice(0, 4), slice(4, 8), slice(8, 12), slice(12, 15)):
        lengths = np.linalg.norm(found.directions[:, part], axis=1)
        np.testing.assert_allclose(lengths, np.linalg.norm(centre[part]), rtol=1e-5)
    corner = centre + found.directions[0] - found.directions[1]
    assert found.cost[0, 2] == pytest.approx(corner @ corner, rel=1e-5)
    assert (run(steps=2, progress=False).directions == found.directions).all()
    assert (run(steps=2, progress=False, seed=1).directions != found.directions).any()
    assert not capsys.readouterr().err


def test_weights_that_share_memory_count_once():
    w = tl.randn(2, 3)
    assert loss_landscape([w, w, w.T], w.sum, steps=2).directions.shape == (2, 6)


def test_a_path_in_a_plane_is_recovered_exactly():
    model = nn.Linear(3, 2).double()
    path, plane = TrainingPath(model), tl.randn(2, 8, dtype=tl.float64)
    for step in range(6):
        moved = tl.from_numpy(flat(model)) + plane[0] + (step - 3) * 0.2 * plane[1]
        nn.utils.vector_to_parameters(moved, model.parameters())
        path.record()
    found = loss_landscape(model, lambda: model.weight.sum(), path, steps=3)
    np.testing.assert_allclose(flat(model) + found.path @ found.directions, path.points)
    np.testing.assert_allclose(found.directions @ found.directions.T, np.eye(2), atol=1e-12)
    assert sum(found.explained) == pytest.approx(1)
    assert found.explained[0] > found.explained[1]
    for axis, along in zip((found.x, found.y), found.path.T, strict=True):
        assert axis[0] < along.min() <= along.max() < axis[-1]
    assert (found.plot(new_axes()).lines[0].get_xydata() == found.path).all()


def test_a_straight_path_still_spans_a_plane():
    w = tl.zeros(2)
    path = TrainingPath(w)
    w += 1
    path.record()
    found = loss_landscape(w, w.sum, path, steps=3)
    assert found.explained == pytest.approx((1, 0), abs=1e-6)
    assert np.ptp(found.y) > 0.1


@pytest.mark.parametrize("limit", [3, 4, 7])
def test_a_long_path_is_thinned_evenly(limit):
    w = tl.zeros(2)
    path = TrainingPath(w, limit)
    for step in range(1, 60):
        w += 1
        path.record()
        assert min(step, limit // 2) < len(path) <= limit
        assert (path.steps[0], path.steps[-1]) == (0, step)
        assert path.points[:, 0].tolist() == path.steps
        assert len(set(np.diff(path.steps[:-1]))) <= 1


def test_bad_arguments():
    w = tl.ones(2)
    for model, options, error, message in [
        (nn.ReLU(), {}, ValueError, "floating point weights"),
        ([1.0], {}, TypeError, "must be a Tensor"),
        (tl.zeros(2), {}, ValueError, "all zero"),
        (w * tl.nan, {}, ValueError, "0 are finite"),
        (w, {"path": [w]}, TypeError, "TrainingPath"),
        (w, {"path": TrainingPath(w)}, ValueError, "has not moved"),
        (w, {"path": TrainingPath(w * tl.inf)}, ValueError, "not finite"),
        (w, {"path": TrainingPath(tl.ones(3))}, ValueError, "shapes"),
        (w, {"path": TrainingPath(w), "seed": 1}, ValueError, "seed"),
    ]:
        with pytest.raises(error, match=message):
            loss_landscape(model, w.sum, **options)


def test_the_example_draws_a_trained_network(tmp_path):
    finished = run_example("landscape.py", tmp_path)
    assert float(finished.stdout.splitlines()[1].split()[1]) < 0.1
    assert "100%" in finished.stderr
    assert imread(tmp_path / "landscape.png").std() > 0
