"""Every later version must open this checkpoint, which 0.1.0 wrote. Never regenerate it."""

import operator
import pickle
from pathlib import Path

import pytest

import tinygrad_lite as tl
from tests.serialization.samples import assert_is_everything

FIXTURE = Path(__file__).with_name("version_0_1.pt")


def test_its_values_are_unchanged():
    assert_is_everything(tl.load(FIXTURE)["everything"])


def test_its_run_resumes():
    # The run began at weights (1, 2), and took one step of Adam at rate 0.5 with gradients of 1.
    checkpoint, model = tl.load(FIXTURE), tl.nn.Linear(2, 1)
    optimizer = tl.optim.Adam(model.parameters())
    scheduler = tl.optim.lr_scheduler.StepLR(optimizer, 100)
    for name, part in {"model": model, "optimizer": optimizer, "scheduler": scheduler}.items():
        part.load_state_dict(checkpoint[name])
    model(tl.ones(2)).sum().backward()
    optimizer.step()
    scheduler.step()
    assert model.weight[0].tolist() == pytest.approx([0, 1], abs=1e-5)
    assert optimizer.state[model.weight]["step"] == 2
    assert scheduler.get_last_lr() == [0.25]


@pytest.mark.parametrize(
    ("module", "name", "now"),
    [
        ("ops.arithmetic", "square", "square"),
        ("ops.arithmetic", "lerp", "lerp"),
        ("nn.modules.containers", "Sequential", "nn.Sequential"),
        ("kernels.settings", "set_num_threads", "set_num_threads"),
        ("backends.permissions", "use_deterministic_algorithms", "use_deterministic_algorithms"),
        ("_printing", "set_printoptions", "set_printoptions"),
        ("_tensor_base", "TensorBase.item", "Tensor.item"),
        ("_methods.shapes", "ShapeMethods.split", "Tensor.split"),
        ("distributed.collectives", "ReduceOp", "distributed.ReduceOp"),
        ("explain.graph_reading", "draw_graph", "explain.draw_graph"),
        ("testing.losses", "check_loss", "testing.check_loss"),
    ],
)
def test_a_pickle_finds_what_has_left_its_module(module, name, now):
    found = pickle.loads(b"\x80\x04" + f"ctinygrad_lite.{module}\n{name}\n.".encode())
    assert found is operator.attrgetter(now)(tl)


def test_a_pickled_loader_may_hold_its_start_method_by_name():
    loader = tl.utils.data.DataLoader([1, 2], 2, num_workers=1)
    vars(loader)["multiprocessing_context"] = "fork"
    assert [batch.tolist() for batch in pickle.loads(pickle.dumps(loader))] == [[1, 2]]
