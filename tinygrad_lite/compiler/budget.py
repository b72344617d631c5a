"""How many recordings a function may have. All is counted in calls, so that a run repeats."""

from __future__ import annotations

import bisect

# On a small step, a recording takes as long as some 80 eager calls.
_AT_FIRST, _MOST_SAVED, _MOST_REFUNDS = 3, 12, 8
_REPLAYS_PER_RECORDING, _MISSES_PER_RECORDING = 256, 4096
_SECOND_CHANCES = 128, 512  # misses, after which a warm-up phase may well have ended
_UNDER_FULLGRAPH = 32, 32, 16  # where the alternative is an error
_MISSES_PER_REPLAY = 4  # beyond which there are too many kinds of call to record them all


class Budget:
    """Replays earn recordings quickly, and calls that find no replay earn them slowly."""

    def __init__(self, fullgraph: bool) -> None:
        usual = _AT_FIRST, _MOST_SAVED, _REPLAYS_PER_RECORDING
        self._credit: float
        self._credit, self._most, self._price = _UNDER_FULLGRAPH if fullgraph else usual
        self._refunds = _MOST_REFUNDS
        self.replays = self.misses = 0

    def _earned(self) -> float:
        chances = bisect.bisect(_SECOND_CHANCES, self.misses)
        return self.replays / self._price + self.misses / _MISSES_PER_RECORDING + chances

    def allows(self) -> bool:
        """Tell whether a recording can be afforded."""
        return self._credit + self._earned() >= 1

    def spend(self) -> None:
        """Pay for a recording."""
        self._credit = min(self._credit, self._most - self._earned()) - 1

    def refund(self) -> bool:
        """Give back the price of a recording that calls have returned to, if few kinds recur."""
        if is_due := self._refunds > 0 and self.misses <= _MISSES_PER_REPLAY * self.replays:
            self._refunds -= 1
            self._credit += 1
        return is_due
