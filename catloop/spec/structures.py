"""[space], where the candidates are structures."""

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from catloop.atomistic.structure import NUMBERS, cluster_of
from catloop.errors import suggestion
from catloop.spec.conditions import ConditionSettings
from catloop.spec.section import Section

Adsorbate = Literal["N", "N2", "H", "H2", "NH", "NH2", "NH3"]
SiteKind = Literal["top", "bridge", "hollow"]


def _element(name: str) -> str:
    if name not in NUMBERS:
        raise ValueError(f'"{name}" is not an element.{suggestion(name, NUMBERS)}')
    return name


def _porphyrin_or_element(name: str) -> str:
    return name if name == "porphyrin" else _element(name)


def _cluster(name: str) -> str:
    cluster_of(name)
    return name


class FromStructures(Section):
    """What all spaces of structures have. They take no conditions or constraints."""

    file: str  # or a folder
    basis: ClassVar[str] = "mole fraction"
    conditions: ClassVar[dict[str, ConditionSettings]] = {}
    constraints: ClassVar[None] = None


class Structures(FromStructures):
    """One candidate for each structure in `file`."""

    kind: Literal["structures"]


class Substitutions(FromStructures):
    """Each structure in `file`, with each of `metals` in the places that `replace` names."""

    kind: Literal["substitutions"]
    metals: tuple[Annotated[str, AfterValidator(_element)], ...] = Field(min_length=1)
    replace: Annotated[str, AfterValidator(_porphyrin_or_element)] = "porphyrin"


class Adsorption(FromStructures):
    """Each support in `file`, with each combination of metal, site, adsorbate and charge."""

    kind: Literal["adsorption"]
    metals: tuple[Annotated[str, AfterValidator(_cluster)], ...] = Field(min_length=1)
    adsorbates: tuple[Adsorbate, ...] = Field(min_length=1)
    charges: tuple[Literal[0, -1], ...] = Field((0,), min_length=1)
    sites: tuple[SiteKind, ...] = ("top", "bridge", "hollow")
    points: dict[str, tuple[float, float, float]] = {}  # the user's own sites by name, in Å
    fixed_layers: NonNegativeInt | Literal["all"] = 0
    miller: tuple[int, int, int] | None = None  # if given, a slab is cut from a bulk crystal
    thickness: PositiveFloat = Field(8, le=100)  # of a cut slab, in Å
    repeat: tuple[PositiveInt, PositiveInt] = (1, 1)  # of a cut slab, in its plane
