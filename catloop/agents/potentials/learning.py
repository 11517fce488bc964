"""Fine-tune a potential on frames, and measure its errors."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from catloop.agents.evaluation.metrics import errors_of
from catloop.agents.neural.training import Schedule, Trainer
from catloop.agents.potentials.dual import Dual
from catloop.agents.potentials.equiformer import EquiformerV2
from catloop.agents.potentials.network import Output
from catloop.agents.potentials.potential import CHARGE, Card, Potential, amounts
from catloop.agents.potentials.schemes import SCHEMES, freeze
from catloop.arrays import Floats, Ints
from catloop.atomistic.structure import Frame
from catloop.canonical import digest
from catloop.errors import SpecError, suggestion

FINE_TUNING = Schedule(30, 4, 4e-4)
PRETRAINING = Schedule(6, 16, 5e-3, decay=0.01, optimizer="muon")
# Sized so that a laptop can train them, for systems of tens of atoms.
SMALL: dict[str, dict[str, Any]] = {
    "equiformer": {
        "sphere_channels": 16,
        "attn_hidden_channels": 16,
        "ffn_hidden_channels": 32,
        "num_heads": 4,
        "attn_alpha_channels": 8,
        "attn_value_channels": 4,
        "edge_channels": 16,
        "lmax": 2,
        "mmax": 1,
        "grid_resolution": 6,
        "gaussians": 48,
        "max_neighbors": 12,
        "max_radius": 6.0,
        "avg_num_nodes": 2.0,
        "avg_degree": 3.0,
    },
    "gemnet": {
        "emb_size_atom": 32,
        "emb_size_edge": 32,
        "emb_size_trip": 16,
        "emb_size_bil_trip": 16,
        "emb_size_rbf": 8,
        "emb_size_cbf": 8,
        "num_radial": 32,
        "num_atom": 1,
        "num_after_skip": 1,
        "cutoff": 5.0,
    },
}
MOST_FOR_OFFSETS = 600  # frames
FEWEST_RUNS_TO_VALIDATE = 10
MOST_WEIGHTS_OF_A_SMALL_MODEL = 1_000_000


@dataclass(frozen=True)
class Lesson:
    scheme: str = "L7"
    energy_weight: float = 4.0
    force_weight: float = 100.0
    validation: float = 0.1  # the share of the runs that is held out to choose the best epoch
    checkpoint: Path | None = None

    def __post_init__(self) -> None:
        if self.scheme not in SCHEMES:
            hint = suggestion(self.scheme, SCHEMES)
            raise SpecError(f'"{self.scheme}" is not one of {", ".join(SCHEMES)}.{hint}')


def usual_tuning(potential: Potential) -> tuple[str, float]:
    """A scheme and a rate. The paper's suit large models; a small one needs all its blocks."""
    if potential.card.network == "sevennet":
        return "HA", 3e-3
    is_small = (
        sum(x.numel() for x in potential.network.parameters()) < MOST_WEIGHTS_OF_A_SMALL_MODEL
    )
    if potential.card.network == "dual":
        return "L7EF", 2e-3 if is_small else FINE_TUNING.rate
    return ("EF", 2e-3) if is_small else ("L7", FINE_TUNING.rate)


def split(frames: Sequence[Frame], share: float, seed: int = 0) -> tuple[list[Frame], list[Frame]]:
    """The rest, and that share of the runs: frames of one relaxation are nearly copies."""
    runs = list(dict.fromkeys(frame.run for frame in frames))
    drawn = np.random.default_rng(seed).permutation(len(runs))[: round(share * len(runs))]
    held = {runs[row] for row in drawn} if len(runs) >= FEWEST_RUNS_TO_VALIDATE else set()
    return [x for x in frames if x.run not in held], [x for x in frames if x.run in held]


