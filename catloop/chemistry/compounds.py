"""The atoms and molar mass of a reagent, from its formula as a bottle or a paper gives it."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from catloop.chemistry.elements import builtin_elements
from catloop.chemistry.grammar import NUMBER, UNSTATED, or_one, parse_formula, tidied

LARGEST_BRACKET = 18  # (NO3)26 is (NO3)2·6 that has lost its dot

# Longer abbreviations come before those that they contain.
_LIGANDS = {
    r"O-?(?:iso|[in])-?Pr|OPr-?[in](?![a-z])|[in]-?PrO|(?<=\()(?:OPr|PrO)(?=\))": "OC3H7",
    r"O-?(?:sec|tert|[inst])-?Bu|OBu-?[inst](?![a-z])|[inst]-?BuO": "OC4H9",
    r"(?<=[(\[])hfac(?:ac)?": "C5HF6O2",
    r"[Aa]cac|AcAc": "C5H7O2",
    r"OAc|AcO(?![A-Za-z])|Ac|(?<=\()(?:ac|OAC|Oac|AC)(?=\))": "C2H3O2",
    r"OTf": "CF3SO3",
    r"(?<=\()(?:tmhd|thd|TMHD)": "C11H19O2",
    r"(?<=\()(?:cod|COD)(?=\))": "C8H12",
    r"(?<=\()(?:bpy|bipy)": "C10H8N2",
    r"(?<=\()phen": "C12H8N2",
    r"(?<=\()dba": "C17H14O",
    r"(?<=\()en(?=\))": "C2H8N2",
    r"(?<=\()ox(?=\))": "C2O4",
    r"(?<=\()py(?=\))": "C5H5N",
    r"Me": "CH3",
    r"Et": "C2H5",
    r"Bu": "C4H9",
    r"Ph": "C6H5",
    r"Cp": "C5H5",
}
_LIGAND = re.compile("|".join(f"({pattern})" for pattern in _LIGANDS))
_WATERS_BY_PREFIX = {
    "hemi": 0.5,
    "mono": 1,
    "sesqui": 1.5,
    "di": 2,
    "hemipenta": 2.5,
    "tri": 3,
    "tetra": 4,
    "penta": 5,
    "hexa": 6,
    "hepta": 7,
    "octa": 8,
    "nona": 9,
    "deca": 10,
    "dodeca": 12,
    "": UNSTATED,
}
_HYDRATE_IN_WORDS = re.compile(
    rf"(?P<body>.+?),? \(?(?:anhydrous|(?P<prefix>{'|'.join(_WATERS_BY_PREFIX)})hydrate)\)?",
    re.IGNORECASE,
)
_HYDRATE = re.compile(
    r"(?P<body>.+?)(?P<joiner> ?[·.,+-] ?| ?[xX] ?(?=\d)| |(?=[xn] ?H2O))"
    r"(?P<count>\d/[1-9]|½|\d+(?:\.\d+)?|[xXny])? ?(?:H2O|\(H2O\))"
)
_MULTIPLE = re.compile(rf"(?P<times>{NUMBER})? ?(?P<formula>.*)")
_BETWEEN_ADDUCTS = re.compile(r" ?(?:·|\.(?= ?[A-Z(\[])) ?")
_MISTYPED = re.compile(r"(?:[CSNB]I|CU|[PS]B)(?![a-z])|(?<=[\d·. ])H20$")  # NiCI2, Na2SIO3, 6H20


class Compound(NamedTuple):
    """A reagent: the atoms of one formula unit without its water of crystallisation, and that."""

    atoms: dict[str, float]
    waters: float  # UNSTATED in RuCl3·xH2O

    @property
    def molar_mass(self) -> float:
        """In g/mol, with the water. It is NaN if an amount is not stated."""
        return mass_of(self.atoms) + self.waters * mass_of({"H": 2, "O": 1})


def mass_of(atoms: Mapping[str, float]) -> float:
    """Return the mass of a mole of these atoms, in g."""
    table = builtin_elements()
    weights = table.rows(list(atoms))[:, table.properties.index("atomic_weight")]
    return float(weights @ list(atoms.values()))


def without_abbreviations(formula: str) -> str:
    """Write out ligands: Co(OAc)2 becomes Co((C2H3O2))2. Ac is acetate, never actinium."""
    meanings = list(_LIGANDS.values())
    return _LIGAND.sub(lambda found: f"({meanings[(found.lastindex or 0) - 1]})", formula)


def split_hydrate(formula: str) -> tuple[str, float]:
    """Split a tidied formula into the part before its water of crystallisation, and the waters."""
    if words := _HYDRATE_IN_WORDS.fullmatch(formula):
        if "H2O" in words["body"]:
            raise ValueError(f'"{formula}" gives its water twice. Keep the formula alone.')
        prefix = words["prefix"]
        return words["body"], 0.0 if prefix is None else _WATERS_BY_PREFIX[prefix.lower()]
    hydrate = _HYDRATE.fullmatch(formula)
    run_together = r"\d\d H2O$" if hydrate else r"[\d)\]]H2O$"  # CuSO45 H2O, Zn(NO3)26H2O
    if not (hydrate and hydrate["count"]) and re.search(run_together, formula):
        raise ValueError(
            f'"{formula}" does not show where its water starts. Write it as in Zn(NO3)2·6H2O.'
        )
    if hydrate is None:
        return formula, 0.0
    count = (hydrate["count"] or "1").replace("½", "1/2")
    return hydrate["body"], UNSTATED if count.isalpha() else float(Fraction(count))


def parse_compound(formula: str) -> Compound:
    """Read a formula such as (NH4)6Mo7O24·4H2O or Pd(OAc)2. Refuse one that has two readings."""
    text = tidied(formula)
    if mistyped := _MISTYPED.search(text):
        raise ValueError(
            f'"{mistyped[0]}" in "{formula}" looks mistyped. Check capitals, I for l, and 0 for O.'
        )
    if re.search(r"[·. ]\d+-\d+ ?H2O$", text):
        raise ValueError(f'"{formula}" gives a range of waters. Write one number, or x.')
    body, waters = split_hydrate(text)
    atoms: dict[str, float] = defaultdict(float)
    for adduct in _BETWEEN_ADDUCTS.split(body):
        multiple = _MULTIPLE.fullmatch(adduct)
        assert multiple is not None  # the pattern matches any line
        _refuse_lost_dot(multiple["formula"], formula)
        plain = without_abbreviations(multiple["formula"]).replace(" ", "")
        for element, amount in parse_formula(plain):
            atoms[element] += or_one(amount) * float(multiple["times"] or 1)
    if not all(count > 0 or math.isnan(count) for count in atoms.values()):
        raise ValueError(f'"{formula}" has an amount of 0. Write a hydrate as in CaSO4·0.5H2O.')
    return Compound(dict(atoms), waters)


def _refuse_lost_dot(part: str, formula: str) -> None:
    """Refuse NiCO3.2Ni(OH)2 and the like, where a number may belong to either of two compounds."""
    has_decimals = re.search(r"(?<!\d)0\.\d", part)
    brackets = [float(count) for count in re.findall(r"[)\]](\d+)", part)]
    is_unclear = (
        ("." in part and not has_decimals)
        or re.search(r" \d", part)
        or max(brackets, default=0) > LARGEST_BRACKET
    )
    if is_unclear:
        raise ValueError(
            f'"{formula}" can be read in two ways. Join its parts with · or *, as in '
            "NiCO3·2Ni(OH)2·4H2O, and write whole numbers of atoms."
        )
