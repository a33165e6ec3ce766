"""The numba kernels for the CPU, and their bindings to torch. No checkpoint carries this code."""