def paired(thermal: Potential, corrector: Potential, seed: int = 0) -> Potential:
    """The dual model, from a GemNet-dT and an EquiformerV2."""
    if (thermal.card.network, corrector.card.network) != ("gemnet", "equiformer"):
        raise SpecError("The dual model needs a GemNet-dT, and an EquiformerV2 as its corrector.")
    shape = {"thermal": thermal.card.shape, "corrector": corrector.card.shape}
    dual = Potential.new(replace(thermal.card, network="dual", shape=shape), seed)
    assert isinstance(dual.network, Dual)
    dual.network.thermal.load_state_dict(thermal.network.state_dict())
    dual.network.corrector.load_state_dict(corrector.network.state_dict())
    return dual


def pretrain(
    network: str, frames: Sequence[Frame], lesson: Lesson, schedule: Schedule = PRETRAINING
) -> Potential:
    """A small model, from scratch. The energy counts for more than in OC20's loss."""
    blank = Potential.new(Card(network, SMALL[network], elements=[]))
    return finetune(blank, frames, replace(lesson, scheme="S", energy_weight=20), schedule)


def finetune(
    start: Potential,
    frames: Sequence[Frame],
    lesson: Lesson = Lesson(),
    schedule: Schedule = FINE_TUNING,
) -> Potential:
    """`start` is left as it is. Its energies become those of the frames' kind and code."""
    if len(kinds := {frame.kind for frame in frames}) != 1:
        raise SpecError("The frames must all have total energies, or all adsorption energies.")
    start.check([frame.structure for frame in frames])
    shown, held = split(frames, lesson.validation, schedule.seed)
    potential = _with_offsets(_prepared(start, lesson, schedule.seed), shown)
    network = potential.network
    trainer = Trainer(network, len(shown), schedule)

    def loss(rows: Ints, _: np.random.Generator) -> Tensor:
        return _loss(potential, [shown[row] for row in rows], lesson)

    def score() -> float:
        errors = evaluate(potential, held, check_kind=False)
        return (
            lesson.energy_weight * errors["energy_mae"]
            + lesson.force_weight * errors["force_error"]
        )

    data = [asdict(potential.card), str(lesson), [(x.structure.id, x.energy) for x in shown]]
    trainer.run(loss, score if held else None, lesson.checkpoint, digest(data))
    card, seen = potential.card, {x for frame in shown for x in frame.structure.counts}
    stage: dict[str, Any] = {"frames": len(shown), "held_out": len(held), "scheme": lesson.scheme}
    card = replace(
        card,
        kind=kinds.pop(),
        elements=None if card.elements is None else sorted(seen.union(card.elements)),
        knows_charge=card.knows_charge or any(frame.structure.charge for frame in shown),
        training=[*card.training, stage | asdict(schedule)],
    )
    return Potential(card, network)


def finetune_for_clusters(
    start: Potential,
    atoms: Sequence[Frame],
    clusters: Sequence[Frame],
    strategy: Literal["S1", "S2", "S3"],
    lesson: Lesson = Lesson(),
    schedule: Schedule = FINE_TUNING,
) -> Potential:
    """S1 learns from clusters alone, S2 from single atoms and then clusters, S3 from both."""
    if strategy == "S2":
        first = lesson.checkpoint and lesson.checkpoint.with_suffix(".first")
        start = finetune(start, atoms, replace(lesson, checkpoint=first), schedule)
    return finetune(start, [*(atoms if strategy == "S3" else ()), *clusters], lesson, schedule)


def _prepared(start: Potential, lesson: Lesson, seed: int) -> Potential:
    scheme, card = SCHEMES[lesson.scheme], start.card
    if scheme.pretrained:
        potential = Potential(card, copy.deepcopy(start.network))
    elif card.network in ("sevennet", "fairchem"):
        raise SpecError("Scheme S trains only an EquiformerV2 or a GemNet-dT from scratch.")
    else:
        potential = Potential.new(Card(card.network, card.shape, elements=[]), seed)
    generator = torch.Generator().manual_seed(seed)
    for module in (
        potential.network.modules() if scheme.pretrained and not card.knows_charge else ()
    ):
        for table in module.embeddings() if isinstance(module, EquiformerV2) else ():
            noise = torch.randn(table.proton.shape, generator=generator) * table.weight.std().item()
            table.proton.data.copy_(table.weight.data[1] if scheme.from_hydrogen else noise)
    freeze(potential.network, scheme)
    return potential


