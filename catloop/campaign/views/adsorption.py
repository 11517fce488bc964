"""Adsorption energies for every site, and the lowest for each metal and adsorbate."""

from collections import defaultdict
from typing import Any

import numpy as np

from catloop.atomistic.adsorbates import MISHAPS
from catloop.campaign.history import History
from catloop.campaign.predicting import prediction_columns
from catloop.campaign.training import Training
from catloop.errors import StateError
from catloop.spec.structures import Adsorption


def table(history: History) -> list[dict[str, Any]]:
    """A site where the adsorbate broke or left is the lowest only if it is so at every site."""
    setup, name = history.setup, history.setup.spec.lead
    if not isinstance(setup.spec.space, Adsorption):
        raise StateError('Adsorption energies need a [space] of kind = "adsorption".')
    candidates = [x for block in setup.space.blocks() for x in block.candidates()]
    rows = {
        x.id: x.conditions
        | dict.fromkeys([name, "low", "high"], np.nan)
        | {"source": "", "note": ""}
        for x in candidates
    }
    for sample, value in zip(history.measured, history.values[name], strict=True):
        if sample.actual_id in rows:
            rows[sample.actual_id] |= {
                name: value,
                "source": history.snapshot.name(sample),
                "note": sample.note,
            }
    training, untried = Training(history), [x for x in candidates if not rows[x.id]["source"]]
    if untried and training.is_possible:
        models = training.models()
        found = prediction_columns(history, models, untried, models.schema)
        for i, candidate in enumerate(untried):
            rows[candidate.id] |= {
                **{
                    x: found[f"{name}_{y}"][i]
                    for x, y in ((name, "pred"), ("low", "low"), ("high", "high"))
                },
                "source": "predicted",
                "note": found[f"{name}_flags"][i] if f"{name}_flags" in found else "",
            }
    sites: dict[object, list[dict[str, Any]]] = defaultdict(list)
    for row in rows.values():
        sites[tuple(row[x] for x in ("support", "metal", "adsorbate", "charge"))].append(row)
    for alike in sites.values():
        known = [x for x in alike if not np.isnan(x[name])]
        best = min(
            known, key=lambda x: (any(m in x["note"] for m in MISHAPS), x[name]), default=None
        )
        for row in alike:
            row["lowest"] = row is best
    return [row for alike in sites.values() for row in alike]
