"""A potential as a campaign's model: it relaxes each candidate to find its adsorption energy."""

import copy
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from catloop.agents.calibration import folds_of, held_out_posterior
from catloop.agents.model import Arrays, Model, Posterior, Start
from catloop.agents.potentials.schemes import SCHEMES
from catloop.arrays import Floats
from catloop.atomistic.adsorbates import mishap, systems_of
from catloop.atomistic.structure import ADSORBATE, SUPPORT, Frame, Structure
from catloop.errors import SpecError
from catloop.points import Points, Schema

if TYPE_CHECKING:
    from catloop.agents.potentials.potential import Potential
    from catloop.agents.potentials.relaxing import Relaxed

FOLDS = 3
SETTLED = 0.3  # eV/Å; a relaxation that ends above this is not believed
LARGEST_SHIFT = 1.0  # Å, of a support's atom, in a geometry that a job may start from
MOST_STIFF_ATOMS = 12
UNSETTLED = "its relaxation did not settle"


class PotentialModel(Model):
    reads, knows_chemistry = "frames", True

    @dataclass(frozen=True)
    class Options:
        weights: str | None = None  # a file, or "sevennet"; by default the shipped ones
        scheme: Literal[tuple(SCHEMES)] | None = None  # type: ignore[valid-type]
        dual: str | None = None  # a GemNet-dT's weights
        updates: int = 150  # at least, and at least one pass over the frames
        batch: int = 8
        rate: float | None = None
        energy_weight: float = 20
        fmax: float = 0.05
        steps: int = 60
        device: Literal["auto", "cpu", "cuda"] = "auto"

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self._frames: Mapping[str, Sequence[Frame]] = {}
        self._reset(None, {})

    def _reset(self, tuned: "Potential | None", free: dict[str, float]) -> None:
        self._tuned, self._free = tuned, free  # the computed energies of free molecules
        self._relaxed: dict[str, Relaxed] = {}
        self._found: dict[str, tuple[float, str]] = {}  # an energy and a flag, by structure

    def check(self, schema: Schema) -> None:
        if "adsorbate" not in schema.conditions:
            raise SpecError('it needs a [space] of kind = "adsorption".')
        for name in filter(None, [self.options.weights, self.options.dual]):
            if name != "sevennet" and not (self.folder / name.partition("#")[0]).is_file():
                raise SpecError(f"{name} does not exist.")
        sizes = self.options.updates, self.options.batch, self.options.rate
        if any(x is not None and x <= 0 for x in sizes):
            raise SpecError("updates, batch and rate must be above 0.")

    @cached_property
    def _pretrained(self) -> "Potential":
        from catloop.agents.potentials.learning import paired
        from catloop.agents.potentials.potential import Potential

        name, device = self.options.weights, self.options.device
        start = Potential.load(name if name in (None, "sevennet") else self.folder / name, device)
        if self.options.dual:
            return paired(Potential.load(self.folder / self.options.dual, device), start, self.seed)
        return start

    @property
    def potential(self) -> "Potential":
        return self._tuned or self._pretrained

    def study(self, frames: Mapping[str, Sequence[Frame]]) -> None:
        self._frames = frames

    def fit(self, points: Points, y: Floats) -> None:
        from catloop.agents.potentials.learning import FINE_TUNING, Lesson, finetune, usual_tuning

        keys, options = ["", *(x.id for x in points.structures())], self.options
        frames = list(dict.fromkeys(x for key in keys for x in self._frames.get(key, ())))
        free: dict[str, float] = {}
        for frame in frames:
            if (frame.structure.roles == ADSORBATE).all():
                name = str(frame.structure.counts)
                free[name] = min(free.get(name, math.inf), frame.energy)
        epochs = math.ceil(options.updates * options.batch / max(len(frames), options.batch))
        scheme, rate = usual_tuning(self._pretrained)
        schedule = replace(
            FINE_TUNING,
            epochs=epochs,
            batch=options.batch,
            rate=options.rate or rate,
            seed=self.seed,
            device=options.device,
        )
        lesson = Lesson(options.scheme or scheme, options.energy_weight, validation=0)
        self._reset(finetune(self._pretrained, frames, lesson, schedule) if frames else None, free)
        self._points, self._y = points, y
        self._fit_residuals(
            np.column_stack([y, self._energies(points), points.encoded_conditions()[1]])
        )

    def _fit_residuals(self, table: Floats) -> None:
        """The potential counts for as much as its energies follow the results."""
        from catloop.agents.models.residuals import Residuals

        self._table, (y, energies) = table, table.T[:2]
        covariance = ((y - y.mean()) * energies).mean()
        self._trust = float(np.clip(covariance / (energies.var() or np.inf), 0, 1))
        self._residuals = Residuals(table[:, 2:], y - self._trust * energies)

    def held_out(self) -> Posterior:
        """Three folds, since each costs a fine-tuning. Fewer results make the errors no smaller."""
        folds = folds_of(self._points.groups(), FOLDS, self.seed)
        return held_out_posterior(lambda: copy.copy(self), self._points, self._y, folds)

    def _relax(self, structures: Sequence[Structure]) -> None:
        from catloop.agents.potentials.relaxing import relax

        # A proton that the model never saw would only disturb it.
        neutral = {} if self.potential.card.knows_charge else {"charge": 0}
        new = {x.id: x.changed(**neutral) for x in structures if x.id not in self._relaxed}
        found = relax(self.potential, list(new.values()), self.options.fmax, self.options.steps)
        self._relaxed |= dict(zip(new, found, strict=True))

    def _energies(self, points: Points) -> Floats:
        structures = points.structures()
        new = [systems_of(x) for x in structures if x.id not in self._found]
        needs_references = bool(new) and self.potential.card.kind == "total"
        self._relax([x for systems in new for x in systems[: 3 if needs_references else 1]])
        for covered, bare, free in new:
            own = self._relaxed[covered.id]
            energy, flags = (
                own.energy,
                [mishap(own.structure), UNSETTLED * (own.largest_force > SETTLED)],
            )
            if needs_references:
                energy -= self._relaxed[bare.id].energy
                energy -= self._free.get(str(free.counts), self._relaxed[free.id].energy)
            self._found[covered.id] = energy, "; ".join(f"in the model, {x}" for x in flags if x)
        return np.array([self._found[x.id][0] for x in structures])

    def predict(self, points: Points) -> Posterior:
        correction, spread = self._residuals(points.encoded_conditions()[1])
        energies = self._energies(points)
        is_flagged = np.array([bool(self._found[x.id][1]) for x in points.structures()])
        return Posterior(self._trust * energies + correction, spread * (1 + is_flagged))

    def flags(self, points: Points) -> list[str]:
        structures = points.structures()
        unseen = [", ".join(self.potential.unseen(x)) for x in structures]
        return [
            "; ".join(
                filter(None, [self._found.get(x.id, (0, ""))[1], y and f"the model never saw {y}"])
            )
            for x, y in zip(structures, unseen, strict=True)
        ]

    def relaxed(self, structure: Structure) -> dict[str, Start]:
        """None where the model is out of its depth: a bad start could end in another minimum."""
        from catloop.agents.potentials.relaxing import stiffness

        is_foreign = not self._tuned and not self.options.weights and structure.periodic.any()
        if is_foreign or set(self.potential.unseen(structure)) & structure.counts.keys():
            return {}
        systems, starts = systems_of(structure)[:2], {}
        self._relax(systems)
        for built in systems:
            found = self._relaxed[built.id]
            shifts = np.linalg.norm(found.structure.positions - built.positions, axis=1)
            is_whole = shifts[built.roles == SUPPORT].max() < LARGEST_SHIFT
            if is_whole and found.largest_force < SETTLED and not mishap(found.structure):
                atoms = np.flatnonzero(built.roles != SUPPORT)
                is_cheap = 0 < len(atoms) <= MOST_STIFF_ATOMS
                hessian = stiffness(self.potential, found.structure, atoms) if is_cheap else None
                starts[built.id] = Start(found.structure.positions, hessian)
        return starts

    def save(self) -> Arrays:
        from catloop.agents.neural.weights import changes

        about = [self._tuned and asdict(self._tuned.card), self._free, self._found]
        own = {"about": np.array(json.dumps(about)), "table": self._table}
        return own | changes(self._pretrained.network, self.potential.network)

    def load(self, arrays: Arrays) -> None:
        from catloop.agents.neural.weights import with_changes
        from catloop.agents.potentials.potential import Card, Potential

        card, free, found = json.loads(str(arrays.pop("about")))
        self._fit_residuals(arrays.pop("table"))
        network = with_changes(self._pretrained.network, arrays)
        self._reset(card and Potential(Card(**card), network), free)
        self._found = found

    def describe(self) -> str:
        card = self.potential.card
        if not self._tuned:
            return f"A pretrained {card.network}. There were no frames to fine-tune it on."
        frames, scheme = (card.training[-1][x] for x in ("frames", "scheme"))
        return f"A {card.network}, fine-tuned on {frames:,} frames under scheme {scheme}."
