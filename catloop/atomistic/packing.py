"""Many structures or frames as a few arrays, in NumPy's format and with no pickles."""

import io
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from catloop.atomistic.structure import Frame, Structure

PER_ATOM = ("numbers", "positions", "fixed", "roles")


def pack(structures: Sequence[Structure], about: Any = None, **per_atom: Any) -> bytes:
    arrays = {
        key: np.concatenate([getattr(x, key) for x in structures] or [[]]) for key in PER_ATOM
    }
    arrays |= {key: np.array([getattr(x, key) for x in structures]) for key in ("cell", "periodic")}
    rows = [
        [len(x), x.id, x.charge, None if x.proton is None else x.proton.tolist(), x.name]
        for x in structures
    ]
    arrays["text"] = np.frombuffer(json.dumps([rows, about]).encode(), np.uint8)
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **arrays, **per_atom)
    return content.getvalue()


def unpack(content: bytes, *per_atom: str) -> tuple[list[Structure], Any, list[list[Any]]]:
    """The structures, what was said about them, and each further array cut up among them."""
    arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
    rows, about = json.loads(arrays["text"].tobytes())
    ends = np.cumsum([row[0] for row in rows]).tolist()
    spans = [slice(end - row[0], end) for row, end in zip(rows, ends, strict=True)]
    structures = []
    for row, (span, (_, known_id, charge, proton, name)) in enumerate(
        zip(spans, rows, strict=True)
    ):
        structure = Structure(
            cell=arrays["cell"][row],
            periodic=arrays["periodic"][row],
            charge=charge,
            proton=proton and np.array(proton),
            name=name,
            **{key: arrays[key][span] for key in PER_ATOM},
        )
        vars(structure)["id"] = known_id
        structures.append(structure)
    return structures, about, [[arrays[key][span] for span in spans] for key in per_atom]


def pack_frames(frames: Sequence[Frame]) -> bytes:
    return pack(
        [x.structure for x in frames],
        [[x.energy, x.run] for x in frames],
        forces=np.concatenate([x.forces for x in frames]),
        mulliken=np.concatenate(
            [np.full(len(x.forces), np.nan) if x.mulliken is None else x.mulliken for x in frames]
        ),
    )


def unpack_frames(content: bytes) -> list[Frame]:
    structures, about, (forces, charges) = unpack(content, "forces", "mulliken")
    return [
        Frame(x, energy, own_forces, None if np.isnan(own).any() else own, run)
        for x, (energy, run), own_forces, own in zip(
            structures, about, forces, charges, strict=True
        )
    ]
