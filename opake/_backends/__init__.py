"""What runs a request: the CPU, CUDA, and the emitters that turn a formula into their code."""
