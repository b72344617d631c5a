"""Compiled loops: arrays in, arrays out.

The modules at this level are plain NumPy and cheap to import. They plan each call and hand
it to `compiled`, which imports Numba and is itself imported only when a kernel first runs.
"""
