"""CP2K as Shao et al. set it up: PBE-D3, GTH, MOLOPT, Γ only, and a fixed counter-proton."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from catloop.arrays import Floats
from catloop.atomistic.structure import PROTON_HEIGHT, SYMBOLS
from catloop.dft.code import Calculation, lowest_multiplicity
from catloop.dft.cp2k.output import BOHR, HARTREE
from catloop.dft.cp2k.sections import Section

PROTON_KIND = "Hp"
QUICK_MIXING = {"METHOD": "BROYDEN_MIXING", "ALPHA": 0.2, "NBUFFER": 8}
# Broyden's method can wander on a spin-polarised metal, however small its step.
STEADY_MIXING = {"METHOD": "KERKER_MIXING", "ALPHA": 0.15, "BETA": 1.5}


@dataclass(frozen=True, kw_only=True)
class CP2KSettings:
    """The keys of [instrument] that are CP2K's own. docs/dft.md explains each."""

    cutoff: float = 600  # Ry
    relative_cutoff: float = 60  # Ry
    basis: str = "DZVP-MOLOPT-SR-GTH"
    proton_height: float = PROTON_HEIGHT  # Å above the lowest atom
    cell_height: float | None = None  # Å
    smearing: float | None = None  # K
    spin_polarised: bool = True
    fmax: float = 0.03  # eV/Å
    settings: dict[str, Any] = field(default_factory=dict)  # merged into the input
    template: str | None = None  # a Jinja file that replaces the input
    steps: int = 300
    check_cutoff: float | None = None  # Ry


def default_input(
    settings: CP2KSettings, calculation: Calculation, *, restart: bool, careful: bool
) -> Section:
    """Build the input, before the user's own `settings` table and template are applied.

    With `restart`, the SCF begins from a saved wavefunction. `careful` changes the way to the
    solution, and not the solution.
    """
    structure = calculation.structure
    can_move = len(structure) > 1 and not structure.fixed.all()
    relaxes = calculation.task == "relax" and can_move
    scf = _scf(settings, calculation, restart=restart, careful=careful)
    return {
        "GLOBAL": {
            "PROJECT": "job",
            "RUN_TYPE": "GEO_OPT" if relaxes else "ENERGY_FORCE",
            "PRINT_LEVEL": "MEDIUM",
            "EXTENDED_FFT_LENGTHS": True,
        },
        "FORCE_EVAL": {
            "METHOD": "QS",
            "DFT": _dft(settings, calculation, scf),
            "SUBSYS": _subsystem(settings, calculation),
            "PRINT": {"FORCES": {"_": "ON"}},
        },
        "MOTION": _motion(settings, calculation),
    }


def _periodicity(calculation: Calculation) -> str:
    repeats = calculation.structure.periodic
    return "".join(axis for index, axis in enumerate("XYZ") if repeats[index]) or "NONE"


def _dft(settings: CP2KSettings, calculation: Calculation, scf: Section) -> Section:
    structure = calculation.structure
    periodicity = _periodicity(calculation)
    multiplicity = calculation.multiplicity or lowest_multiplicity(structure)
    if not settings.spin_polarised and not calculation.is_free_molecule:
        multiplicity = 0  # CP2K's default, which allows any electron count

    printed: Section = {"MULLIKEN": {"_": "ON"}, "HIRSHFELD": {"_": "OFF"}}
    # Atoms have roles only in an adsorption space, where no check is of a gap.
    may_check_a_gap = calculation.task == "check" and not structure.roles.any()
    if calculation.task == "gap" or may_check_a_gap:
        printed["MO_CUBES"] = {"WRITE_CUBE": False, "NHOMO": 1, "NLUMO": 1}

    dispersion = {
        "TYPE": "DFTD3",
        "PARAMETER_FILE_NAME": "dftd3.dat",
        "REFERENCE_FUNCTIONAL": "PBE",
    }
    return {
        "BASIS_SET_FILE_NAME": ["BASIS_MOLOPT", "BASIS_MOLOPT_UCL"],
        "POTENTIAL_FILE_NAME": "GTH_POTENTIALS",
        "UKS": multiplicity > 1,
        "MULTIPLICITY": multiplicity,
        "MGRID": {
            "CUTOFF": settings.check_cutoff if calculation.task == "check" else settings.cutoff,
            "REL_CUTOFF": settings.relative_cutoff,
        },
        "POISSON": {
            "PERIODIC": periodicity,
            "POISSON_SOLVER": "PERIODIC" if structure.periodic.all() else "MT",
        },
        "SCF": scf,
        "XC": {
            "XC_FUNCTIONAL": {"_": "PBE"},
            "VDW_POTENTIAL": {"POTENTIAL_TYPE": "PAIR_POTENTIAL", "PAIR_POTENTIAL": dispersion},
        },
        "PRINT": printed,
    }


