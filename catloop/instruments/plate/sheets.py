"""The rows of the sample sheet, the recipe sheet and the liquid handler's worklist."""

import unicodedata
from collections.abc import Callable, Sequence

from catloop.instruments.instrument import Lab, Order
from catloop.instruments.plate.recipes import UL, Addition, Recipe

Rows = list[list[object]]  # the first is the headings

_ASCII_SPELLINGS = str.maketrans(
    {"°": "deg", "μ": "u", "Ω": "ohm", "−": "-", "–": "-", "·": " ", "×": "x", "\u030a": "ngstrom"}
)  # the last is the ring of a decomposed Å
RECIPE_HEADINGS = (
    *("sample", "position", "step", "order", "add", "amount", "unit", "element", "mmol"),
    *("onto", "solution_ul", "remark", "done"),
)


def columns_to_fill(lab: Lab) -> list[str]:
    """Return the headings of the sample sheet that are left for whoever measures."""
    return [*lab.spec.objectives, "status", "note"]


def units_of_columns(lab: Lab) -> dict[str, str]:
    """Return the unit of each condition and objective that has one."""
    units = {name: condition.unit for name, condition in lab.space.schema.conditions.items()}
    units |= {name: objective.unit for name, objective in lab.spec.objectives.items()}
    return {name: unit for name, unit in units.items() if unit}


def units_in_words(lab: Lab, spelling: Callable[[str], str] = str) -> str:
    """Write "heat in °C | yield in %", with no sign that a spreadsheet would split a line at."""
    units = units_of_columns(lab)
    return " | ".join(f"{name} in {spelling(unit)}" for name, unit in units.items())


def in_ascii(unit: str) -> str:
    """Spell °C as degC, so that a CSV file needs no byte-order mark, which trips some programs."""
    plain = unicodedata.normalize("NFKD", unit).translate(_ASCII_SPELLINGS)
    return plain.encode("ascii", "replace").decode()


def sample_rows(
    orders: Sequence[Order], lab: Lab, components: Sequence[str], units: str = ""
) -> Rows:
    """List the samples, with a column for each of `components` and any other that they hold.

    Headings are bare names, since programs find columns by them, so the amounts' unit and any other
    `units` get columns of their own. Predictions are left out, lest they sway whoever measures.
    """
    schema = lab.space.schema
    used = {name for order in orders for name in order.candidate.composition}
    components = [*components, *sorted(used.difference(components))]
    conditions = dict.fromkeys(name for order in orders for name in order.candidate.conditions)
    to_fill = columns_to_fill(lab)
    shows_basis = components and schema.composition.unit and "basis" not in (*conditions, *to_fill)
    samples = []
    for order in orders:
        candidate = order.candidate
        cells: dict[str, object] = {
            "sample_id": order.sample_id,
            "position": order.position,
            "role": order.role,
        }
        materials = lab.space.materials
        for label, text in zip(materials.labels, materials.labels_of(candidate), strict=True):
            if label.casefold() not in (*cells, *to_fill, "basis", "units"):
                cells[label] = text
        if schema.has_structures:
            cells["structure"] = str(candidate)
        cells |= {name: candidate.composition.get(name, 0) for name in components}
        if shows_basis:
            cells["basis"] = schema.composition.unit
        cells |= {name: candidate.conditions.get(name) for name in conditions}
        if units:
            cells.setdefault("units", units)
        samples.append(cells | dict.fromkeys(to_fill))
    headings = samples[0] if samples else ["sample_id", "position", "role", *to_fill]
    return [[*headings], *([*cells.values()] for cells in samples)]


def recipe_rows(recipes: Sequence[Recipe]) -> Rows:
    """List each addition of each sample, with its support and the volume of its solutions."""
    rows: Rows = [[*RECIPE_HEADINGS]]
    for recipe in recipes:
        support = recipe.support
        for number, addition in enumerate(recipe.additions, 1):
            rows.append(
                [
                    recipe.order.sample_id,
                    recipe.order.position,
                    addition.step,
                    number,
                    addition.what,
                    round(addition.amount, 2),
                    addition.unit,
                    addition.element,
                    None if addition.mmol is None else round(addition.mmol, 6),
                    support.name if support and support.is_named else None,
                    support.volume_ul if support else None,
                    addition.remark,
                    None,
                ]
            )
    return rows


def transfers(recipes: Sequence[Recipe]) -> list[tuple[Order, Addition]]:
    """Return every liquid addition: step by step, and one liquid at a time."""
    liquids = [
        (recipe.order, addition)
        for recipe in recipes
        for addition in recipe.additions
        if addition.unit == UL
    ]
    return sorted(liquids, key=lambda pair: (pair[1].step, pair[1].rank, pair[1].what))


def worklist_rows(recipes: Sequence[Recipe]) -> Rows:
    """List the liquid additions for any liquid handler."""
    rows: Rows = [["step", "source", "destination", "volume_ul", "sample"]]
    for order, addition in transfers(recipes):
        volume_ul = round(addition.amount, 2)
        rows.append([addition.step, addition.what, order.position, volume_ul, order.sample_id])
    return rows
