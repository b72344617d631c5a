"""Speed beside PyTorch and JAX. Run `python -m benchmarks --help` in a clone."""
