"""How far a potential's energies and forces lie from those of labelled frames."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

import numpy as np

from catloop.agents.evaluation.metrics import errors_of
from catloop.arrays import Floats
from catloop.atomistic.structure import Frame
from catloop.errors import SpecError

PASS_MARK = 0.6  # of the error of predicting no force
NOTABLE_NOISE = 0.25  # of the model's error


class FrameErrors(TypedDict):
    """Mean errors of forces on free atoms, in eV/Å, and of energies, in eV."""

    frames: int
    force_mae: float  # of a component
    force_error: float  # the length of an atom's error
    zero_force_mae: float  # of predicting no force
    energy_within_runs_mae: float  # less each run's mean error, so it compares across codes
    force_noise: NotRequired[float]  # the labels' own error, where it can be told
    energy_mae: NotRequired[float]  # only if the model gives the frames' kind of energy


def frame_errors(
    frames: Sequence[Frame], energies: Floats, forces: Sequence[Floats]
) -> FrameErrors:
    """Score energies of shape (frames,), and each frame's forces of shape (atoms, 3)."""
    is_free = np.concatenate([~frame.structure.fixed for frame in frames])
    if not is_free.any():
        raise SpecError("Every atom of these frames is fixed, so no force can be compared.")
    true_forces = np.concatenate([frame.forces for frame in frames])[is_free]
    predicted_forces = np.concatenate(forces)[is_free]
    true_energies = np.array([frame.energy for frame in frames])
    run_names = [f"{frame.run} {frame.structure.charge}" for frame in frames]
    runs = np.unique(run_names, return_inverse=True)[1]
    run_errors = np.bincount(runs, energies - true_energies) / np.bincount(runs)
    errors = FrameErrors(
        frames=len(frames),
        force_mae=_mae(predicted_forces, true_forces),
        force_error=float(np.linalg.norm(predicted_forces - true_forces, axis=1).mean()),
        zero_force_mae=_mae(np.zeros_like(true_forces), true_forces),
        energy_within_runs_mae=_mae(energies - true_energies, run_errors[runs]),
    )
    if noise := _force_noise(frames):
        errors["force_noise"] = noise
    errors["energy_mae"] = _mae(energies, true_energies)
    return errors


def beats_no_force(errors: FrameErrors) -> bool:
    """Tell whether the forces are clearly better than none, as those of any trained model are."""
    return errors["force_mae"] < PASS_MARK * errors["zero_force_mae"]


def is_limited_by_noise(errors: FrameErrors) -> bool:
    """Tell whether the labels' own error is a notable part of the model's."""
    return errors.get("force_noise", 0) > NOTABLE_NOISE * errors["force_mae"]


def _mae(predicted: Floats, truth: Floats) -> float:
    if not np.isfinite(predicted).all():  # as from weights that diverged, or were loaded wrongly
        return float("nan")
    return errors_of(predicted.ravel(), truth.ravel())["mae"]


def _force_noise(frames: Sequence[Frame]) -> float:
    """Exact forces sum to zero, so their sum shows the mean error of one, as from a coarse grid.

    A proton takes a share of the sum, and files often leave out the forces on fixed atoms.
    """
    net_forces = [
        np.abs(frame.forces.sum(axis=0)) / len(frame.forces) ** 0.5
        for frame in frames
        if not frame.structure.charge and not frame.structure.fixed.any()
    ]
    return float(np.mean(net_forces)) if net_forces else 0.0
