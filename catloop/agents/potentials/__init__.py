"""Interatomic potentials, and their transfer to charged surfaces."""
