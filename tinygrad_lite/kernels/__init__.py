"""Compiled loops: arrays in, arrays out.

Importing these modules is cheap. LLVM is loaded only when a kernel is first built.
"""
