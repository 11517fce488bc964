"""Train crystal networks from scratch, or fine-tune them, with the paper's strategies."""

import copy
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from catloop.agents.crystals.batches import graphs_of
from catloop.agents.crystals.predictor import Card, Predictor
from catloop.agents.evaluation.metrics import errors_of
from catloop.agents.neural.training import Schedule, Trainer
from catloop.arrays import Floats, Ints
from catloop.atomistic.copies import split_groups
from catloop.atomistic.soap import most_similar
from catloop.atomistic.structure import Structure
from catloop.canonical import digest
from catloop.scaling import Scaling

BAND_GAP = "band_gap_eV"
PRETRAINING = Schedule(
    epochs=40, batch=64, rate=4e-3, decay=0.1, optimizer="muon", clip=1.0, patience=20
)
FINE_TUNING = Schedule(epochs=30, batch=16, rate=2e-4, decay=0.0, clip=1.0)
FOR_ANOTHER_PROPERTY = replace(FINE_TUNING, rate=1e-3)
FEWEST_TO_VALIDATE = 20  # structures held out; fewer would stop training by chance
REFIT_BELOW = 0.7  # of the present error, for a refitted last layer to be taken
# The paper's five copies: a quarter turn about each axis, and two mirrors.
TURNS = np.array(
    [
        np.eye(3),
        [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
        [[0, 0, 1], [0, 1, 0], [-1, 0, 0]],
        [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
        np.diag([-1, 1, 1]),
        np.diag([1, -1, 1]),
    ]
)


class Examples(NamedTuple):
    """Structures, and their values of shape (structures,)."""

    structures: Sequence[Structure]
    values: Floats

    def at(self, rows: Ints) -> "Examples":
        """Return the examples in these rows."""
        return Examples([self.structures[row] for row in rows], self.values[rows])

    def joined(self, other: "Examples") -> "Examples":
        """Return these examples, followed by the others."""
        return Examples([*self.structures, *other.structures], np.r_[self.values, other.values])

    @property
    def elements(self) -> set[str]:
        """The symbols of all elements in the structures."""
        return {symbol for structure in self.structures for symbol in structure.counts}


@dataclass(frozen=True)
class Strategy:
    """What a network is trained on, beyond the examples.

    A `Schedule` says how long and how fast.
    """

    validation: float = 0.03  # the share held out to stop early
    augment: bool = False  # show a rotated or mirrored copy in each structure's place
    fold: bool = True  # let one atom stand for the alike ones
    pool: Examples | None = None  # whose `fuse` most similar structures join the training
    fuse: int = 0
    checkpoint: Path | None = None


def train(
    examples: Examples,
    name: str = BAND_GAP,
    network: str = "frontier",
    schedule: Schedule = PRETRAINING,
    strategy: Strategy = Strategy(),
    **shape: int,
) -> Predictor:
    """Train a new network for the property `name`. `shape` may set its `width` and `depth`."""
    centre, scale = Scaling.standard(examples.values)
    card = Card(
        name, network, float(centre), float(scale), elements=[], lowest=_lowest(name), shape=shape
    )
    return _trained(Predictor.new(card, schedule.seed), examples, schedule, strategy)


def finetune(
    start: Predictor,
    examples: Examples,
    name: str | None = None,
    schedule: Schedule = FINE_TUNING,
    strategy: Strategy = Strategy(validation=0.1),
) -> Predictor:
    """Return a copy of `start` that was trained on the examples.

    `name` is their property, which may be another than `start` knows.
    """
    predictor = retargeted(examples, start, start.card.property if name is None else name)
    return _trained(predictor, examples, schedule, strategy)


def _lowest(name: str) -> float | None:
    return 0.0 if name == BAND_GAP else None


def retargeted(examples: Examples, start: Predictor, name: str) -> Predictor:
    """Return a copy of `start` for the property `name`, without training it.

    Its last layer is refitted to the examples if that is clearly better, as for another property.
    """
    from sklearn.linear_model import RidgeCV

    card = replace(start.card, property=name, lowest=_lowest(name))
    predictor = Predictor(card, copy.deepcopy(start.network))
    values, embeddings = predictor.read_out(start.cached_pooled(examples.structures))
    y = examples.values
    if len(y) < 2:
        return predictor
    scaling = Scaling.standard(y, if_constant=1e-9)
    ridge = RidgeCV(alphas=np.logspace(-1, 4, 11), store_cv_results=True)
    ridge.fit(embeddings.astype(float), scaling(y))
    # `cv_results_` holds squared leave-one-out errors, of shape (structures, alphas).
    refitted_mae = scaling.scale * np.sqrt(ridge.cv_results_).mean(axis=0).min()
    if refitted_mae > REFIT_BELOW * errors_of(values, y)["mae"]:
        return predictor
    predictor.network.output.weight.data.copy_(torch.tensor(ridge.coef_))
    predictor.network.output.bias.data.fill_(ridge.intercept_)
    card = replace(card, centre=float(scaling.centre), scale=float(scaling.scale))
    return replace(predictor, card=card)


def _split(examples: Examples, share: float, seed: int) -> tuple[Examples, Examples]:
    """The examples to train on, and those to validate on. Near-copies stay on one side."""
    held = np.zeros(len(examples.values), dtype=bool)
    if share * len(held) >= FEWEST_TO_VALIDATE:
        groups = split_groups(examples.structures)
        ranks = np.random.default_rng(seed).permutation(groups.max() + 1)[groups]
        held = ranks < int(share * (groups.max() + 1))
    return examples.at(np.flatnonzero(~held)), examples.at(np.flatnonzero(held))


def _trained(
    predictor: Predictor, examples: Examples, schedule: Schedule, strategy: Strategy
) -> Predictor:
    training, validation = _split(examples, strategy.validation, schedule.seed)
    if strategy.pool and strategy.fuse:
        # A structure with one of the examples' formulas could be a copy of a validation-out one.
        formulas = {each.formula for each in examples.structures}
        is_new = [each.formula not in formulas for each in strategy.pool.structures]
        pool = strategy.pool.at(np.flatnonzero(is_new))
        similar = most_similar(pool.structures, training.structures, strategy.fuse)
        training = training.joined(pool.at(similar))
    _run_training(predictor, training, validation, schedule, strategy)
    stage: dict[str, Any] = {"structures": len(training.values), "held_out": len(validation.values)}
    if len(validation.values):
        errors = errors_of(predictor.predict(validation.structures), validation.values)
        stage["validation_mae"] = errors["mae"]
    card = replace(
        predictor.card,
        elements=sorted({*predictor.card.elements, *training.elements}),
        training=[*predictor.card.training, stage | asdict(schedule)],
    )
    return replace(predictor, card=card)


def _run_training(
    predictor: Predictor,
    training: Examples,
    validation: Examples,
    schedule: Schedule,
    strategy: Strategy,
) -> None:
    network = predictor.network
    card = predictor.card
    trainer = Trainer(network, len(training.values), schedule)

    def errors(examples: Examples, rng: np.random.Generator) -> Tensor:
        structures = examples.structures
        if strategy.augment:
            structures = [each.turned(TURNS[rng.integers(len(TURNS))]) for each in structures]
        graphs = graphs_of(structures, trainer.device, rng if strategy.fold else None)
        wanted = torch.tensor((examples.values - card.centre) / card.scale, device=trainer.device)
        return (network.output(network.summary(network.pooled(graphs)))[:, 0] - wanted).abs()

    @torch.inference_mode()
    def score() -> float:
        rng = np.random.default_rng(0)
        rows = np.arange(len(validation.values))
        batches = np.array_split(rows, math.ceil(len(rows) / schedule.batch))
        scaled = torch.cat([errors(validation.at(batch), rng) for batch in batches])
        return card.scale * float(scaled.mean())

    data = [asdict(card), [each.id for each in training.structures], training.values.tolist()]
    trainer.run(
        lambda rows, rng: errors(training.at(rows), rng).mean(),
        score if len(validation.values) else None,
        strategy.checkpoint,
        digest([*data, strategy.augment, strategy.fold]),
    )
