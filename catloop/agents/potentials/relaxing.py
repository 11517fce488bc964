"""Relax many structures at once, by L-BFGS on the forces alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from catloop.agents.potentials.potential import Potential
from catloop.arrays import Floats, Ints
from catloop.atomistic.structure import Structure
from catloop.progress import track

LONGEST_STEP = 0.2  # Å, of any atom
STIFFNESS = 30.0  # eV/Å², assumed before the first step
NUDGE, SOFTEST = 0.03, 1.0  # Å, and eV/Å²
MEMORY = 12
PATIENCE = 15  # steps without a smaller force


class Relaxed(NamedTuple):
    structure: Structure
    energy: float
    largest_force: float
    steps: int


@dataclass
class _Descent:
    structure: Structure
    best: Relaxed | None = None
    memory: list[tuple[Floats, Floats]] = field(default_factory=list)  # steps, and gradient changes
    last: tuple[Floats, Floats] | None = None

    def note(self, energy: float, forces: Floats, step: int) -> Relaxed:
        """Predicted forces are no exact gradient, so the last step need not be the best."""
        largest = float(np.linalg.norm(forces, axis=1).max())
        best = self.best
        if best is None or largest < best.largest_force or energy < best.energy - 0.02:
            best = self.best = Relaxed(self.structure, energy, largest, step)
        return best

    def move(self, forces: Floats) -> None:
        step: Floats
        change: Floats
        positions, gradient = self.structure.positions.ravel(), -forces.ravel()
        if self.last:
            step, change = positions - self.last[0], gradient - self.last[1]
            if step @ change > 1e-3 * (step @ step):
                self.memory = [*self.memory[1 - MEMORY :], (step, change)]
            else:
                self.memory = self.memory[1:]
        self.last, shares = (positions, gradient), []
        direction: Floats = -gradient
        for step, change in reversed(self.memory):
            shares.append(step @ direction / (step @ change))
            direction = direction - shares[-1] * change
        step, change = self.memory[-1] if self.memory else (np.ones(1), np.full(1, STIFFNESS))
        direction = direction * (step @ change) / (change @ change)
        for (step, change), share in zip(self.memory, reversed(shares), strict=True):
            direction += step * (share - change @ direction / (step @ change))
        moves = direction.reshape(-1, 3)
        moves *= min(1, LONGEST_STEP / np.linalg.norm(moves, axis=1).max())
        self.structure = self.structure.changed(positions=self.structure.positions + moves)


def relax(
    potential: Potential, structures: Sequence[Structure], fmax: float = 0.05, steps: int = 100
) -> list[Relaxed]:
    descents = active = [_Descent(structure) for structure in structures]
    for step in track(range(steps + 1), steps + 1, "Relaxing"):
        if not active:
            continue
        energies, all_forces = potential.predict([each.structure for each in active])
        going = []
        for each, energy, forces in zip(active, energies, all_forces, strict=True):
            forces[each.structure.fixed] = 0
            best = each.note(float(energy), forces, step)
            if best.largest_force > fmax and step - best.steps < PATIENCE:
                each.move(forces)
                going.append(each)
        active = going
    return [each.best for each in descents if each.best]


def stiffness(potential: Potential, structure: Structure, atoms: Ints) -> Floats:
    """The Hessian of these atoms, made positive so that an optimiser can start from it."""
    nudges = np.zeros((3 * len(atoms), len(structure), 3))
    nudges[:, atoms] = NUDGE * np.eye(len(nudges)).reshape(len(nudges), -1, 3)
    moved = [structure.changed(positions=structure.positions + x) for x in (*-nudges, *nudges)]
    behind, ahead = np.array(potential.predict(moved)[1])[:, atoms].reshape(2, len(nudges), -1)
    values, vectors = np.linalg.eigh(((behind - ahead) + (behind - ahead).T) / (4 * NUDGE))
    return (vectors * np.maximum(np.abs(values), SOFTEST)) @ vectors.T
