"""What kernels are written in: vectors, pointers, control flow and vector mathematics."""
