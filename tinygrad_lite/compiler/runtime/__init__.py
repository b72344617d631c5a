"""Running a trace again, with its launches joined into native calls."""
