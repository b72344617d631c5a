"""Finding the floats that keep changing, and putting stand-ins where a call will read them."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CellType
from typing import Any

from tinygrad_lite.compiler.guards.purity import PACKAGE, words
from tinygrad_lite.compiler.trace.capture import Capture
from tinygrad_lite.core import trees

_VALUES_OF_A_CHANGING_FLOAT = 3
_MOST_ITEMS, _DEEPEST = 32, 3  # beyond these, floats are data rather than options
_BYSTANDERS = words("tqdm ipykernel IPython")  # whose threads read nothing of the user's

# By a holder's identity and a key: the holder, what it holds, and what stands in for that.
Swaps = dict[tuple[int, Any], tuple[Any, Any, Any]]


@dataclass
class _History:
    """The first few values in one place. `holder` is a dict or a cell, or None for an argument."""

    holder: Any = None
    values: set[float] = field(default_factory=set)
    is_looked_at: bool = False

    def keeps_changing(self, value: float) -> bool:
        if len(self.values) < _VALUES_OF_A_CHANGING_FLOAT:
            self.values.add(value)
        return len(self.values) == _VALUES_OF_A_CHANGING_FLOAT and not self.is_looked_at


def _get(holder: Any, key: Any) -> Any:
    with contextlib.suppress(LookupError, ValueError):
        return holder.cell_contents if type(holder) is CellType else holder[key]
    return None


def _set(holder: Any, key: Any, value: Any) -> None:
    if type(holder) is CellType:
        holder.cell_contents = value
    else:
        holder[key] = value


def _is_alone() -> bool:
    """Tell whether no other thread could come upon a stand-in."""
    others = set(threading.enumerate()) - {threading.current_thread()}
    packages = [type(x).__module__ for x in others if not x.name.startswith(f"{PACKAGE}-")]
    return _BYSTANDERS.issuperset(name.partition(".")[0] for name in packages)


class Floats:
    """What the recordings of one function have seen of its floats.

    A *place* is the path to an argument, or the identity of a dict or a cell and a key.
    """

    def __init__(self) -> None:
        self._histories: dict[Any, _History] = {}

    def learn(self, capture: Capture) -> None:
        """Take in the floats that a recording reached, and let go of those that it did not."""
        known, freed = self._histories, capture.numbers.places
        self._histories = {at: x for at, x in known.items() if x.holder is None or at in freed}
        for place, (holder, value) in capture.guards.floats.items():
            self._histories[place] = known.get(place) or _History(holder, {value})

    def pin(self, places: Any) -> None:
        """Stop freeing these floats, as the call depends on their values."""
        for place in self._histories.keys() & places:
            self._histories[place].is_looked_at = True

    def free_arguments(self, capture: Capture, args: list[Any], kwargs: dict[str, Any]) -> Swaps:
        """Leave the changing floats among the arguments unguarded."""
        guards, is_alone = capture.guards, _is_alone()
        reached = {id(x.holder) for x in self._histories.values()}
        swaps: Swaps = {}

        def freed(value: Any, expression: str, place: Any) -> Any:
            if type(value) is float:
                if not self._histories.setdefault(place, _History()).keeps_changing(value):
                    return value
                guards.free(expression)
                return capture.numbers.argument(value, expression, place)
            if not trees.is_branch(value) or len(value) > _MOST_ITEMS or len(place) > _DEEPEST:
                return value
            is_private = len(place) == 1 or isinstance(value, tuple)  # these are copied
            if not is_private and (id(value) in reached or not is_alone):
                return value
            items = {}
            for key, item in trees.children(value):
                items[key] = freed(item, guards.item(expression, key), (*place, key))
            changed = [key for key, item in items.items() if item is not value[key]]
            if not isinstance(value, tuple):
                swaps.update({(id(value), x): (value, value[x], items[x]) for x in changed})
            elif changed:
                return getattr(value, "_make", tuple)(items.values())
            return value

        freed(args, "args", ("args",))
        freed(kwargs, "kwargs", ("kwargs",))
        return swaps

    def free_reached(self, capture: Capture) -> Swaps:
        """Do the same for those that calls reach, once the arguments are guarded.

        A dict that is also an argument is left alone, as the next call may be given another.
        """
        changing = [
            (place, x.holder, value)
            for place, x in self._histories.items()
            if x.holder is not None
            and id(x.holder) not in capture.externals.containers
            and type(value := _get(x.holder, place[1])) is float
            and x.keeps_changing(value)
        ]
        if len(changing) > _MOST_ITEMS or not _is_alone():
            return {}
        swaps: Swaps = {}
        for place, holder, value in changing:
            capture.guards.free(expression := capture.guards.place(holder, place[1]))
            swaps[place] = holder, value, capture.numbers.argument(value, expression, place)
        return swaps


@contextlib.contextmanager
def standing_in(capture: Capture, swaps: Swaps) -> Iterator[None]:
    """Put each stand-in in its place during a call, which has to leave it there."""
    is_intact = True
    try:
        for (_, key), (holder, _, stand_in) in swaps.items():
            _set(holder, key, stand_in)
        yield
    finally:
        while swaps:  # which is emptied, as a stand-in that lives on has to be searched for
            (_, key), (holder, value, stand_in) = swaps.popitem()
            if (found := _get(holder, key)) is stand_in:
                _set(holder, key, value)
            else:  # after a look, the watcher puts the value back in a cell
                is_intact &= found is value and bool(capture.numbers.were_looked_at)
    if not is_intact:
        capture.watcher.refuse("changes a float that it reads, which a replay would not")
