"""Knowing whether memory can change without its version counter rising.

A counter is `[version]` until its memory is first lent, and then `[version, ledger]`. All counters
over that memory share the ledger, which is `[number of loans, whether it has left the library]`.
So while nothing is on loan, a counter that equals an earlier copy of itself means equal values.
"""

from __future__ import annotations

import sys
from typing import Any

from tinygrad_lite.core.state import TensorState

_UNSHARED = sys.getrefcount([[]][0]) + 1  # the count of an item that only its list holds


def note_loan(counter: list[Any]) -> list[Any]:
    """Count a chance to write unseen, and return the ledger for the borrower's counter to hold."""
    if len(counter) == 1:
        counter.append([0, False])
    ledger: list[Any] = counter[1]
    ledger[0] += 1
    return ledger


def lend_for_good(tensor: TensorState) -> None:
    """Note that memory is known outside the library, where the end of a loan cannot be seen."""
    note_loan(tensor._version_counter)[1] = True


def is_on_loan(tensor: TensorState) -> bool:
    """Tell whether anything that has another counter, or none, can reach a tensor's memory."""
    counter: list[Any] = tensor._version_counter
    return len(counter) > 1 and (counter[1][1] or sys.getrefcount(counter[1]) > _UNSHARED)


def borrow(tensor: TensorState, lender: TensorState) -> None:
    """Note that a tensor moves to another's memory, and keeps its own counter."""
    ledger: Any = note_loan(lender._version_counter)
    if tensor._version_counter[-1] is not ledger:
        # Its views stay behind with that counter, which can no longer tell of their loans.
        if is_on_loan(tensor) and sys.getrefcount(tensor._version_counter) > _UNSHARED:
            lend_for_good(tensor)
            lend_for_good(lender)
        tensor._version_counter[1:] = [ledger]
