"""A pretrained crystal network as a campaign's model.

It averages two learners: the network fine-tuned on the results, and the pretrained network with a
Gaussian process on its errors. The process, and how far the two differ, give the spread.
"""

import json
import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from catloop.agents.model import Arrays, Model, Posterior
from catloop.arrays import Floats, within
from catloop.errors import SpecError
from catloop.points import Points, Schema

if TYPE_CHECKING:
    from catloop.agents.crystals.predictor import Predictor

MOST_UPDATES = 2_000


class CrystalsModel(Model):
    reads, knows_chemistry = "structures", True

    @dataclass(frozen=True)
    class Options:
        weights: str | None = None  # by default, the shipped model of QMOF's gaps
        epochs: int = 10  # 0 leaves the network as it is
        device: Literal["auto", "cpu", "cuda"] = "auto"

    _tuned: "Predictor | None" = None

    def check(self, schema: Schema) -> None:
        if self.options.weights and not (self.folder / self.options.weights).is_file():
            raise SpecError(f"{self.options.weights} does not exist.")

    @cached_property
    def _pretrained(self) -> "Predictor":
        from catloop.agents.crystals.predictor import Predictor

        name = self.options.weights
        return Predictor.load(name and self.folder / name, self.options.device)

    def embed(self, points: Points) -> Floats:
        """The pretrained network's, which stay with a structure from one fit to the next."""
        return self._pretrained.remembered(points.structures())

    def fit(self, points: Points, y: Floats) -> None:
        from catloop.agents.crystals.learning import (
            FINE_TUNING,
            Examples,
            Strategy,
            aimed_at,
            finetune,
        )

        examples, pooled = Examples(points.structures(), y), self.embed(points)
        self._start = aimed_at(examples, self._pretrained, "")
        self._fit_residuals(np.column_stack([y, pooled]))
        most = math.ceil(MOST_UPDATES * FINE_TUNING.batch / len(y))
        schedule = replace(
            FINE_TUNING,
            epochs=min(self.options.epochs, most),
            seed=self.seed,
            device=self.options.device,
        )
        if schedule.epochs > 0 and np.ptp(y):
            self._tuned = finetune(self._pretrained, examples, "", schedule, Strategy(validation=0))
        self._known: dict[str, float] = {}

    def _fit_residuals(self, table: Floats) -> None:
        from catloop.agents.models.residuals import Residuals

        self._table, pooled = table, table[:, 1:]
        errors = table[:, 0] - self._start.read_out(pooled.astype(np.float32))[0]
        self._residuals = Residuals(pooled, errors)

    def save(self) -> Arrays:
        from catloop.agents.neural.weights import changes

        parts = [x for x in (self._start, self._tuned) if x]
        about = json.dumps([[asdict(x.card) for x in parts], self._known])
        return {"about": np.array(about), "table": self._table} | {
            f"{number}.{name}": values
            for number, part in enumerate(parts)
            for name, values in changes(self._pretrained.network, part.network).items()
        }

    def load(self, arrays: Arrays) -> None:
        from catloop.agents.crystals.predictor import Card, Predictor
        from catloop.agents.neural.weights import with_changes

        cards, self._known = json.loads(str(arrays["about"]))
        self._start, *tuned = (
            Predictor(Card(**card), with_changes(self._pretrained.network, within(arrays, f"{n}.")))
            for n, card in enumerate(cards)
        )
        self._tuned = tuned[0] if tuned else None
        self._fit_residuals(arrays["table"])

    def predict(self, points: Points) -> Posterior:
        pooled, structures = self.embed(points), points.structures()
        correction, spread = self._residuals(pooled)
        mean = self._start.read_out(pooled)[0] + correction
        if not self._tuned:
            return Posterior(mean, spread)
        new = {x.id: x for x in structures if x.id not in self._known}
        self._known |= dict(zip(new, self._tuned.predict(list(new.values())), strict=True))
        tuned = np.array([self._known[x.id] for x in structures])
        return Posterior((mean + tuned) / 2, np.hypot(spread, mean - tuned))

    def flags(self, points: Points) -> list[str]:
        unseen = map((self._tuned or self._pretrained).unseen_elements, points.structures())
        return [f"the model never saw {', '.join(x)}" if x else "" for x in unseen]

    def describe(self) -> str:
        card = self._pretrained.card
        tuning = "fine-tuned and corrected" if self._tuned else "corrected"
        return (
            f"A {card.network} network that was pretrained for {card.property}, then {tuning} "
            f"with {len(self._table):,} results."
        )
