"""What catloop knows of common precursors: how much dissolves, and which pairs precipitate.

The two tables beside this file are model-compiled and approximate; docs/plates.md says how.
"""

import csv
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from catloop.chemistry.compounds import mass_of, parse_compound, without_abbreviations
from catloop.chemistry.grammar import tidied

DISSOLVED_G_PER_ML = 3.0  # a dissolved salt swells its solution by about a mL for this mass

_FAMILIES = {
    "rare-earths": "Sc Y La Ce Pr Nd Sm Eu Gd Tb Dy Ho Er Tm Yb Lu",
    "heavier-metals": "Al Ga In Sn Pb Bi Ti Zr Hf V Cr Mn Fe Co Ni Cu Zn Cd Ag Ru Rh Pd",
}
_CATION = re.compile(r"NH[34]|[A-Z][a-z]?")

Atoms = Mapping[str, float]


class Ions(NamedTuple):
    """What a compound brings into a solution, and the cations that its anions react with."""

    cations: frozenset[str] = frozenset()
    reacts_with: frozenset[str] = frozenset()

    def clash(self, other: "Ions") -> bool:
        """Say whether the two compounds cannot share a solution."""
        return bool(self.cations & other.reacts_with or other.cations & self.reacts_with)


class _Salt(NamedTuple):
    formula: str
    mol_per_l: float  # of a saturated solution in water


def _rows(name: str) -> list[dict[str, str]]:
    text = files("catloop.instruments.plate").joinpath(name).read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


@cache
def _salts() -> dict[frozenset[tuple[str, float]], _Salt]:
    """By their atoms without water, so that any spelling and any hydrate finds its salt."""
    salts = {}
    for row in _rows("solubilities.csv"):
        atoms = parse_compound(row["formula"]).atoms
        grams = float(row["g_per_100g_water"])
        litres = (100 + grams / DISSOLVED_G_PER_ML) / 1000
        salts[frozenset(atoms.items())] = _Salt(row["formula"], grams / mass_of(atoms) / litres)
    return salts


@cache
def _anions() -> dict[re.Pattern[str], frozenset[str]]:
    """How each anion is written in a formula, and the cations that it reacts with."""
    anions = {}
    for row in _rows("incompatibilities.csv"):
        cations = " ".join(_FAMILIES.get(word, word) for word in row["reacts_with"].split())
        anions[re.compile(row["pattern"])] = frozenset(cations.split())
    return anions


def solubility_in_water(atoms: Atoms) -> float | None:
    """Return the mol/L of a saturated solution near 20 °C, or None if the salt is not listed."""
    salt = _salts().get(frozenset(atoms.items()))
    return salt.mol_per_l if salt else None


def ions_of(formula: str, atoms: Atoms) -> Ions:
    """Find the known anions in a formula. Every element outside them may be a cation."""
    salt = _salts().get(frozenset(atoms.items()))
    rest = without_abbreviations(salt.formula if salt else tidied(formula))
    reacts_with: set[str] = set()
    for pattern, cations in _anions().items():
        rest, found = pattern.subn(" ", rest)
        if found:
            reacts_with |= cations
    return Ions(frozenset(_CATION.findall(rest)), frozenset(reacts_with))
