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


def _cluster(name: str) -> str:
    cluster_of(name)
    return name


class FromStructures(Section):
    """What all spaces of structures have. They take no conditions or constraints."""

    file: str
    basis: ClassVar[str] = "mole fraction"
    conditions: ClassVar[dict[str, ConditionSettings]] = {}
    constraints: ClassVar[None] = None


class Structures(FromStructures):
    kind: Literal["structures"]


class Substitutions(FromStructures):
    kind: Literal["substitutions"]
    metals: tuple[Annotated[str, AfterValidator(_element)], ...] = Field(min_length=1)
    replace: Annotated[str, AfterValidator(lambda x: x if x == "porphyrin" else _element(x))] = (
        "porphyrin"
    )


class Adsorption(FromStructures):
    kind: Literal["adsorption"]
    metals: tuple[Annotated[str, AfterValidator(_cluster)], ...] = Field(min_length=1)
    adsorbates: tuple[Adsorbate, ...] = Field(min_length=1)
    charges: tuple[Literal[0, -1], ...] = Field((0,), min_length=1)
    sites: tuple[SiteKind, ...] = ("top", "bridge", "hollow")
    points: dict[str, tuple[float, float, float]] = {}  # sites of the user's own, by name
    fixed_layers: NonNegativeInt | Literal["all"] = 0
    miller: tuple[int, int, int] | None = None
    thickness: PositiveFloat = Field(8, le=100)
    repeat: tuple[PositiveInt, PositiveInt] = (1, 1)
