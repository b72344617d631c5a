"""The kernels, written in the language of `kernels.simd`."""
