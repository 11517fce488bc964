"""The rows of the sample sheet, the recipe sheet and the liquid handler's worklist."""

from collections.abc import Sequence

from catloop.instruments.instrument import Lab, Order
from catloop.instruments.plate.recipes import UL, Addition, Recipe

Rows = list[list[object]]


def sample_rows(orders: Sequence[Order], lab: Lab, elements: Sequence[str]) -> Rows:
    """Predictions are left out, so that they cannot sway whoever measures."""
    used = {name for order in orders for name in order.candidate.composition}
    elements = [*elements, *sorted(used.difference(elements))]
    conditions = dict.fromkeys(name for order in orders for name in order.candidate.conditions)
    to_fill = [*lab.spec.objectives, "status", "note"]
    names = ["structure"] * lab.space.schema.has_structures
    rows: Rows = [["sample_id", "position", "role", *names, *elements, *conditions, *to_fill]]
    for sample_id, candidate, position, role, _ in orders:
        amounts = [candidate.composition.get(name, 0) for name in elements]
        settings = [candidate.conditions.get(name) for name in conditions]
        inputs = [*(str(candidate) for _ in names), *amounts, *settings]
        rows.append([sample_id, position, role, *inputs, *[None] * len(to_fill)])
    return rows


def recipe_rows(recipes: Sequence[Recipe]) -> Rows:
    rows: Rows = [
        ["sample", "position", "step", "order", "add", "amount", "unit", "element", "mmol", "done"]
    ]
    for recipe in recipes:
        for number, (step, what, amount, unit, _, element, mmol) in enumerate(recipe.additions, 1):
            where = [recipe.order.sample_id, recipe.order.position, step, number]
            rows.append(
                [*where, what, round(amount, 2), unit, element, mmol and round(mmol, 6), None]
            )
    return rows


def transfers(recipes: Sequence[Recipe]) -> list[tuple[Order, Addition]]:
    """Every liquid addition: step by step, and one liquid at a time."""
    liquids = [
        (x.order, addition) for x in recipes for addition in x.additions if addition.unit == UL
    ]
    return sorted(liquids, key=lambda pair: (pair[1].step, pair[1].rank))


def worklist_rows(recipes: Sequence[Recipe]) -> Rows:
    return [
        ["step", "source", "destination", "volume_ul", "sample"],
        *(
            [x.step, x.what, order.position, round(x.amount, 2), order.sample_id]
            for order, x in transfers(recipes)
        ),
    ]
