"""Frames as extxyz text, and out of any structure file that has energies and forces."""

import io
from collections.abc import Iterable

import numpy as np

from catloop.atomistic.files import Collection
from catloop.atomistic.formats import Labels
from catloop.atomistic.structure import Frame, Structure
from catloop.errors import DataError

RUN_KEYS = ("run", "system_id", "sid", "trajectory")  # the labels that may name a frame's run


def to_extxyz(items: Iterable[Frame | Structure]) -> str:
    """Write frames, or plain structures, as the text of one extxyz file, in eV and Å."""
    from ase.io import write

    from catloop.atomistic.conversion import to_atoms

    text = io.StringIO()
    for item in items:
        if isinstance(item, Frame):
            atoms = to_atoms(item.structure)
            atoms.info["energy" if item.kind == "total" else "adsorption_energy"] = item.energy
            if item.run:
                atoms.info["run"] = item.run
            atoms.set_array("forces", item.forces)
            atoms.set_array("mulliken", item.mulliken)
        else:
            atoms = to_atoms(item)
        write(text, atoms, format="extxyz")
    return text.getvalue()


def frames_in(collection: Collection) -> list[Frame]:
    """Take every structure of a file as a frame, or raise a DataError that names the unfit ones.

    Frames that name no run belong to one for as long as the atoms stay the same.
    """
    frames: list[Frame] = []
    problems = []
    default_run = ""
    for structure, labels in zip(collection.whole().structures, collection.labels, strict=True):
        if not frames or not np.array_equal(frames[-1].structure.numbers, structure.numbers):
            default_run = f"{collection.source}:{structure.name}:{len(frames)}"
        try:
            frames.append(_frame(structure, labels, default_run))
        except (ValueError, TypeError) as error:
            problems.append(f"{structure.name}: {error}")
    if problems:
        raise DataError(collection.source, problems)
    return frames


def _frame(structure: Structure, labels: Labels, default_run: str) -> Frame:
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
        mulliken=labels.get("mulliken"),
        run=next((str(labels[key]) for key in RUN_KEYS if key in labels), default_run),
        kind="total" if "energy" in labels else "adsorption",
    )
