"""The instruments cp2k and vasp, and ase where the candidates are structures."""

from dataclasses import dataclass

from catloop.dft.ase_code import ASE, ASESettings
from catloop.dft.cp2k.code import CP2K, CP2KSettings
from catloop.dft.vasp.code import VASP, VASPSettings
from catloop.instruments.jobs.instrument import JobInstrument
from catloop.instruments.jobs.options import JobOptions


class CP2KInstrument(JobInstrument):
    code_class = CP2K

    @dataclass(frozen=True, kw_only=True)
    class Options(CP2KSettings, JobOptions):
        pass


class VASPInstrument(JobInstrument):
    code_class = VASP

    @dataclass(frozen=True, kw_only=True)
    class Options(VASPSettings, JobOptions):
        pass


class ASEJobInstrument(JobInstrument):
    code_class = ASE

    @dataclass(frozen=True, kw_only=True)
    class Options(ASESettings, JobOptions):
        pass
