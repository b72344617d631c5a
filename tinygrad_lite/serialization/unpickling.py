"""Reading a checkpoint's pickle without running code from it."""

from __future__ import annotations

import pickle
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.devices import device, require_cpu
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.serialization import allowed, limits, objects
from tinygrad_lite.serialization.storages import CheckpointError, Element, Storage, Window, shown

MapLocation = str | device | dict[str, str] | Callable[[Storage, str], Any] | None

_OLD_MODULE = (
    "it holds a whole module as TorchScript or from before PyTorch 1.6, which is not supported"
)
# Pickle looks these up on an object and calls them, so a file must not set them.
_FILLERS = frozenset({"append", "extend", "add"})
_SPECIAL = frozenset({"__setstate__", "__class__", "__dict__"})
_UNSUPPORTED = {
    "complex": "complex tensors",
    "sparse": "sparse tensors",
    "qtensor": "quantised tensors",
    "_rebuild_meta": "meta tensors",
    "_rebuild_nested": "nested tensors",
    "float8": "8-bit floats",
    "uint64": "uint64 tensors",
}
_STANDARD: dict[int, Any] = pickle._Unpickler.dispatch
# These would call, look up or allocate without passing the checks below.
_UNUSED_OPCODES = (
    pickle.INST + pickle.OBJ + pickle.NEWOBJ_EX + pickle.EXT1 + pickle.EXT2 + pickle.EXT4
    + pickle.PUT + pickle.DICT + pickle.NEXT_BUFFER + pickle.READONLY_BUFFER
)  # fmt: skip
# The bytes of memory that these take, which are far more than their one byte in the file.
_COSTS = {
    pickle.EMPTY_SET: 224,
    **dict.fromkeys([pickle.EMPTY_LIST, pickle.EMPTY_DICT, pickle.LIST, pickle.MEMOIZE], 64),
    **dict.fromkeys([pickle.TUPLE, pickle.TUPLE1, pickle.TUPLE2, pickle.TUPLE3], 64),
}
_Step = Callable[["Unpickler"], None]


def _costing(opcode: bytes, cost: int) -> _Step:
    standard = _STANDARD[opcode[0]]

    def step(self: Unpickler) -> None:
        self.budget.spend(cost)
        standard(self)

    return step


def _filling(opcode: bytes, kind: type, count: int | None = None) -> _Step:
    """Guard an opcode that moves `count` values, or all since the mark, into a container."""
    standard = _STANDARD[opcode[0]]

    def step(self: Unpickler) -> None:
        target = self.stack[-count - 1] if count else self.metastack[-1][-1]
        is_trusted = allowed.is_trusted(type(target))
        if not (is_trusted or isinstance(target, kind)) or (
            is_trusted and kind is not dict and _FILLERS & getattr(target, "__dict__", {}).keys()
        ):
            raise CheckpointError(f"it puts items into a {type(target).__name__}")
        if kind is not list:
            items = self.stack[-count:] if count else self.stack
            self.budget.spend_on_keys(items[::2] if kind is dict else items)
        standard(self)

    return step


class _Opcodes(dict[int, Any]):
    def __missing__(self, code: int) -> Any:
        raise CheckpointError(f"it is damaged: its pickle has the unexpected opcode {code:#04x}")


