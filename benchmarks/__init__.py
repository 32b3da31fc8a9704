"""Measurements. docs/benchmarks.md has their results and how to run each."""
