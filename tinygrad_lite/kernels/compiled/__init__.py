"""The code that Numba compiles. Nothing here checks bounds: the callers have."""
