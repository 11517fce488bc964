"""The instruments cp2k and vasp, and ase where the candidates are structures."""

from dataclasses import dataclass

from catloop.dft.ase_code import ASE, ASESettings
from catloop.dft.cp2k import CP2K, CP2KSettings
from catloop.dft.vasp import VASP, VASPSettings
from catloop.instruments.jobs.instrument import JobInstrument
from catloop.instruments.jobs.options import JobOptions


class CP2KInstrument(JobInstrument):
    """Computes structures with CP2K."""

    code_class = CP2K

    @dataclass(frozen=True, kw_only=True)
    class Options(CP2KSettings, JobOptions):
        """The code's own settings, and the options that all codes share."""


class VASPInstrument(JobInstrument):
    """Computes structures with VASP."""

    code_class = VASP

    @dataclass(frozen=True, kw_only=True)
    class Options(VASPSettings, JobOptions):
        """The code's own settings, and the options that all codes share."""


class ASEJobInstrument(JobInstrument):
    """Computes structures with any ASE calculator."""

    code_class = ASE

    @dataclass(frozen=True, kw_only=True)
    class Options(ASESettings, JobOptions):
        """The code's own settings, and the options that all codes share."""
