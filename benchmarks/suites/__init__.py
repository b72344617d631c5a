"""What is timed. Each module has a `cases()` that yields `Case`s, and imports no library yet."""
