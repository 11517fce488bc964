"""The kinds of [space]: one module each, and the function that builds the one named."""

from collections.abc import Collection
from pathlib import Path

from catloop.spaces.constraints import ConstrainedFamily
from catloop.spaces.kinds.combinations import CombinationsFamily
from catloop.spaces.kinds.mixtures import MixturesFamily
from catloop.spaces.kinds.pool import PoolFamily
from catloop.spaces.kinds.structures import StructureFamily
from catloop.spaces.space import Family, Space
from catloop.spec import Spec
from catloop.spec.space import Combinations, Mixtures
from catloop.spec.structures import FromStructures


def build_space(spec: Spec, folder: Path, banned: Collection[str] = ()) -> Space:
    """Banned elements keep their columns, but no candidate holds them."""
    given = spec.space
    if isinstance(given, FromStructures):
        return Space(StructureFamily(given, folder, banned), {})
    banned = {*banned, *(given.constraints.ban if given.constraints else ())}
    allowed = [i for i, name in enumerate(given.elements) if name not in banned]
    family: Family
    if isinstance(given, Combinations):
        family = CombinationsFamily(given, allowed)
    elif isinstance(given, Mixtures):
        family = MixturesFamily(given, allowed)
    else:
        family = PoolFamily(given, allowed, folder, spec.objectives)
    if given.constraints and set(given.constraints.elements) - set(given.constraints.ban):
        family = ConstrainedFamily(family, given.constraints)
    return Space(family, given.conditions)
