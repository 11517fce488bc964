"""CP2K: its inputs, and the verdict on its outputs."""

from catloop.dft.cp2k.code import CP2K
from catloop.dft.cp2k.input import CP2KSettings

__all__ = ["CP2K", "CP2KSettings"]
