"""Build the space that [space] describes. Each `kind` there has one entry in the tables below."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from catloop.spaces.constraints import ConstrainedMaterials
from catloop.spaces.kinds.conditions import CONDITION_KINDS
from catloop.spaces.kinds.structures import structure_materials
from catloop.spaces.kinds.table import table_materials
from catloop.spaces.materials import GeneratedMaterials, Materials
from catloop.spaces.parameters.mixture import Mixture
from catloop.spaces.parameters.slots import Slots
from catloop.spaces.space import Space
from catloop.spec import Spec


def _combinations(spec: Spec, folder: Path, banned: frozenset[str]) -> Materials:
    given: Any = spec.space
    return GeneratedMaterials(Slots(given.elements, given.basis, banned, given.slots, given.amount))


def _mixtures(spec: Spec, folder: Path, banned: frozenset[str]) -> Materials:
    given: Any = spec.space
    fewest, most = given.components
    return GeneratedMaterials(
        Mixture(given.elements, given.basis, banned, given.shares, fewest, most)
    )


# For each kind of space, what builds its materials from the settings, the folder and the bans.
SPACE_KINDS: dict[str, Callable[[Spec, Path, frozenset[str]], Materials]] = {
    "combinations": _combinations,
    "mixtures": _mixtures,
    "table": table_materials,
    "structures": structure_materials,
    "substitutions": structure_materials,
    "adsorption": structure_materials,
}


def build_space(spec: Spec, folder: Path, banned: Collection[str] = ()) -> Space:
    """Build the campaign's space. `banned` adds elements that no candidate may hold."""
    given = spec.space
    constraints = given.constraints
    all_banned = frozenset([*banned, *(constraints.ban if constraints else ())])
    materials = SPACE_KINDS[given.kind](spec, folder, all_banned)
    if constraints and constraints.does_more_than_ban:
        materials = ConstrainedMaterials(materials, constraints)
    conditions = [
        CONDITION_KINDS[type(settings)].declared(name, settings)
        for name, settings in given.conditions.items()
        if given.kind != "table" or name not in materials.schema.conditions  # a column's settings
    ]
    return Space(materials, conditions)
