"""Fine-tune a potential on frames, and measure its errors."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from catloop.agents.neural.training import Schedule, Trainer
from catloop.agents.potentials.architectures import SMALL
from catloop.agents.potentials.card import Card
from catloop.agents.potentials.dual import Dual
from catloop.agents.potentials.equiformer import EquiformerV2
from catloop.agents.potentials.network import Network, Output
from catloop.agents.potentials.offsets import with_fitted_offsets
from catloop.agents.potentials.potential import Potential
from catloop.agents.potentials.schemes import SCHEMES, Scheme, freeze
from catloop.agents.potentials.scoring import FrameErrors, frame_errors
from catloop.agents.potentials.splits import split_by_run
from catloop.arrays import Floats, Ints
from catloop.atomistic.structure import Frame
from catloop.canonical import digest
from catloop.errors import SpecError, suggestion

FINE_TUNING = Schedule(epochs=30, batch=4, rate=4e-4)
PRETRAINING = Schedule(epochs=6, batch=16, rate=5e-3, decay=0.01, optimizer="muon")
MOST_WEIGHTS_OF_A_SMALL_MODEL = 1_000_000


@dataclass(frozen=True)
class TuningOptions:
    """Which weights learn, and by what loss. A `Schedule` says how long and how fast."""

    scheme: str = "L7"  # a key of SCHEMES
    energy_weight: float = 4.0  # in the loss, for each eV of error
    force_weight: float = 100.0  # for each eV/Å
    validation: float = 0.1  # the share of the runs that is held out to choose the best epoch
    checkpoint: Path | None = None  # written after each epoch, and resumed from

    def __post_init__(self) -> None:
        if self.scheme not in SCHEMES:
            hint = suggestion(self.scheme, SCHEMES)
            raise SpecError(f'"{self.scheme}" is not one of {", ".join(SCHEMES)}.{hint}')


def usual_tuning(potential: Potential) -> tuple[str, float]:
    """Return the scheme and the learning rate that suit this potential.

    The paper's suit large models. A small one needs all its blocks.
    """
    if potential.card.network == "sevennet":
        return "HA", 3e-3
    weight_count = sum(parameter.numel() for parameter in potential.network.parameters())
    is_small = weight_count < MOST_WEIGHTS_OF_A_SMALL_MODEL
    rate = 2e-3 if is_small else FINE_TUNING.rate
    if potential.card.network == "dual":
        return "L7EF", rate
    return "EF" if is_small else "L7", rate


def paired(thermal: Potential, corrector: Potential, seed: int = 0) -> Potential:
    """Make the dual model from a GemNet-dT, and an EquiformerV2 to correct it for the charge."""
    if (thermal.card.network, corrector.card.network) != ("gemnet", "equiformer"):
        raise SpecError("The dual model needs a GemNet-dT, and an EquiformerV2 as its corrector.")
    shape = {"thermal": thermal.card.shape, "corrector": corrector.card.shape}
    dual = Potential.new(replace(thermal.card, network="dual", shape=shape), seed)
    assert isinstance(dual.network, Dual)
    dual.network.thermal.load_state_dict(thermal.network.state_dict())
    dual.network.corrector.load_state_dict(corrector.network.state_dict())
    return dual


def pretrain(
    network: str, frames: Sequence[Frame], options: TuningOptions, schedule: Schedule = PRETRAINING
) -> Potential:
    """Train a small "equiformer" or "gemnet" from scratch, with more weight on the energy."""
    untrained = Potential.new(Card(network, SMALL[network], elements=[]))
    return finetune(untrained, frames, replace(options, scheme="S", energy_weight=20), schedule)


def finetune(
    start: Potential,
    frames: Sequence[Frame],
    options: TuningOptions = TuningOptions(),
    schedule: Schedule = FINE_TUNING,
) -> Potential:
    """Return a copy of `start` that was trained on the frames.

    Its energies are of the frames' kind, total or adsorption, and on their code's zero.
    """
    kinds = {frame.kind for frame in frames}
    if len(kinds) != 1:
        raise SpecError("The frames must all have total energies, or all adsorption energies.")
    start.check([frame.structure for frame in frames])
    training, validation = split_by_run(frames, options.validation, schedule.seed)
    trainable = _trainable_copy(start, SCHEMES[options.scheme], schedule.seed)
    potential = with_fitted_offsets(trainable, training)
    trainer = Trainer(potential.network, len(training), schedule)

    def loss(rows: Ints, _: np.random.Generator) -> Tensor:
        return _loss(potential, [training[row] for row in rows], options)

    def score() -> float:
        errors = evaluate(potential, validation, check_kind=False)
        of_energies = options.energy_weight * errors["energy_mae"]
        return of_energies + options.force_weight * errors["force_error"]

    fingerprint = _fingerprint(potential.card, options, training)
    trainer.run(loss, score if validation else None, options.checkpoint, fingerprint)
    stage = {"frames": len(training), "held_out": len(validation), "scheme": options.scheme}
    card = _card_after(potential.card, training, stage | asdict(schedule))
    return replace(potential, card=card)


def finetune_for_clusters(
    start: Potential,
    atoms: Sequence[Frame],
    clusters: Sequence[Frame],
    strategy: Literal["S1", "S2", "S3"],
    options: TuningOptions = TuningOptions(),
    schedule: Schedule = FINE_TUNING,
) -> Potential:
    """Fine-tune on frames of single metal atoms and of metal clusters, by the paper's strategies.

    S1 learns from clusters alone, S2 from single atoms and then clusters, and S3 from both at once.
    """
    if strategy == "S3":
        return finetune(start, [*atoms, *clusters], options, schedule)
    if strategy == "S2":
        checkpoint = first_stage_checkpoint(options.checkpoint) if options.checkpoint else None
        start = finetune(start, atoms, replace(options, checkpoint=checkpoint), schedule)
    return finetune(start, clusters, options, schedule)


def first_stage_checkpoint(checkpoint: Path) -> Path:
    """Return where strategy S2 keeps the checkpoint of its training on single atoms."""
    return checkpoint.with_suffix(".first")


def evaluate(potential: Potential, frames: Sequence[Frame], check_kind: bool = True) -> FrameErrors:
    """Measure the potential's errors on the frames, in eV and eV/Å.

    With `check_kind`, `energy_mae` is left out unless all frames have the model's kind of energy.
    """
    energies, forces = potential.predict([frame.structure for frame in frames], "Evaluating")
    errors = frame_errors(frames, energies, forces)
    if check_kind and any(frame.kind != potential.card.kind for frame in frames):
        del errors["energy_mae"]
    return errors


def _trainable_copy(start: Potential, scheme: Scheme, seed: int) -> Potential:
    card = start.card
    if scheme.pretrained:
        potential = Potential(card, copy.deepcopy(start.network))
        if not card.knows_charge:
            _reset_proton(potential.network, scheme, seed)
    elif card.network in ("sevennet", "fairchem"):
        raise SpecError("Scheme S trains only an EquiformerV2 or a GemNet-dT from scratch.")
    else:
        potential = Potential.new(Card(card.network, card.shape, elements=[]), seed)
    freeze(potential.network, scheme)
    return potential


def _reset_proton(network: Network, scheme: Scheme, seed: int) -> None:
    """Start each of the proton's embeddings as hydrogen's or at random, as the scheme says."""
    generator = torch.Generator().manual_seed(seed)
    equiformers = [module for module in network.modules() if isinstance(module, EquiformerV2)]
    for equiformer in equiformers:
        for table in equiformer.embeddings():
            if scheme.from_hydrogen:
                table.proton.data.copy_(table.weight.data[1])
            else:
                noise = torch.randn(table.proton.shape, generator=generator)
                table.proton.data.copy_(noise * table.weight.std().item())


def _loss(potential: Potential, frames: Sequence[Frame], options: TuningOptions) -> Tensor:
    card = potential.card
    structures = [frame.structure for frame in frames]
    predicted, should_vanish = potential.network.training_outputs(structures)
    as_tensor = predicted.forces.float().new_tensor
    is_free = as_tensor(np.concatenate([~structure.fixed for structure in structures]))

    def error(output: Output, energies: Floats, forces: Floats) -> Tensor:
        of_energies = (card.energy_scale * output.energies - as_tensor(energies)).abs().mean()
        of_atoms = (card.force_scale * output.forces - as_tensor(forces)).norm(dim=1)
        of_forces = (of_atoms * is_free).sum() / is_free.sum().clamp(min=1)
        return options.energy_weight * of_energies + options.force_weight * of_forces

    energies = np.array([frame.energy for frame in frames]) - potential.baseline(structures)
    loss = error(predicted, energies, np.concatenate([frame.forces for frame in frames]))
    if should_vanish is None:
        return loss
    return loss + error(should_vanish, np.zeros(1), np.zeros(1))


def _fingerprint(card: Card, options: TuningOptions, frames: Sequence[Frame]) -> str:
    """Tells whether a checkpoint is of this run. Saved ones hold it, so the text is pinned."""
    settings = ", ".join(f"{name}={value!r}" for name, value in asdict(options).items())
    labels = [(frame.structure.id, frame.energy) for frame in frames]
    return digest([asdict(card), f"Lesson({settings})", labels])


def _card_after(card: Card, frames: Sequence[Frame], stage: dict[str, Any]) -> Card:
    seen = {symbol for frame in frames for symbol in frame.structure.counts}
    return replace(
        card,
        kind=frames[0].kind,
        elements=None if card.elements is None else sorted(seen.union(card.elements)),
        knows_charge=card.knows_charge or any(frame.structure.charge for frame in frames),
        training=[*card.training, stage],
    )
