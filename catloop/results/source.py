"""The table of a related property that a model transfers knowledge from."""

from pathlib import Path

import numpy as np

from catloop.agents.models.transfer import Transfer
from catloop.arrays import Floats
from catloop.chemistry.elements import builtin_elements
from catloop.measurement import EXACT
from catloop.points import Points, Schema
from catloop.results.files import Source
from catloop.spaces.kinds import build_space
from catloop.spec import Spec

SPACE = {"kind": "combinations", "slots": 30}  # takes amounts as they are, up to a total of 300


def read_source(
    transfer: Transfer, components: tuple[str, ...], folder: Path
) -> tuple[Points, Floats]:
    """Mole fractions and values. Oxygen in a formula is left out unless the campaign varies it."""
    names = list(dict.fromkeys([*components, *builtin_elements().components]))
    source = Source.of(folder / transfer.file)
    spec = Spec.model_validate(
        {
            "objectives": {transfer.property: {"goal": "max"}},
            "space": SPACE | {"elements": list(components) if not transfer.formula else names},
            "results": {
                "formula": transfer.formula,
                "leave_out": [] if "O" in components else ["O"],
            },
        }
    )
    rows = [
        (entry.candidate(), measurement.value)
        for entry in source.whole_results(spec, build_space(spec, folder))
        for _, measurement in entry.measurements
        if measurement.qualifier == EXACT and any(entry.amounts.values())
    ]
    candidates = [candidate for candidate, _ in rows]
    points = Points.of(candidates, Schema.of().widened(candidates))
    fractions = points.amounts / points.amounts.sum(axis=1, keepdims=True)
    return Points(points.schema, fractions, points.conditions), np.array(
        [value for _, value in rows], dtype=float
    )