# The unpickler in C cannot be used: it has no hook for setting an object's state, and it sizes
# its memo by whatever index a file names.
class Unpickler(pickle._Unpickler):
    """Builds only what the allow-list has. `fetch` gives a storage its values."""

    stack: list[Any]
    metastack: list[list[Any]]
    read: Callable[[int], bytes]

    def __init__(
        self,
        file: Any,
        fetch: Callable[[Storage], None],
        file_size: int,
        map_location: MapLocation,
        weights_only: bool = True,
        **text: str,
    ) -> None:
        super().__init__(file, **{"encoding": "utf-8", **text})  # type: ignore[arg-type]
        self.storages: dict[str, Storage] = {}
        self.budget = limits.Budget(file_size)
        self._fetch, self._map_location = fetch, map_location
        self._weights_only, self._rebuilder = weights_only, objects.Rebuilder()

    def load(self) -> Any:
        """Return the next object in the file."""
        result = super().load()
        if any(storage.values is None for storage in self.storages.values()):
            raise CheckpointError("it holds a storage outside any tensor, which is not supported")
        limits.check_nesting(result)
        limits.check_nesting(self._rebuilder.contents())
        self._rebuilder.finish()
        self._rebuilder = objects.Rebuilder()
        return result

    def find_class(self, module: str, name: str) -> Any:
        """Look a name up in the allow-list. Nothing is ever imported."""
        dotted = f"{module}.{name}"
        if found := allowed.READ.get(dotted) or allowed.trusted.get(dotted):
            return found
        if (found := objects.find(module, name)) is not None:
            if self._weights_only and not allowed.is_trusted(found):
                raise CheckpointError(
                    f"it names {dotted}, which is not on the allow-list. Pass weights_only=False "
                    "to rebuild whole modules, dataclasses and enums"
                )
            return found
        if dotted.startswith("__torch__"):
            raise CheckpointError(_OLD_MODULE)
        for mark, feature in _UNSUPPORTED.items():
            if dotted.startswith("torch.") and mark in name.lower():
                raise CheckpointError(f"it holds {feature}, which are not supported")
        raise CheckpointError(
            f"it names {dotted}, which is not on the allow-list. Loading runs no code from a "
            "file, even with weights_only=False. If that is a module, import or define it first; "
            "if it is a class that you trust, pass it to serialization.add_safe_globals"
        )

    def persistent_load(self, saved: Any) -> Storage:
        """Return the storage that a tensor refers to."""
        self.budget.spend_on_call(saved)
        label = saved[0] if type(saved) is tuple and type(saved[0]) is str else None
        if label == "module":
            raise CheckpointError(_OLD_MODULE)
        if label != "storage" or [*map(type, saved[1:5])] != [Element, str, str, int]:
            raise CheckpointError("it refers to something that is not a storage")
        _, element, key, location, count, *window = saved
        if key not in self.storages:
            self.storages[key] = Storage(key, element, count, self._fetch)
            self._check_destination(self.storages[key], location)
        storage = self.storages[key]
        if (element, count) != storage.declared:
            if count != 0:
                raise CheckpointError(f"it describes storage {key!r} in two different ways")
            # PyTorch lets an empty storage be viewed as several dtypes.
            return Storage(key, element, 0, lambda empty: empty.allocate(np.zeros))
        if window and window[0] is not None:  # in early versions, a storage could view another
            start, count = window[0][1], window[0][2]
            return Window(storage, start, count)
        return storage

    def _check_destination(self, storage: Storage, location: str) -> None:
        if isinstance(self._map_location, dict):
            require_cpu(self._map_location.get(location))
        elif callable(self._map_location):
            if self._map_location(storage, location) not in (storage, None):
                raise CheckpointError("a map_location function must return its storage, or None")

    def _reduce(self) -> None:
        arguments, called = self.stack.pop(), self.stack[-1]
        if objects.is_enum(called) and type(arguments) is tuple and not allowed.is_trusted(called):
            self.budget.spend_on_keys(arguments)
            self.stack[-1] = objects.member(called, arguments)
            return
        builder = allowed.BUILDERS.get(called) if callable(called) else None
        if type(arguments) is not tuple or not (builder or allowed.is_trusted(called)):
            raise CheckpointError(f"it calls {shown(called)} in a way that is not allowed")
        self.budget.spend_on_call(arguments)
        self.budget.spend_on_keys(allowed.keys_hashed(called, arguments))
        result = self.stack[-1] = (builder or called)(*arguments)
        if type(result) is Tensor and self._map_location == "meta":
            self.stack[-1] = result.detach().to("meta").requires_grad_(result.requires_grad)
            allowed.set_attributes(self.stack[-1], vars(result))

    def _new_object(self) -> None:
        kind = self.stack[-2]
        # A dataclass that the user has vouched for is made as pickle ordinarily does it.
        if objects.is_rebuilt(kind) and (issubclass(kind, Module) or not allowed.is_trusted(kind)):
            self.budget.spend(2048)
            self.stack[-2:] = [self._rebuilder.new(kind)]
            return
        if type(self.stack[-1]) is not tuple or not allowed.is_trusted(kind):
            raise CheckpointError(
                f"it creates {shown(self.stack[-2])} in a way that is not allowed"
            )
        self.budget.spend_on_call(self.stack[-1])
        _STANDARD[pickle.NEWOBJ[0]](self)

    def _build(self) -> None:
        target, state = self.stack[-2:]
        self.budget.spend_on_call(state)
        for part in state if type(state) is tuple else [state]:
            self.budget.spend_on_keys(part if isinstance(part, dict) else ())
            if isinstance(part, dict) and not _SPECIAL.isdisjoint(part):
                raise CheckpointError(f"it sets a special attribute of a {type(target).__name__}")
        if isinstance(target, objects.Shell):
            for part in state.values() if type(state) is dict else ():  # a module's are copied
                self.budget.spend_on_keys(part if isinstance(part, dict) else ())
            self._rebuilder.build(target, self.stack.pop())
        elif type(target) is OrderedDict:
            allowed.set_attributes(target, self.stack.pop())
        elif isinstance(target, np.ndarray | np.dtype):
            allowed.set_numpy_state(target, self.stack.pop())
        elif allowed.is_trusted(type(target)):
            parts = state if type(state) is tuple else [state]
            if not hasattr(type(target), "__setstate__"):  # then pickle calls `items` on each
                if not all(isinstance(part, dict | None) for part in parts):
                    raise CheckpointError(f"it has {shown(state)} where attributes belong")
            _STANDARD[pickle.BUILD[0]](self)
        else:
            raise CheckpointError(f"it sets the state of a {type(target).__name__}")

    def _mark(self) -> None:
        limits.check_depth(len(self.metastack))
        _STANDARD[pickle.MARK[0]](self)

    def _frozenset(self) -> None:
        self.budget.spend(_COSTS[pickle.EMPTY_SET])
        self.budget.spend_on_keys(self.stack)
        _STANDARD[pickle.FROZENSET[0]](self)

    def _bytearray(self) -> None:
        # Read first, so that the length alone allocates nothing.
        self.stack.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))

    dispatch: ClassVar[dict[int, Any]] = _Opcodes(
        {code: f for code, f in _STANDARD.items() if code not in _UNUSED_OPCODES}
        | {opcode[0]: _costing(opcode, cost) for opcode, cost in _COSTS.items()}
        | {
            pickle.APPEND[0]: _filling(pickle.APPEND, list, 1),
            pickle.APPENDS[0]: _filling(pickle.APPENDS, list),
            pickle.SETITEM[0]: _filling(pickle.SETITEM, dict, 2),
            pickle.SETITEMS[0]: _filling(pickle.SETITEMS, dict),
            pickle.ADDITEMS[0]: _filling(pickle.ADDITEMS, set),
            pickle.MARK[0]: _mark,
            pickle.FROZENSET[0]: _frozenset,
            pickle.REDUCE[0]: _reduce,
            pickle.NEWOBJ[0]: _new_object,
            pickle.BUILD[0]: _build,
            pickle.BYTEARRAY8[0]: _bytearray,
        }
    )
