"""The stream as scalar LLVM code, which Numba compiles for a GPU's thread or for the host."""
