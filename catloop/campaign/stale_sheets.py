"""Sheets of batches that this record never dispatched, as are left after a restore."""

import re
from pathlib import Path

from catloop.errors import shortened
from catloop.instruments.capabilities import OUTBOX
from catloop.store.codes import CODE_PATTERN
from catloop.store.snapshot import Snapshot

STALE = "stale"  # a folder in the outbox
_SHEET_NAME = re.compile(rf"(?<![A-Z])({CODE_PATTERN})-batch-(\d{{3,6}})(?!\d)")


def is_stale(file_name: str, snapshot: Snapshot) -> bool:
    """Say whether a file is named after a batch of another campaign, or of another copy of it."""
    found = _SHEET_NAME.search(file_name)
    if not found:
        return False
    batch = snapshot.batches.get(int(found[2]))
    return batch is None or batch.code != found[1]


def set_aside_stale_sheets(folder: Path, snapshot: Snapshot) -> list[str]:
    """Move them out of reach, but keep them, since they may hold results. Return a warning."""
    outbox = folder / OUTBOX
    stale = sorted(x for x in outbox.glob("*-batch-*") if is_stale(x.name, snapshot))
    if not stale:
        return []
    (outbox / STALE).mkdir(exist_ok=True)
    for path in stale:
        place = outbox / STALE / path.name
        while place.exists():
            place = place.with_stem(f"{place.stem}-again")
        path.rename(place)
    return [
        f"This record never dispatched {shortened([path.name for path in stale], 3)}, so they were "
        f"moved to {OUTBOX}/{STALE}/. Was it restored from a backup? If those samples were made, "
        "ingest their results without the sample_id and position columns."
    ]
