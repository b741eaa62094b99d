"""Held-out errors, comparisons, benchmarks and rank statistics."""
