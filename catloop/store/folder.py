"""What a campaign's folder says about its store: whether it had one, and which machine uses it."""

import socket
from pathlib import Path

from catloop.errors import StoreError
from catloop.store.codes import CODE_PATTERN
from catloop.tables.writing import write_once

FILE_NAME = "campaign.db"
OWNER_FILE = "campaign.id"  # holds the campaign's code if its store is in PostgreSQL
HOST_FILE = "campaign.host"  # names the machine that uses the SQLite file
STEP_LOCK = "step.lock"

_LEFT_BY_A_STORE = (
    HOST_FILE,
    STEP_LOCK,
    f"{FILE_NAME}-journal",
    f"outbox/**/{CODE_PATTERN}-batch-*",
    f"jobs/{CODE_PATTERN}-*-*",
)
HOW_TO_RESTORE = f"Put {FILE_NAME} back from a backup."
HOW_TO_START_ANEW = (
    "To start anew on purpose, copy campaign.toml and your input files into a new folder."
)


def require_file(folder: Path) -> None:
    """Raise a StoreError if the SQLite file is gone or empty, before SQLite would begin another."""
    path = folder / FILE_NAME
    if not path.exists() or not path.stat().st_size:
        state = "empty" if path.exists() else "missing"
        raise StoreError(
            f"{path} is {state}, so this campaign's record is lost. {HOW_TO_RESTORE} "
            f"{HOW_TO_START_ANEW}"
        )


def require_unused(folder: Path) -> None:
    """Raise a StoreError if a folder without a store shows that it once had one."""
    for pattern in _LEFT_BY_A_STORE:
        for sign in folder.glob(pattern):
            raise StoreError(
                f"{folder / FILE_NAME} is missing, but {sign.relative_to(folder)} shows that a "
                f"campaign has run here. {HOW_TO_RESTORE} {HOW_TO_START_ANEW}"
            )


def require_this_host(folder: Path, *, claim: bool) -> None:
    """Raise a StoreError if another machine uses the SQLite file. `claim` takes one that is free.

    File locks often fail between machines, and two writers would then ruin the file.
    """
    path, here = folder / HOST_FILE, socket.gethostname()
    if claim and not path.exists():
        write_once(path, f"{here}\n".encode())
    try:
        host = path.read_text(encoding="utf-8", errors="replace").strip()
    except FileNotFoundError:
        return
    if host != here:
        raise StoreError(
            f"This campaign is in use on the host {host}, and this is {here}. Two machines on one "
            f"SQLite file can ruin it. Run catloop on {host}. If the campaign has moved here, or "
            f"catloop no longer runs there, delete {path} and try again. To use several machines "
            "at once, keep the campaign in PostgreSQL with [store] url."
        )
