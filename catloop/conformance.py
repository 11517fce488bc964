"""Checks that every model and instrument must pass. Call them from a plug-in's own tests."""

import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from catloop.agents.model import Capability, Model, restore
from catloop.arrays import Floats
from catloop.atomistic.structure import ADSORBATE, METAL, NUMBERS, Structure
from catloop.campaign import Campaign, calculations
from catloop.instruments.instrument import Shipment
from catloop.points import Points, Schema
from catloop.spaces.candidate import Candidate
from catloop.spaces.parameters.categorical import Categorical
from catloop.spaces.parameters.numeric import Numeric


def _require(holds: object, promise: str) -> None:
    if not holds:
        raise AssertionError(f"Broken promise: {promise}.")


def _compositions(rng: np.random.Generator) -> tuple[Points, Floats]:
    schema = Schema.of(
        ("Ni", "Fe", "Co", "Mn"),
        Numeric("heat"),
        Categorical("support", levels=("silica", "alumina")),
    )
    conditions = np.column_stack([rng.uniform(300, 600, 120), rng.integers(2, size=120)])
    points = Points(schema, rng.dirichlet(np.ones(4), 120), conditions)
    return points, 10 * points.amounts[:, 0] + conditions @ [0.01, 2] + rng.normal(0, 0.1, 120)


def _structures(rng: np.random.Generator) -> tuple[Points, Floats]:
    """AlO with a metal atom and an adsorbate, shaken."""
    candidates, y = [], []
    for metal, adsorbate in zip(
        rng.choice(["Ni", "Cu"], 120), rng.choice(["N", "H"], 120), strict=True
    ):
        line = rng.normal([[0, 0, z] for z in (0, 1.7, 3.5, 5.1)], 0.05)
        numbers = [NUMBERS[x] for x in ("Al", "O", metal, adsorbate)]
        structure = Structure.of(numbers, line, fixed=[1, 1, 0, 0], roles=[0, 0, METAL, ADSORBATE])
        labels = {"metal": str(metal), "adsorbate": str(adsorbate)}
        candidates.append(Candidate.of_structure(structure, labels))
        y.append(3 * (metal == "Ni") + 2 * (adsorbate == "N") + rng.normal(0, 0.1))
    schema = replace(
        Schema.of(
            (),
            Categorical("metal", levels=("Ni", "Cu")),
            Categorical("adsorbate", levels=("N", "H")),
        ),
        has_structures=True,
    )
    return Points.of(candidates, schema.widened(candidates)), np.array(y)


def check_model(kind: type[Model], **options: Any) -> None:
    """Fit this kind of model to invented data. Raise AssertionError if it breaks a promise."""
    rng = np.random.default_rng(0)
    points, y = (_compositions if kind.reads == "tables" else _structures)(rng)
    train, test = points[:80], points[80:]

    def fitted(points: Points, y: Any) -> Model:
        model = kind(kind.Options(**options), seed=1)
        model.check(points.schema)
        model.fit(points, y)
        return model

    before = train.plain()
    model = fitted(train, y[:80])
    mean, spread = model.predict(test)
    _require(np.array_equal(before, train.plain()), "fitting leaves its inputs unchanged")
    _require(mean.shape == spread.shape == (40,), "there is a mean and a spread for each row")
    _require(
        np.isfinite([mean, spread]).all() and spread.min() >= 0,
        "spreads are finite and not negative",
    )
    _require(np.abs(mean - y[80:]).mean() < 0.6 * y.std(), "a simple trend is learned")
    _require(
        np.allclose(model.predict(test[3:4]).mean, mean[3], atol=1e-4),
        "a prediction depends only on its own row",
    )
    _require(np.allclose(fitted(train, y[:80]).predict(test).mean, mean), "a seed fixes the fit")
    _require(
        np.allclose(fitted(train[:10], np.full(10, 3.0)).predict(test).mean, 3, atol=0.01),
        "ten equal results are enough",
    )
    unknown = replace(
        train, conditions=np.where(rng.random((80, 2)) < 0.2, np.nan, train.conditions)
    )
    _require(
        np.isfinite(fitted(unknown, y[:80]).predict(unknown)).all(),
        "unknown conditions are tolerated",
    )
    if model.can(Capability.EMBEDS):
        coordinates = model.embed(test)
        _require(
            len(coordinates) == 40 and np.isfinite(coordinates).all(),
            "each row has finite coordinates",
        )
        _require(
            np.allclose(model.embed(test[3:4]), coordinates[3], atol=1e-4),
            "coordinates depend only on their own row",
        )
    if arrays := model.save():
        archive = io.BytesIO()
        np.savez(archive, allow_pickle=False, **arrays)
        arrays = dict(np.load(io.BytesIO(archive.getvalue())))
        again = restore(kind(kind.Options(**options), seed=1), arrays, train, y[:80])
        _require(
            np.allclose(again.predict(test), (mean, spread)), "a restored model predicts as it did"
        )
    noise = np.tile(rng.normal(size=40), 2)
    on_noise = fitted(Points.joined([test, test]), noise)
    if held_out := on_noise.held_out():
        _require(
            np.abs(held_out.mean - noise).mean() > 0.8 * np.abs(noise).mean(),
            "held-out rows and their replicates are unseen",
        )


def check_instrument(
    folder: Path, instrument: Mapping[str, Any], space: Mapping[str, Any] | None = None
) -> None:
    """Run one batch in `folder`, and raise an AssertionError that names any broken promise.

    `instrument` and `space` are those tables of campaign.toml. The objective is called y, and the
    space is by default of Cu-Ag-Au mixtures.
    """
    settings = {
        "objectives": {"y": {"goal": "max"}},
        "space": space or {"kind": "mixtures", "elements": ["Cu", "Ag", "Au"], "step": 0.25},
        "batch": {"size": 3, "approval": "auto"},
        "instrument": instrument,
    }
    (folder / "campaign.toml").write_text(tomlkit.dumps(settings), encoding="utf-8")
    campaign = Campaign.open(folder)
    campaign.step()
    history = campaign.history()
    setup = history.setup
    statuses = [sample.status for sample in history.pending]
    _require(statuses == ["running"] * 3, "a plain batch can be dispatched")
    reopened = Campaign.open(folder).setup.instrument
    _require(setup.instrument.settings_hash == reopened.settings_hash, "equal settings hash alike")

    shipment = Shipment.of(history.snapshot.batches[1].code, 1, history.orders(history.pending))
    files_before = _files_in(folder)
    setup.instrument.dispatch(shipment)
    _require(_files_in(folder) == files_before, "dispatching again changes nothing")

    jobs_before = campaign.jobs()
    calculations.advance(history, poll=False)
    _require(campaign.jobs() == jobs_before, "advancing again submits nothing twice")

    for order in shipment.orders:
        if outcome := calculations.outcome_of(setup, order):
            has_values = bool(outcome.values)
            _require(has_values != bool(outcome.failure), "an outcome has values or a failure")
            _require("y" in outcome.values or outcome.failure, "values are named after objectives")
            again = calculations.outcome_of(setup, order)
            _require(again == outcome, "collecting again gives the same outcome")

    for _ in range(2):  # a recall that was cut short is repeated
        setup.instrument.recall(shipment)


def _files_in(folder: Path) -> dict[Path, bytes]:
    """Read every file but the store and locks."""
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.suffix not in (".db", ".lock")
    }
