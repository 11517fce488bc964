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
from catloop.arrays import Floats, under, within
from catloop.errors import SpecError
from catloop.points import Points, Schema

if TYPE_CHECKING:
    from catloop.agents.crystals.predictor import Predictor

MOST_UPDATES = 2_000


class CrystalsModel(Model):
    """Predicts an objective of structures from a pretrained network and the campaign's results."""

    reads = "structures"
    knows_chemistry = True

    @dataclass(frozen=True)
    class Options:
        """The keys of [agent.crystals]."""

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
        return Predictor.load(self.folder / name if name else None, self.options.device)

    def embed(self, points: Points) -> Floats:
        """Return the pretrained network's pooled features, which no later fit changes."""
        return self._pretrained.cached_pooled(points.structures())

    def fit(self, points: Points, y: Floats) -> None:
        from catloop.agents.crystals.learning import (
            FINE_TUNING,
            Examples,
            Strategy,
            finetune,
            retargeted,
        )

        examples = Examples(points.structures(), y)
        pooled = self.embed(points)
        self._untuned = retargeted(examples, self._pretrained, "")
        self._fit_residuals(np.column_stack([y, pooled]))
        most_epochs = math.ceil(MOST_UPDATES * FINE_TUNING.batch / len(y))
        schedule = replace(
            FINE_TUNING,
            epochs=min(self.options.epochs, most_epochs),
            seed=self.seed,
            device=self.options.device,
        )
        if schedule.epochs > 0 and np.ptp(y):
            self._tuned = finetune(self._pretrained, examples, "", schedule, Strategy(validation=0))
        self._tuned_values: dict[str, float] = {}  # by the ID of the structure

    def _fit_residuals(self, table: Floats) -> None:
        """The columns are the results, and then the pooled features."""
        from catloop.agents.models.residuals import Residuals

        self._table = table
        pooled = table[:, 1:]
        errors = table[:, 0] - self._untuned.read_out(pooled.astype(np.float32))[0]
        self._residuals = Residuals(pooled, errors)

    def save(self) -> Arrays:
        from catloop.agents.neural.weights import changes

        predictors = [self._untuned, self._tuned] if self._tuned else [self._untuned]
        about = json.dumps([[asdict(each.card) for each in predictors], self._tuned_values])
        arrays: Arrays = {"about": np.array(about), "table": self._table}
        for number, predictor in enumerate(predictors):
            arrays |= under(changes(self._pretrained.network, predictor.network), f"{number}.")
        return arrays

    def load(self, arrays: Arrays) -> None:
        from catloop.agents.crystals.predictor import Card, Predictor
        from catloop.agents.neural.weights import with_changes

        cards, self._tuned_values = json.loads(str(arrays["about"]))
        predictors = []
        for number, card in enumerate(cards):
            network = with_changes(self._pretrained.network, within(arrays, f"{number}."))
            predictors.append(Predictor(Card(**card), network))
        self._untuned = predictors[0]
        self._tuned = predictors[1] if len(predictors) > 1 else None
        self._fit_residuals(arrays["table"])

    def predict(self, points: Points) -> Posterior:
        pooled = self.embed(points)
        structures = points.structures()
        correction, spread = self._residuals(pooled)
        mean = self._untuned.read_out(pooled)[0] + correction
        if not self._tuned:
            return Posterior(mean, spread)
        new = {each.id: each for each in structures if each.id not in self._tuned_values}
        self._tuned_values |= dict(zip(new, self._tuned.predict(list(new.values())), strict=True))
        tuned = np.array([self._tuned_values[each.id] for each in structures])
        return Posterior((mean + tuned) / 2, np.hypot(spread, mean - tuned))

    def flags(self, points: Points) -> list[str]:
        unseen = map((self._tuned or self._pretrained).unseen_elements, points.structures())
        return [
            f"the model never saw {', '.join(symbols)}" if symbols else "" for symbols in unseen
        ]

    def describe(self) -> str:
        card = self._pretrained.card
        tuning = "fine-tuned and corrected" if self._tuned else "corrected"
        return (
            f"A {card.network} network that was pretrained for {card.property}, then {tuning} "
            f"with {len(self._table):,} results."
        )
