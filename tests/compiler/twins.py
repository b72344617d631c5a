"""Running the same program eagerly and compiled."""

import tinygrad_lite as tl
from tinygrad_lite.testing import assert_close


def snapshot(value):
    """Copy a nest of tensors, as later calls may change them."""
    if isinstance(value, tl.Tensor):
        return [value.detach().clone(), value.requires_grad]
    if isinstance(value, dict):
        return {key: snapshot(item) for key, item in value.items()}
    return [snapshot(item) for item in value] if isinstance(value, tuple | list) else value


def check_twins(program, fullgraph=True, tolerance=2e-5):
    """Compare all that `program(compile)` yields, with our `compile` and with none.

    Returns the compiled functions.
    """
    made = []

    def compile(function):
        made.append(tl.compile(function, fullgraph=fullgraph))
        return made[-1]

    histories = []
    for wrapper in (lambda function: function, compile):
        tl.manual_seed(0)
        histories.append([*map(snapshot, program(wrapper)), tl.rand(2)])
    assert len(histories[0]) > 1
    assert_close(*histories[::-1], rtol=tolerance, atol=tolerance, equal_nan=True)
    return made


def native_calls(compiled):
    """Return how many Python steps and how many native calls the latest replay makes."""
    names = [action.__name__ for action in compiled._replays[0]._program._actions]
    return names.count("call"), names.count("launch")
