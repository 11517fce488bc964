"""Frames as extxyz text, and out of any structure file that has energies and forces."""

import io
from collections.abc import Iterable

import numpy as np

from catloop.atomistic.files import Collection, Labels
from catloop.atomistic.structure import Frame, Structure
from catloop.errors import DataError

RUN_KEYS = ("run", "system_id", "sid", "trajectory")


def to_extxyz(frames: Iterable[Frame | Structure]) -> str:
    from ase.io import write

    from catloop.atomistic.conversion import to_atoms

    text = io.StringIO()
    for frame in frames:
        atoms = to_atoms(frame.structure if isinstance(frame, Frame) else frame)
        if isinstance(frame, Frame):
            atoms.info["energy" if frame.kind == "total" else "adsorption_energy"] = frame.energy
            atoms.info |= {"run": frame.run} if frame.run else {}
            atoms.set_array("forces", frame.forces)
            atoms.set_array("mulliken", frame.mulliken)
        write(text, atoms, format="extxyz")
    return text.getvalue()


def frames_in(collection: Collection) -> list[Frame]:
    """Frames that name no run belong to one for as long as the atoms stay the same."""
    frames: list[Frame] = []
    problems, run = [], ""
    for structure, labels in zip(collection.whole().structures, collection.labels, strict=True):
        before = frames[-1].structure if frames else None
        if before is None or not np.array_equal(before.numbers, structure.numbers):
            run = f"{collection.source}:{structure.name}:{len(frames)}"
        try:
            frames.append(_frame(structure, labels, run))
        except (ValueError, TypeError) as error:
            problems.append(f"{structure.name}: {error}")
    if problems:
        raise DataError(collection.source, problems)
    return frames


def _frame(structure: Structure, labels: Labels, run: str) -> Frame:
    energy = labels.get("energy", labels.get("adsorption_energy"))
    if energy is None or "forces" not in labels:
        raise ValueError("has no energy, or no forces.")
    forces = np.array(labels["forces"], dtype=float)
    if forces.shape != structure.positions.shape or not np.isfinite(forces.sum() + float(energy)):
        raise ValueError("needs a finite energy, and three finite forces for each atom.")
    return Frame(
        structure,
        float(energy),
        forces,
        labels.get("mulliken"),
        next((str(labels[key]) for key in RUN_KEYS if key in labels), run),
        "total" if "energy" in labels else "adsorption",
    )
