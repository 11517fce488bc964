"""Train crystal networks from scratch, or fine-tune them, with the paper's strategies."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from catloop.agents.crystals.batches import graphs_of
from catloop.agents.crystals.predictor import Card, Predictor
from catloop.agents.neural.training import Schedule, Trainer
from catloop.arrays import Floats, Ints
from catloop.atomistic.copies import split_groups
from catloop.atomistic.soap import most_similar
from catloop.atomistic.structure import Structure
from catloop.canonical import digest

BAND_GAP = "band_gap_eV"
PRETRAINING = Schedule(40, 64, 4e-3, decay=0.1, optimizer="muon", clip=1.0, patience=20)
FINE_TUNING = Schedule(30, 16, 2e-4, decay=0.0, clip=1.0)
FOR_ANOTHER_PROPERTY = replace(FINE_TUNING, rate=1e-3)
FEWEST_TO_VALIDATE = 20  # structures held out; fewer would stop training by chance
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
    structures: Sequence[Structure]
    values: Floats

    def at(self, rows: Ints) -> "Examples":
        return Examples([self.structures[row] for row in rows], self.values[rows])

    def joined(self, other: "Examples") -> "Examples":
        return Examples([*self.structures, *other.structures], np.r_[self.values, other.values])

    @property
    def elements(self) -> set[str]:
        return {symbol for structure in self.structures for symbol in structure.counts}


@dataclass(frozen=True)
class Strategy:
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
    centre, scale = float(examples.values.mean()), float(examples.values.std()) or 1.0
    card = Card(name, network, centre, scale, [], _lowest(name), shape)
    return _taught(Predictor.new(card, schedule.seed), examples, schedule, strategy)


def finetune(
    start: Predictor,
    examples: Examples,
    name: str | None = None,
    schedule: Schedule = FINE_TUNING,
    strategy: Strategy = Strategy(0.1),
) -> Predictor:
    """`start` is left as it is. The property may be another than it knows."""
    predictor = aimed_at(examples, start, start.card.property if name is None else name)
    return _taught(predictor, examples, schedule, strategy)


def _lowest(name: str) -> float | None:
    return 0.0 if name == BAND_GAP else None


def aimed_at(examples: Examples, start: Predictor, name: str) -> Predictor:
    """A copy. Its last layer is refitted if that is clearly better, as for another property."""
    from sklearn.linear_model import RidgeCV

    card = replace(start.card, property=name, lowest=_lowest(name))
    predictor = Predictor(card, copy.deepcopy(start.network))
    values, embeddings = predictor.read_out(start.remembered(examples.structures))
    y = examples.values
    if len(y) < 2:
        return predictor
    centre, scale = float(y.mean()), float(y.std()) or 1e-9
    ridge = RidgeCV(np.logspace(-1, 4, 11), store_cv_results=True)
    ridge.fit(embeddings.astype(float), (y - centre) / scale)
    if scale * np.sqrt(ridge.cv_results_).mean(axis=0).min() > 0.7 * np.abs(values - y).mean():
        return predictor
    predictor.network.output.weight.data.copy_(torch.tensor(ridge.coef_))
    predictor.network.output.bias.data.fill_(ridge.intercept_)
    return replace(predictor, card=replace(predictor.card, centre=centre, scale=scale))


def _split(examples: Examples, share: float, seed: int) -> tuple[Examples, Examples]:
    held = np.zeros(len(examples.values), dtype=bool)
    if share * len(held) >= FEWEST_TO_VALIDATE:
        groups = split_groups(examples.structures)
        ranks = np.random.default_rng(seed).permutation(groups.max() + 1)[groups]
        held = ranks < int(share * (groups.max() + 1))
    return examples.at(np.flatnonzero(~held)), examples.at(np.flatnonzero(held))


def _taught(
    predictor: Predictor, examples: Examples, schedule: Schedule, strategy: Strategy
) -> Predictor:
    shown, held = _split(examples, strategy.validation, schedule.seed)
    if strategy.pool and strategy.fuse:
        own = {x.formula for x in examples.structures}
        pool = strategy.pool.at(
            np.flatnonzero([x.formula not in own for x in strategy.pool.structures])
        )
        shown = shown.joined(
            pool.at(most_similar(pool.structures, shown.structures, strategy.fuse))
        )
    _teach(predictor, shown, held, schedule, strategy)
    stage: dict[str, Any] = {"structures": len(shown.values), "held_out": len(held.values)}
    if len(held.values):
        errors = predictor.predict(held.structures) - held.values
        stage["validation_mae"] = float(np.abs(errors).mean())
    card = replace(
        predictor.card,
        elements=sorted({*predictor.card.elements, *shown.elements}),
        training=[*predictor.card.training, stage | asdict(schedule)],
    )
    return replace(predictor, card=card)


def _teach(
    predictor: Predictor,
    shown: Examples,
    held: Examples,
    schedule: Schedule,
    strategy: Strategy,
) -> None:
    network, card = predictor.network, predictor.card
    trainer = Trainer(network, len(shown.values), schedule)

    def errors(examples: Examples, rng: np.random.Generator) -> Tensor:
        structures = examples.structures
        if strategy.augment:
            structures = [x.turned(TURNS[rng.integers(len(TURNS))]) for x in structures]
        graphs = graphs_of(structures, trainer.device, rng if strategy.fold else None)
        wanted = torch.tensor((examples.values - card.centre) / card.scale, device=trainer.device)
        return (network.output(network.summary(network.pooled(graphs)))[:, 0] - wanted).abs()

    @torch.inference_mode()
    def score() -> float:
        rng, rows = np.random.default_rng(0), np.arange(len(held.values))
        blocks = np.array_split(rows, -(-len(rows) // schedule.batch))
        return card.scale * float(torch.cat([errors(held.at(x), rng) for x in blocks]).mean())

    data = [asdict(card), [x.id for x in shown.structures], shown.values.tolist()]
    trainer.run(
        lambda rows, rng: errors(shown.at(rows), rng).mean(),
        score if len(held.values) else None,
        strategy.checkpoint,
        digest([*data, strategy.augment, strategy.fold]),
    )
