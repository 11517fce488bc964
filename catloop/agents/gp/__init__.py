"""Gaussian processes, and the bounds that let a huge space be scanned exactly."""
