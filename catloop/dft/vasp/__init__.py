"""VASP: its inputs, and the verdict on its outputs."""

from catloop.dft.vasp.code import VASP
from catloop.dft.vasp.incar import VASPSettings

__all__ = ["VASP", "VASPSettings"]
