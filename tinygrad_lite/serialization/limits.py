"""What loading may cost. A few bytes of pickle can describe a vast or a very deep value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath
from sys import getsizeof
from typing import Any, NamedTuple

from tinygrad_lite.serialization.storages import CheckpointError

MOST_LEVELS = 1000
_CONTAINERS = (list, tuple, dict, set, frozenset)
_PLAIN = frozenset({type(None), bool, int, float, str, bytes, type})
_KEY_BYTES = 32  # an entry in a hash table


class Expansion(NamedTuple):
    """A limit of so many MiB, and so many times the size of the file on top."""

    subject: str
    mib: int
    times: int

    def most(self, file_size: int) -> int:
        """Return the limit in bytes."""
        return (self.mib << 20) + self.times * file_size

    def refusal(self) -> CheckpointError:
        """Return the error for a file that is past the limit."""
        return CheckpointError(
            f"{self.subject} would expand past the limit of {self.mib} MiB "
            f"plus {self.times} times the size of the file"
        )


RECORDS = Expansion("its compressed records", 256, 100)
PICKLE = Expansion("its compressed pickle", 8, 32)
VALUES = Expansion("its Python values", 128, 16)


def check_depth(levels: int) -> None:
    """Refuse nesting past the limit."""
    if levels > MOST_LEVELS:
        raise CheckpointError(f"its values are nested past the limit of {MOST_LEVELS} levels")


def check_nesting(value: Any) -> None:
    """Refuse a value that lies too deep. What is shared counts once, where it is shallowest."""
    level, seen, depth = [value], {id(value)}, 0
    while level:
        check_depth(depth := depth + 1)
        outer, level = level, []
        for each in outer:
            parts = [*each] if isinstance(each, _CONTAINERS) else []
            parts += each.values() if isinstance(each, dict) else ()
            parts += getattr(each, "__dict__", {}).values() if not callable(each) else ()
            for part in parts:
                if type(part) not in _PLAIN and id(part) not in seen:
                    seen.add(id(part))
                    level.append(part)


class Budget:
    """Counts the bytes that a pickle has us build, copy or hash, before we do so."""

    def __init__(self, file_size: int) -> None:
        self._left = VALUES.most(file_size)
        self._first_by_hash: dict[int, Any] = {}
        self._rivals: defaultdict[int, set[Any]] = defaultdict(set)

    def spend(self, count: int) -> None:
        """Count some bytes."""
        self._left -= count
        if self._left < 0:
            raise VALUES.refusal()

    def spend_on_call(self, arguments: Any) -> None:
        """Count a copy of each argument, and of what lies directly in those that are tuples."""
        self.spend(128 + getsizeof(arguments))
        for each in arguments if type(arguments) is tuple else ():
            self.spend(getsizeof(each) + (sum(map(getsizeof, each)) if type(each) is tuple else 0))

    def spend_on_keys(self, keys: Iterable[Any]) -> None:
        """Count putting keys in a table. Hashing recurses in C, and visits shared parts anew."""
        for key in keys:
            if type(key) is str:
                self.spend(_KEY_BYTES + len(key) // 16)
            elif type(key) is int and abs(key) < 1 << 60:  # its own hash
                self.spend(_KEY_BYTES)
            else:
                cost, code = self._spend_on_parts(key), hash(key)
                # A key is compared with all others that have its hash.
                if key not in (self._first_by_hash.setdefault(code, key),):
                    self.spend(cost * len(self._rivals[code]))
                    self._rivals[code].add(key)

    def _spend_on_parts(self, key: Any) -> int:
        before, level, depth = self._left, [key], 0
        self.spend(_KEY_BYTES)
        while level:
            check_depth(depth := depth + 1)
            outer, level = level, []
            for each in outer:
                parts = each.parts if isinstance(each, PurePath) else each
                if isinstance(parts, tuple | frozenset):
                    self.spend(2 * _KEY_BYTES * len(parts))
                    level += parts
                else:
                    self.spend(getsizeof(each) // 16)
        return before - self._left
