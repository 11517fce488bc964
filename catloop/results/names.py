"""The names that a campaign gives to columns, and what a file is read against."""

from dataclasses import dataclass
from functools import cached_property

from catloop.atomistic.labels import NAME_COLUMNS
from catloop.errors import SpecError, suggestion
from catloop.spaces.parameters.composition import Composition
from catloop.spaces.space import Space
from catloop.spec import Spec
from catloop.spec.results import ResultsSpec
from catloop.tables.blocks import Vocabulary
from catloop.tables.text import split_unit

# Columns that catloop writes into sheets and exports; no input or objective may be named so.
BOOKKEEPING = ("sample_id", "cycle", "position", "status", "role", "reason", "note", "nearest")
SUFFIXES = ("_pred", "_std", "_low", "_high", "_qualifier")
FORMULA_HEADINGS = ("catalyst", "formula", "composition", "material", "name")
SLOT_HEADINGS = [f"{word}{n}" for word in ("m", "metal", "element") for n in range(1, 10)]


@dataclass(frozen=True)
class ReadingContext:
    """The campaign that a file is read for.

    A file that is only looked at, as for predictions or a backtest, may hold elements and levels
    outside the space. One that is `recorded` needs the user's word for each.
    """

    spec: Spec
    space: Space
    recorded: bool = True

    @property
    def mapping(self) -> ResultsSpec:
        """The settings under [results]."""
        return self.spec.results

    @property
    def composition(self) -> Composition:
        """The space's components and their basis."""
        return self.space.schema.composition

    @property
    def mapped_headings(self) -> list[str]:
        """The headings that [results] names, apart from those under `columns`."""
        mapping = self.mapping
        formula = [mapping.formula] if mapping.formula else []
        return [*formula, *mapping.slots, *mapping.amounts, *mapping.conditions]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The names by which a header is found."""
        schema = self.space.schema
        components = set(schema.components)
        own = [
            *(NAME_COLUMNS if schema.has_structures else schema.conditions),
            *self.spec.objectives,
        ]
        headings = [
            *("sample_id", "position", "well", *FORMULA_HEADINGS, *SLOT_HEADINGS),
            *own,
            *(split_unit(name)[0] for name in own),
            *self.mapped_headings,
            *self.mapping.columns.values(),
        ]
        return Vocabulary.of(headings, components)


def check_names(spec: Spec, space: Space) -> None:
    """Raise SpecError if two columns would share a name, or [results] names something unknown."""
    names = [*space.schema.names, *spec.objectives]
    taken = {*BOOKKEEPING, *(name + suffix for name in spec.objectives for suffix in SUFFIXES)}
    for name in names:
        if name in taken or names.count(name) > 1:
            raise SpecError(
                f'"{name}" cannot be an input or objective, since another column has that name. '
                "Rename it, or list a table's column under [space] ignore."
            )
    mapping = spec.results
    uncertainties = [f"{name}_std" for name in spec.objectives]
    known_by_key = {
        "columns": [*names, *BOOKKEEPING, *uncertainties, "structure", "basis"],
        "units": [*space.schema.conditions, *spec.objectives, *mapping.conditions],
    }
    for key, known in known_by_key.items():
        for name in getattr(mapping, key):
            if name not in known:
                kind = "an input" if key == "columns" else "a condition"
                hint = suggestion(name, known)
                raise SpecError(f'results.{key}: "{name}" is not {kind} or objective.{hint}')
    if both := set(mapping.conditions) & set(names):
        raise SpecError(f'results.conditions: "{both.pop()}" is already an input or objective.')
