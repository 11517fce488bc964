"""VASP: its inputs, and the verdict on its outputs."""
