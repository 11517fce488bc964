"""VASP for MOFs, as in doi:10.1039/d3ra02142d: PBE-D3(BJ) with Hubbard U, and HSE06 on request."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from catloop.arrays import Ints
from catloop.atomistic.structure import NUMBERS, SYMBOLS, Structure
from catloop.dft.code import Calculation

Tags = dict[str, Any]

HUBBARD_U = {"V": 3.1, "Cr": 3.5, "Mn": 4.0, "Fe": 4.0, "Co": 3.3, "Ni": 6.4, "Cu": 4.0}  # eV
D_BLOCK = {*range(21, 30), *range(39, 48), *range(72, 80)}  # but for Zn, Cd and Hg
F_BLOCK = {*range(58, 71), *range(90, 95)}
STARTING_MOMENTS = dict.fromkeys(D_BLOCK, 5.0) | dict.fromkeys(F_BLOCK, 7.0)  # μB


@dataclass(frozen=True, kw_only=True)
class VASPSettings:
    """The keys of [instrument] that are VASP's own. docs/dft.md explains each."""

    potcars: str  # the library's folder, which holds Fe_pv/POTCAR and so on
    potcar_names: dict[str, str] = field(default_factory=dict)
    cutoff: float = 520  # eV
    k_spacing: float = 0.04  # 2π/Å
    fmax: float = 0.03  # eV/Å
    hubbard_u: dict[str, float] = field(default_factory=HUBBARD_U.copy)  # eV
    settings: dict[str, Any] = field(default_factory=dict)  # INCAR tags
    template: str | None = None  # an INCAR, whose tags replace the paper's
    steps: int = 300
    check_cutoff: float | None = None  # eV
    hse06_between: tuple[float, float] | None = None  # eV


def species_of(structure: Structure) -> list[str]:
    """List the elements in the order in which they first stand, which is that of VASP's files."""
    return list(dict.fromkeys(SYMBOLS[number] for number in structure.numbers))


def poscar_order(structure: Structure) -> Ints:
    """Give the atoms' indices grouped by element, as `species_of` orders those. Shape (atoms,)."""
    _, first_atom, element = np.unique(structure.numbers, return_index=True, return_inverse=True)
    return np.argsort(first_atom[element], kind="stable")


def default_tags(settings: VASPSettings, calculation: Calculation, *, careful: bool) -> Tags:
    """Give the tags of a relaxation. `careful` takes a slower and surer SCF solver."""
    structure = calculation.structure
    is_bulk = structure.periodic.all() and not structure.roles.any()
    tags = {
        "GGA": "PE",
        "IVDW": 12,
        "ENCUT": settings.cutoff,
        "PREC": "Accurate",
        "LASPH": True,
        "EDIFF": 1e-6,
        "NELM": 400 if careful else 150,
        "ALGO": "All" if careful else "Fast",
        "ISMEAR": 0,
        "SIGMA": 0.01,
        "ISYM": 0,
        "ISPIN": 2,
        "LREAL": False,
        "LCHARG": False,
        "LORBIT": 11,
        "IBRION": 2,
        "NSW": settings.steps,
        "EDIFFG": -settings.fmax,
        "ISIF": 3 if is_bulk else 2,
    }
    return tags | _spin_tags(calculation) | _hubbard_tags(settings, structure)


def _spin_tags(calculation: Calculation) -> Tags:
    structure = calculation.structure
    numbers = structure.numbers[poscar_order(structure)].tolist()
    tags: Tags = {}
    if calculation.multiplicity:
        tags["NUPDOWN"] = calculation.multiplicity - 1
    moments = [STARTING_MOMENTS.get(number, 0.0) for number in numbers]
    if not any(moments):  # with no moment to start from, an odd electron would stay unpolarised
        unpaired = tags.get("NUPDOWN") or sum(numbers) % 2
        moments = [unpaired / len(numbers)] * len(numbers)
    return tags | {"MAGMOM": moments}


def _hubbard_tags(settings: VASPSettings, structure: Structure) -> Tags:
    species = species_of(structure)
    u_values = [settings.hubbard_u.get(symbol, 0.0) for symbol in species]
    if not any(u_values):
        return {}
    shells = [3 if NUMBERS[symbol] in F_BLOCK else 2 for symbol in species]  # l of f, or of d
    return {
        "LDAU": True,
        "LDAUTYPE": 2,
        "LDAUU": u_values,
        "LDAUJ": [0] * len(species),
        "LDAUL": [shell if u else -1 for shell, u in zip(shells, u_values, strict=True)],
        "LMAXMIX": 2 * max(shells),
    }


def task_tags(settings: VASPSettings, calculation: Calculation) -> Tags:
    """Give the tags that turn a relaxation into the calculation's own task."""
    structure = calculation.structure
    is_lone_atom = len(structure) == 1 and not structure.periodic.any()
    if calculation.task == "relax" and not is_lone_atom:
        return {}
    tags: Tags = {"NSW": 0, "IBRION": -1}
    if calculation.task == "hse06":
        tags |= {"LHFCALC": True, "HFSCREEN": 0.2, "ALGO": "All", "LDAU": False, "IVDW": 0}
    elif calculation.task == "check":
        tags["ENCUT"] = settings.check_cutoff
    return tags
