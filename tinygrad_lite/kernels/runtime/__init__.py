"""What runs kernels: LLVM, the cache of machine code, threads, and calls from Python."""
