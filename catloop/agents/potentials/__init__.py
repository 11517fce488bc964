"""Interatomic potentials: networks that predict energies and forces, and their fine-tuning.

Start at `potential.py`. Below it lie the networks and their checkpoints, and above it `learning`,
`relaxing` and the campaign's `model`. A contract in pyproject.toml holds that order.
"""