def _with_offsets(potential: Potential, frames: Sequence[Frame]) -> Potential:
    """Codes differ by a constant for each element, which a network should not have to learn."""
    kinds: dict[tuple[str, int], list[Frame]] = {}
    for frame in frames:
        kinds.setdefault((frame.structure.formula, frame.structure.charge), []).append(frame)
    share = max(MOST_FOR_OFFSETS // len(kinds), 1)
    sample = [x for same in kinds.values() for x in same[:: -(-len(same) // share)]]
    structures = [frame.structure for frame in sample]
    missing = np.array([frame.energy for frame in sample]) - potential.predict(structures)[0]
    names = [*sorted({x for each in structures for x in each.counts}), CHARGE]
    counts = np.array([[amounts(each).get(x, 0) for x in names] for each in structures])
    offsets = dict(potential.card.offsets)
    for name, change in zip(names, np.linalg.lstsq(counts, missing, rcond=1e-9)[0], strict=True):
        offsets[name] = offsets.get(name, 0.0) + round(float(change), 6)
    return replace(potential, card=replace(potential.card, offsets=offsets))


def _loss(potential: Potential, frames: Sequence[Frame], lesson: Lesson) -> Tensor:
    structures, card = [frame.structure for frame in frames], potential.card
    predicted, idle = potential.network.terms(structures)
    as_tensor = predicted.forces.float().new_tensor
    free = as_tensor(np.concatenate([~x.fixed for x in structures]))

    def distance(output: Output, energies: Floats, forces: Floats) -> Tensor:
        by_energy = (card.energy_scale * output.energies - as_tensor(energies)).abs().mean()
        by_atom = (card.force_scale * output.forces - as_tensor(forces)).norm(dim=1)
        by_force = (by_atom * free).sum() / free.sum().clamp(min=1)
        return lesson.energy_weight * by_energy + lesson.force_weight * by_force

    energies = np.array([frame.energy for frame in frames]) - potential.baseline(structures)
    loss = distance(predicted, energies, np.concatenate([frame.forces for frame in frames]))
    return loss + distance(idle, np.zeros(1), np.zeros(1)) if idle else loss


def evaluate(
    potential: Potential, frames: Sequence[Frame], check_kind: bool = True
) -> dict[str, float]:
    """Forces count on free atoms only. Energies of another kind than the model's are left out.

    `energy_within_runs_mae` removes each run's mean error, and so compares across codes and kinds.
    """
    energies, forces = potential.predict([frame.structure for frame in frames], "Evaluating")
    free = np.concatenate([~frame.structure.fixed for frame in frames])
    if not free.any():
        raise SpecError("Every atom of these frames is fixed, so no force can be compared.")
    true_forces = np.concatenate([frame.forces for frame in frames])[free]
    missed = np.concatenate(forces)[free] - true_forces
    true = np.array([frame.energy for frame in frames])
    runs = np.unique([f"{x.run} {x.structure.charge}" for x in frames], return_inverse=True)[1]
    means = np.bincount(runs, energies - true) / np.bincount(runs)
    found = {
        "frames": len(frames),
        "force_mae": float(np.abs(missed).mean()),
        "force_error": float(np.linalg.norm(missed, axis=1).mean()),
        "zero_force_mae": float(np.abs(true_forces).mean()),
        "energy_within_runs_mae": float(np.abs(energies - true - means[runs]).mean()),
    }
    if noise := _force_noise(frames):
        found["force_noise"] = noise
    comparable = not check_kind or all(frame.kind == potential.card.kind for frame in frames)
    return found | ({"energy_mae": errors_of(energies, true)["mae"]} if comparable else {})


def _force_noise(frames: Sequence[Frame]) -> float:
    """Exact forces sum to zero, so their sum shows the mean error of one, as from a coarse grid.

    A proton takes a share of the sum, and files often leave out the forces on fixed atoms.
    """
    whole = [x.forces for x in frames if not (x.structure.charge or x.structure.fixed.any())]
    return float(np.mean([np.abs(x.sum(axis=0)) / len(x) ** 0.5 for x in whole])) if whole else 0.0
