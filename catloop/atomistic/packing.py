"""Many structures or frames as a few arrays, in NumPy's format and with no pickles."""

import io
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from catloop.arrays import Floats
from catloop.atomistic.structure import PER_ATOM, Frame, Structure


class Unpacked(NamedTuple):
    """What `pack` was given."""

    structures: list[Structure]
    about: Any
    per_atom: list[list[Floats]]  # for each further array that was asked for, each structure's rows


def pack(structures: Sequence[Structure], about: Any = None, **per_atom: Any) -> bytes:
    """Write structures as an .npz file. Stores hold such files, so the layout must stay readable.

    `about` is anything that suits JSON. Each further array has a row for each atom of them all.
    """
    arrays = {}
    for key in PER_ATOM:
        parts = [getattr(structure, key) for structure in structures]
        arrays[key] = np.concatenate(parts) if parts else np.array([])
    arrays["cell"] = np.array([structure.cell for structure in structures])
    arrays["periodic"] = np.array([structure.periodic for structure in structures])
    headers = [_header(structure) for structure in structures]
    arrays["text"] = np.frombuffer(json.dumps([headers, about]).encode(), np.uint8)
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays, **per_atom)
    return content.getvalue()


def _header(structure: Structure) -> list[Any]:
    proton = None if structure.proton is None else structure.proton.tolist()
    return [len(structure), structure.id, structure.charge, proton, structure.name]


def unpack(content: bytes, *per_atom: str) -> Unpacked:
    """Read what `pack` wrote, with the further arrays of these names."""
    arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
    headers, about = json.loads(arrays["text"].tobytes())
    structures = []
    spans = []
    start = 0
    for index, (atom_count, structure_id, charge, proton, name) in enumerate(headers):
        span = slice(start, start + atom_count)
        structure = Structure(
            cell=arrays["cell"][index],
            periodic=arrays["periodic"][index],
            charge=charge,
            proton=None if proton is None else np.array(proton),
            name=name,
            **{key: arrays[key][span] for key in PER_ATOM},
        )
        vars(structure)["id"] = structure_id  # fills the cached property, which is slow to compute
        structures.append(structure)
        spans.append(span)
        start = span.stop
    further = [[arrays[key][span] for span in spans] for key in per_atom]
    return Unpacked(structures, about, further)


def pack_frames(frames: Sequence[Frame]) -> bytes:
    """Write one or more frames of total energies. Charges that a frame lacks are stored as NaN."""
    charges = [
        np.full(len(frame.forces), np.nan) if frame.mulliken is None else frame.mulliken
        for frame in frames
    ]
    return pack(
        [frame.structure for frame in frames],
        about=[[frame.energy, frame.run] for frame in frames],
        forces=np.concatenate([frame.forces for frame in frames]),
        mulliken=np.concatenate(charges),
    )


def unpack_frames(content: bytes) -> list[Frame]:
    """Read what `pack_frames` wrote."""
    structures, energies_and_runs, (forces, charges) = unpack(content, "forces", "mulliken")
    frames = []
    for index, (energy, run) in enumerate(energies_and_runs):
        mulliken = None if np.isnan(charges[index]).any() else charges[index]
        frames.append(Frame(structures[index], energy, forces[index], mulliken, run))
    return frames
