"""Triton: its kernels, the C modules that launch them, and the timings of its autotuner."""

TITLE = "Triton"
