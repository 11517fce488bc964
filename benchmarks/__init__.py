"""Run one with `python -m benchmarks.NAME`. docs/figures.md holds the results."""