def _scf(
    settings: CP2KSettings, calculation: Calculation, *, restart: bool, careful: bool
) -> Section:
    """Smearing needs diagonalisation. All else takes the faster orbital transformation."""
    scf: Section = {"SCF_GUESS": "RESTART" if restart else "ATOMIC", "EPS_SCF": 1e-6}
    if settings.smearing and not calculation.is_free_molecule:
        return scf | {
            "MAX_SCF": 1000 if careful else 200,
            "ADDED_MOS": max(10, len(calculation.structure)),
            "SMEAR": {"METHOD": "FERMI_DIRAC", "ELECTRONIC_TEMPERATURE": settings.smearing},
            "MIXING": dict(STEADY_MIXING if careful else QUICK_MIXING),
        }
    return scf | {
        "MAX_SCF": 40,
        "OT": {"MINIMIZER": "CG" if careful else "DIIS", "PRECONDITIONER": "FULL_ALL"},
        "OUTER_SCF": {"MAX_SCF": 30 if careful else 8, "EPS_SCF": 1e-6},
    }


def _subsystem(settings: CP2KSettings, calculation: Calculation) -> Section:
    """The cell, the atoms and their kinds. Any counter-proton is the last atom."""
    structure = calculation.structure
    box = calculation.box
    kinds: Section = {
        f"KIND {symbol}": {"BASIS_SET": settings.basis, "POTENTIAL": "GTH-PBE"}
        for symbol in structure.counts
    }
    coordinates = [
        f"{SYMBOLS[number]} {_vector(position)}"
        for number, position in zip(structure.numbers, calculation.positions, strict=True)
    ]
    if box.proton is not None:
        # With no basis it cannot hold its electron, which goes to the surface instead.
        proton = {"ELEMENT": "H", "BASIS_SET": "NONE", "POTENTIAL": "GTH-PBE-q1"}
        kinds[f"KIND {PROTON_KIND}"] = proton
        coordinates.append(f"{PROTON_KIND} {_vector(box.proton + box.shift)}")
    cell = {axis: _vector(vector) for axis, vector in zip("ABC", box.cell, strict=True)}
    cell["PERIODIC"] = _periodicity(calculation)
    return {"CELL": cell, "COORD": {"": coordinates}, **kinds}


def _motion(settings: CP2KSettings, calculation: Calculation) -> Section:
    force = settings.fmax * BOHR / HARTREE
    motion: Section = {
        "GEO_OPT": {
            "MAX_ITER": settings.steps,
            "MAX_FORCE": force,
            "RMS_FORCE": force,
            "MAX_DR": 0.03,
            "RMS_DR": 0.03,
        }
    }
    fixed = (np.flatnonzero(calculation.structure.fixed) + 1).tolist()  # CP2K counts from 1
    if calculation.box.proton is not None:
        fixed.append(len(calculation.structure) + 1)
    if fixed:
        motion["CONSTRAINT"] = {"FIXED_ATOMS": {"LIST": fixed}}
    return motion


def _vector(values: Floats) -> str:
    return " ".join(f"{value:.8f}" for value in values)
