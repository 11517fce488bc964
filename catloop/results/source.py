"""The table of a related property that a model transfers knowledge from."""

from pathlib import Path

import numpy as np

from catloop.agents.models.transfer import Transfer
from catloop.arrays import Floats
from catloop.chemistry.bases import MOLE_FRACTION, WEIGHT_PERCENT, amount_unit, converted
from catloop.chemistry.elements import builtin_elements
from catloop.measurement import EXACT
from catloop.points import Points, Schema
from catloop.results.files import Source
from catloop.spaces.candidate import Candidate
from catloop.spaces.materials import GeneratedMaterials
from catloop.spaces.parameters.slots import Slots
from catloop.spaces.space import Space
from catloop.spec import Spec

SLOTS = 30  # with no basis, these take amounts as they are, up to a total of 300


def read_source(
    transfer: Transfer, components: tuple[str, ...], folder: Path
) -> tuple[Points, Floats]:
    """Return the source's compositions as mole fractions, and their values, shape (rows,).

    Oxygen in a formula is left out unless the campaign varies it.
    """
    if transfer.formula:
        elements = tuple(dict.fromkeys([*components, *builtin_elements().components]))
    else:
        elements = components
    leave_out = [] if "O" in components else ["O"]
    spec = Spec.model_validate(
        {
            "objectives": {transfer.property: {"goal": "max"}},
            "space": {"kind": "combinations", "elements": elements},
            "results": {"formula": transfer.formula, "leave_out": leave_out},
        }
    )
    space = Space(GeneratedMaterials(Slots(elements, slots=SLOTS)))
    findings = Source.of(folder / transfer.file).look_up(spec, space)
    units = [amount_unit(x, None) for name, x in findings.plan.units.items() if name in elements]
    is_by_weight = any(unit and unit.basis == WEIGHT_PERCENT for unit in units)

    candidates, values = [], []
    for entry in findings.entries:
        amounts = entry.amounts
        if is_by_weight:
            amounts = converted(amounts, WEIGHT_PERCENT, MOLE_FRACTION)
        for _, measurement in entry.measurements:
            if measurement.qualifier == EXACT and any(amounts.values()):
                candidates.append(Candidate.of(amounts))
                values.append(measurement.value)
    points = Points.of(candidates, Schema.of().widened(candidates))
    fractions = points.amounts / points.amounts.sum(axis=1, keepdims=True)
    return Points(points.schema, fractions, points.conditions), np.array(values, dtype=float)
