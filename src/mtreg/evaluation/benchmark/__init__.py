"""Benchmarks of many fits, kept on disk, and the tests that rank their methods."""
