"""Timings. `make bench` runs `python -m benchmarks`; the other modules say how to run them."""
