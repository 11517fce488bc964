"""Fit a model for each objective, or restore the one already fitted to the same data."""

import io
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib.metadata import version

import numpy as np

from catloop.agents.learner import Learner, Task
from catloop.agents.model import Arrays, Blends, Model, Studies
from catloop.arrays import Floats, Ints, under, within
from catloop.atomistic.structure import Frame
from catloop.campaign.calculations import frame_files, read_frame_file
from catloop.campaign.history import History
from catloop.campaign.plugins import Recipe
from catloop.campaign.setup import Setup
from catloop.canonical import digest
from catloop.errors import StateError
from catloop.points import Points, Schema
from catloop.store.transaction import file_hash

FEWEST_RESULTS = 10
FEWEST_CANDIDATES = 5
OVERVIEW = 5_000


@dataclass(frozen=True)
class Models:
    fit_id: int
    schema: Schema
    learners: dict[str, Learner]  # of the objectives that have enough results

    @property
    def outlook(self) -> list[str]:
        return list(filter(None, (_outlook(*item) for item in self.learners.items())))


@dataclass(frozen=True)
class Training:
    history: History

    @cached_property
    def points(self) -> Points:
        """Each measured sample, as it was really made."""
        made = [self.history.made(sample) for sample in self.history.measured]
        return Points.of(made, self.history.setup.space.schema.widened(made))

    @cached_property
    def tasks(self) -> dict[str, Task]:
        setup, keys, tasks = self.history.setup, self.points.keys(), {}
        for name, y in self.history.values.items():
            order = np.lexsort((y, keys))  # so that the order of ingests changes no proposal
            rows = order[~np.isnan(y[order])]
            if len(rows) >= FEWEST_RESULTS and len(np.unique(keys[rows])) >= FEWEST_CANDIDATES:
                bounds = setup.spec.objectives[name].range
                tasks[name] = Task(
                    partial(new_model, setup.agent.recipes[name], self.frames),
                    self.points[rows],
                    y[rows],
                    bounds,
                    setup.spec.seed,
                    self._frozen(name, rows),
                )
        return tasks

    @cached_property
    def _frame_files(self) -> dict[str, list[str]]:
        recipes = self.history.setup.agent.recipes.values()
        return frame_files(self.history) if any(x.kind.reads == "frames" for x in recipes) else {}

    @cached_property
    def frames(self) -> dict[str, list[Frame]]:
        read = cache(lambda name: read_frame_file(self.history.setup, name))
        return {
            key: [x for name in names for x in read(name)]
            for key, names in self._frame_files.items()
        }

    def _frozen(self, name: str, rows: Ints) -> dict[str, Floats]:
        found: dict[str, Floats] = {}
        for place, row in enumerate(rows):
            for member, mean in self.history.measured[row].member_predictions.get(name, {}).items():
                found.setdefault(member, np.full(len(rows), np.nan))[place] = mean
        return found

    @property
    def is_possible(self) -> bool:
        return self.history.setup.spec.lead in self.tasks

    def require(self) -> None:
        if not self.is_possible:
            raise StateError(
                f"A model needs {FEWEST_RESULTS} results for {self.history.setup.spec.lead}, on at "
                f"least {FEWEST_CANDIDATES} different candidates. Ingest more first."
            )

    def early_model(self) -> Model:
        """Before there are enough results to calibrate, their frames can still teach geometry."""
        lead = self.history.setup.spec.lead
        model, y = (
            new_model(self.history.setup.agent.recipes[lead], self.frames),
            self.history.values[lead],
        )
        if self.frames and len(known := np.flatnonzero(np.isfinite(y))) >= FEWEST_CANDIDATES:
            model.fit(self.points[known], y[known])
        return model

    def models(self) -> Models:
        self.require()
        setup, key = self.history.setup, self._key()
        with setup.store.read() as transaction:
            fit = transaction.fit_with(key)
        if fit:
            saved = archive_of(setup, fit.id)
            learners = {
                x: task.restore(within(saved, f"{i}."))
                for i, (x, task) in enumerate(self.tasks.items())
            }
            return Models(fit.id, self.points.schema, learners)
        learners = {name: task.learn() for name, task in self.tasks.items()}
        return Models(self._save(key, learners), self.points.schema, learners)

    def _key(self) -> str:
        setup = self.history.setup
        data = [
            [
                name,
                task.bounds,
                file_hash(
                    task.points.keys().tobytes()
                    + np.array([task.y, *task.frozen.values()]).tobytes()
                ),
            ]
            for name, task in self.tasks.items()
        ]
        agent = [
            [recipe.name for recipe in setup.agent.recipes.values()],
            repr(setup.agent.options),
            setup.hashes_of_files(setup.agent.options),
        ]
        schema = self.points.schema.feature_names
        return digest([version("catloop"), setup.spec.seed, agent, schema, data, self._frame_files])

    def _save(self, key: str, learners: dict[str, Learner]) -> int:
        setup, overview = self.history.setup, overview_of(self.history.setup)
        seen = [x.id for sample in self.history.measured for x in sample.history if x.active]
        arrays: Arrays = {
            "measurements": np.array(seen),
            "overview_keys": overview.keys(),
            "overview": learners[setup.spec.lead].predict(overview.under(self.points.schema)).mean,
        }
        for number, learner in enumerate(learners.values()):
            arrays |= under(learner.arrays(), f"{number}.")
        archive = io.BytesIO()
        np.savez_compressed(archive, allow_pickle=False, **arrays)
        summary = {
            x: {"results": len(self.tasks[x].y), "description": each.model.describe()}
            for x, each in learners.items()
        }
        with setup.store.write() as transaction:
            return transaction.add_fit(
                archive.getvalue(),
                key=key,
                model=setup.agent.name,
                version=version("catloop"),
                settings_id=setup.record_settings(transaction),
                summary=summary,
            )


def new_model(recipe: Recipe, frames: dict[str, list[Frame]]) -> Model:
    model = recipe()
    if isinstance(model, Studies):
        model.study(frames)
    return model


def _outlook(name: str, learner: Learner) -> str:
    """What the model relies on, and whether it has learned anything."""
    lines = [f"relies on {learner.model.reliance()}"] if isinstance(learner.model, Blends) else []
    lines += [] if learner.beats_the_median else ["does not yet beat predicting the median"]
    return f"The model of {name} {' and '.join(lines)}." if lines else ""


def overview_of(setup: Setup) -> Points:
    return setup.space.overview()


def archive_of(setup: Setup, fit_id: int) -> Arrays:
    with setup.store.read() as transaction:
        content = transaction.file(transaction.fit(fit_id).archive_hash)
    return dict(np.load(io.BytesIO(content), allow_pickle=False))


def agreement(history: History, fit_id: int) -> float | None:
    """Pearson's r, over the space, between this fit and the last other one to propose a batch."""
    earlier = [
        x.fit_id for x in history.snapshot.batches.values() if x.fit_id and x.fit_id != fit_id
    ]
    if not earlier:
        return None
    old, new = archive_of(history.setup, earlier[-1]), archive_of(history.setup, fit_id)
    comparable = np.array_equal(old["overview_keys"], new["overview_keys"])
    if not (comparable and np.ptp(old["overview"]) and np.ptp(new["overview"])):
        return None
    return float(np.corrcoef(old["overview"], new["overview"])[0, 1])
