"""Relax many structures at once, by L-BFGS on the forces alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from catloop.agents.potentials.potential import Potential
from catloop.arrays import Floats, Ints
from catloop.atomistic.adsorbates import mishap
from catloop.atomistic.structure import Structure
from catloop.progress import track

LONGEST_STEP = 0.2  # Å, of any atom
FIRST_CURVATURE = 30.0  # eV/Å², assumed before the first step
LEAST_CURVATURE = 1.0  # eV/Å², of a Hessian's softest mode
DISPLACEMENT = 0.03  # Å, for finite differences
NOTABLE_DROP = 0.02  # eV; a step that lowers the energy so far is better, whatever its forces
MEMORY = 12  # steps that L-BFGS keeps
PATIENCE = 15  # steps without a better geometry


class Relaxed(NamedTuple):
    """The best geometry that a relaxation reached."""

    structure: Structure
    energy: float  # eV
    largest_force: float  # eV/Å, on a free atom
    steps: int  # taken to reach it


@dataclass
class _Optimiser:
    """The L-BFGS state of one structure."""

    structure: Structure
    best: Relaxed | None = None
    memory: list[tuple[Floats, Floats]] = field(default_factory=list)  # steps, and gradient changes
    last: tuple[Floats, Floats] | None = None  # the positions and gradient before this step

    def keep_best(self, energy: float, forces: Floats, step: int) -> Relaxed:
        """Predicted forces are no exact gradient, so the last step need not be the best."""
        largest = float(np.linalg.norm(forces, axis=1).max())
        best = self.best
        if best is None or largest < best.largest_force or energy < best.energy - NOTABLE_DROP:
            best = self.best = Relaxed(self.structure, energy, largest, step)
        return best

    def move(self, forces: Floats) -> None:
        """Take one step, given the forces at the present positions."""
        gradient = -forces.ravel()
        self._remember(self.structure.positions.ravel(), gradient)
        moves = self._direction(gradient).reshape(-1, 3)
        moves *= min(1, LONGEST_STEP / np.linalg.norm(moves, axis=1).max())
        self.structure = self.structure.changed(positions=self.structure.positions + moves)

    def _remember(self, positions: Floats, gradient: Floats) -> None:
        if self.last:
            step = positions - self.last[0]
            change = gradient - self.last[1]
            if step @ change > 1e-3 * (step @ step):
                self.memory = [*self.memory, (step, change)][-MEMORY:]
            else:  # the surface curves downward here, so the oldest step is forgotten instead
                self.memory = self.memory[1:]
        self.last = (positions, gradient)

    def _direction(self, gradient: Floats) -> Floats:
        """The two-loop recursion: minus the estimated inverse Hessian times the gradient."""
        direction: Floats = -gradient
        if not self.memory:
            return direction / FIRST_CURVATURE
        shares = []
        for step, change in reversed(self.memory):
            shares.append(step @ direction / (step @ change))
            direction = direction - shares[-1] * change
        step, change = self.memory[-1]
        direction = direction * (step @ change) / (change @ change)
        for (step, change), share in zip(self.memory, reversed(shares), strict=True):
            direction += step * (share - change @ direction / (step @ change))
        return direction


def relax(
    potential: Potential, structures: Sequence[Structure], fmax: float = 0.05, steps: int = 100
) -> list[Relaxed]:
    """Move each structure's free atoms until no force exceeds `fmax`, in eV/Å.

    A structure also stops after `steps`, or when it no longer improves. Cells stay as they are.
    """
    optimisers = [_Optimiser(structure) for structure in structures]
    active = optimisers
    for step in track(range(steps + 1), steps + 1, "Relaxing"):
        if not active:
            continue  # so that the progress bar reaches its end
        energies, all_forces = potential.predict([each.structure for each in active])
        unfinished = []
        for optimiser, energy, forces in zip(active, energies, all_forces, strict=True):
            forces[optimiser.structure.fixed] = 0
            best = optimiser.keep_best(float(energy), forces, step)
            if best.largest_force > fmax and step - best.steps < PATIENCE:
                optimiser.move(forces)
                unfinished.append(optimiser)
        active = unfinished
    return [optimiser.best for optimiser in optimisers if optimiser.best]


def caveats(potential: Potential, relaxed: Relaxed, fmax: float) -> list[str]:
    """Return each reason to doubt a relaxation that aimed at forces below `fmax`, in eV/Å."""
    found = []
    if what_happened := mishap(relaxed.structure):
        found.append(what_happened)
    if relaxed.largest_force > fmax:
        found.append("did not converge")
    return found + [f"the model never saw {each}" for each in potential.unseen(relaxed.structure)]


def stiffness(potential: Potential, structure: Structure, atoms: Ints) -> Floats:
    """Return the Hessian of these atoms in eV/Å², shape (3 × atoms, 3 × atoms).

    It is made positive definite, so that an optimiser can start from it.
    """
    size = 3 * len(atoms)
    displacements = np.zeros((size, len(structure), 3))
    displacements[:, atoms] = DISPLACEMENT * np.eye(size).reshape(size, -1, 3)
    moved = [
        structure.changed(positions=structure.positions + displacement)
        for displacement in (*-displacements, *displacements)
    ]
    _, forces = potential.predict(moved)
    behind, ahead = np.array(forces)[:, atoms].reshape(2, size, -1)
    differences = behind - ahead
    curvatures, modes = np.linalg.eigh((differences + differences.T) / (4 * DISPLACEMENT))
    return (modes * np.maximum(np.abs(curvatures), LEAST_CURVATURE)) @ modes.T
