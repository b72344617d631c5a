"""What a profile holds, and its two forms: a table and a trace. Times are in microseconds."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any


class FunctionEvent:
    """A range of time, or from `key_averages` the sum of `count` alike."""

    def __init__(self, name: str, category: str, parent: FunctionEvent | None = None) -> None:
        self.name = self.key = name
        self.category, self.cpu_parent = category, parent
        self.cpu_children: list[FunctionEvent] = []
        self.input_shapes: list[list[int]] = []
        self.stack: list[str] = []
        self.note = ""  # the `args` of `record_function`, for the trace
        self.count, self.flops, self.thread = 1, 0, 0
        self.start = self.cpu_time_total = self.self_cpu_time_total = 0.0
        self.cpu_memory_usage = self.self_cpu_memory_usage = 0

    @property
    def cpu_time(self) -> float:
        """The mean time of a call."""
        return self.cpu_time_total / self.count

    def __repr__(self) -> str:
        return f"<FunctionEvent {self.name!r} count={self.count} cpu_time={_time(self.cpu_time)}>"


_SORTS = (
    "cpu_time", "cpu_time_total", "self_cpu_time_total", "cpu_memory_usage",
    "self_cpu_memory_usage", "count", "flops",
)  # fmt: skip
_DEVICES = ("cuda", "xpu", "device")


def _time(microseconds: float) -> str:
    power = (microseconds >= 1e3) + (microseconds >= 1e6)
    return f"{microseconds / 1000**power:.3f}{('us', 'ms', 's')[power]}"


def _bytes(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 3)
    return f"{count / 1024**power:.2f} {' KMG'[power]}B" if power else f"{count} B"


def _text(text: str, width: int | None) -> str:
    """Escape what would break a line or steer a terminal, and cut the rest to fit."""
    text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return text if width is None or len(text) <= width else f"{text[: max(width - 3, 0)]}..."


class EventList(list[FunctionEvent]):
    """Events in the order in which they began."""

    @property
    def self_cpu_time_total(self) -> float:
        """The time that lies in any event."""
        return sum(event.self_cpu_time_total for event in self)

    def key_averages(
        self, group_by_input_shapes: bool = False, group_by_stack_n: int = 0
    ) -> EventList:
        """Add up the events of each name, and if asked of each shape or calling stack."""

        def key_of(event: FunctionEvent) -> tuple[str, ...]:
            shapes = str(event.input_shapes) if group_by_input_shapes else ""
            return event.name, shapes, *event.stack[:group_by_stack_n]

        sums: dict[tuple[str, ...], FunctionEvent] = {}
        for event in self:
            if (total := sums.get(key := key_of(event))) is None:
                total = sums[key] = FunctionEvent(event.name, event.category)
                total.count, total.stack = 0, event.stack[:group_by_stack_n]
                total.input_shapes = event.input_shapes if group_by_input_shapes else []
            total.count += event.count
            total.flops += event.flops
            total.self_cpu_time_total += event.self_cpu_time_total
            total.self_cpu_memory_usage += event.self_cpu_memory_usage
            outer = event.cpu_parent
            while outer and (outer.name != event.name or key_of(outer) != key):
                outer = outer.cpu_parent
            if outer is None:  # or else a recursive range would be counted twice
                total.cpu_time_total += event.cpu_time_total
                total.cpu_memory_usage += event.cpu_memory_usage
        return EventList(sums.values())

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        max_src_column_width: int | None = 75,
        max_name_column_width: int | None = 55,
        max_shapes_column_width: int | None = 80,
        header: str | None = None,
        top_level_events_only: bool = False,
    ) -> str:
        """Return a row for each event, the largest `sort_by` first. A limit of -1 shows all."""
        events = [event for event in self if not (top_level_events_only and event.cpu_parent)]
        if sort_by in _SORTS:
            events.sort(key=lambda event: -getattr(event, sort_by))
        elif sort_by and not any(sort_by.replace(name, "cpu") in _SORTS for name in _DEVICES):
            raise ValueError(f"sort_by must be one of {', '.join(_SORTS)}; got {sort_by!r}")
        whole = self.self_cpu_time_total
        columns: dict[str, Callable[[FunctionEvent], str]] = {
            "Name": lambda x: _text(x.name, max_name_column_width),
            "Self CPU %": lambda x: f"{x.self_cpu_time_total / (whole or 1):.2%}",
            "Self CPU": lambda x: _time(x.self_cpu_time_total),
            "CPU total %": lambda x: f"{x.cpu_time_total / (whole or 1):.2%}",
            "CPU total": lambda x: _time(x.cpu_time_total),
            "CPU time avg": lambda x: _time(x.cpu_time),
            "# of Calls": lambda x: str(x.count),
        }
        if any(event.cpu_memory_usage for event in self):
            columns["CPU Mem"] = lambda x: _bytes(x.cpu_memory_usage)
            columns["Self CPU Mem"] = lambda x: _bytes(x.self_cpu_memory_usage)
        if any(event.flops for event in self):
            columns["Total FLOPs"] = lambda x: f"{x.flops:,}" if x.flops else "--"
        if any(event.input_shapes for event in self):
            columns["Input Shapes"] = lambda x: _text(str(x.input_shapes), max_shapes_column_width)
        if any(event.stack for event in self):
            columns["Source Location"] = lambda x: _text(" < ".join(x.stack), max_src_column_width)
        shown = events if row_limit < 0 else events[:row_limit]
        rows = [list(columns), *([cell(event) for cell in columns.values()] for event in shown)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rule = "  ".join("-" * width for width in widths)
        titles, *body = (
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in rows
        )
        lines = [rule, titles, rule, *body, rule, f"Self CPU time total: {_time(whole)}", ""]
        return "\n".join([header, *lines] if header else lines)

    def __str__(self) -> str:
        return self.table()

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write JSON for Perfetto or chrome://tracing. A name that ends in .gz is compressed."""
        import gzip
        import json

        data = json.dumps({"traceEvents": list(_trace_events(self))}).encode()
        with open(path, "wb") as file:
            file.write(gzip.compress(data) if os.fspath(path).endswith(".gz") else data)


def _trace_events(events: Iterable[FunctionEvent]) -> Iterable[dict[str, Any]]:
    for event in events:
        details = {
            "Input Dims": event.input_shapes, "Call stack": event.stack, "flops": event.flops,
            "Bytes": event.self_cpu_memory_usage, "args": event.note,
        }  # fmt: skip
        yield {
            "ph": "X", "name": event.name, "cat": event.category, "pid": os.getpid(),
            "tid": event.thread, "ts": event.start, "dur": event.cpu_time_total,
            "args": {name: value for name, value in details.items() if value},
        }  # fmt: skip
