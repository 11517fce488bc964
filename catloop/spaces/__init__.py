"""What could be tried. Spaces are counted and streamed, never built."""

from collections.abc import Collection
from pathlib import Path

from catloop.spaces.combinations import CombinationsFamily
from catloop.spaces.constrained import ConstrainedFamily
from catloop.spaces.mixtures import MixturesFamily
from catloop.spaces.pool import PoolFamily
from catloop.spaces.space import Family, Space
from catloop.spaces.structures import StructureFamily
from catloop.spec import Spec
from catloop.spec.space import Combinations, Mixtures
from catloop.spec.structures import FromStructures

__all__ = ["Space", "build_space"]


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
