"""Record the files in inbox/. They are never moved, since someone may still be writing them."""

import time
from enum import Enum, auto
from pathlib import Path
from typing import Any

from catloop.campaign.decisions.common import Who
from catloop.campaign.ingest.origins import IngestDetails, settings_at
from catloop.campaign.ingest.recording import IngestOptions, ingest
from catloop.campaign.setup import INBOX, Setup
from catloop.errors import DataError
from catloop.results.files import Source
from catloop.store.transaction import file_hash
from catloop.tables.sheets import looks_cut_off

QUIET_SECONDS = 2  # without a write, before a file is read
PATIENT_SECONDS = 60  # the same, for a file that ends abruptly
_TEMPORARY = (".tmp", ".part", ".partial", ".crdownload", ".download", ".filepart", ".swp", "~")
_CLUTTER = ("thumbs.db", "desktop.ini")
_HIDDEN = (".", "~", "__MACOSX", "@eaDir", "$RECYCLE")  # how the names of such things begin

Stamp = tuple[float, int]  # a file's time of change, and its size


class _State(Enum):
    UNREAD = auto()
    RECORDED = auto()
    RECORDED_UNDER_OTHER_SETTINGS = auto()  # they could now find more in it, or something else


def collect_inbox(setup: Setup) -> tuple[list[str], list[str]]:
    """Ingest what is new. Return what was recorded, and warnings about what was not."""
    stamps = {path: _stamp(path) for path in _inbox_files(setup)}
    states = _states_by_hash(setup) if stamps else {}
    events, unfinished, refusals = [], [], {}
    deadline = time.time() + QUIET_SECONDS
    for path, stamp in stamps.items():
        try:
            source = Source.of(path)
            state = states.get(file_hash(source.content), _State.UNREAD)
            if state == _State.UNREAD and _is_unfinished(path, source, stamp, deadline):
                unfinished.append(
                    f"{source.name} seems to be still being written, and is left for later."
                )
            elif state != _State.RECORDED:
                events += _ingested(setup, source, state)
        except DataError as error:
            refusals[_as_text(str(path.relative_to(setup.folder)))] = _as_text(str(error))
    with setup.store.write() as transaction:
        transaction.set_refusals(refusals)
    return events, unfinished + list(refusals.values())


def _ingested(setup: Setup, source: Source, state: _State) -> list[str]:
    is_rereading = state == _State.RECORDED_UNDER_OTHER_SETTINGS
    try:
        report = ingest(setup, source, Who(INBOX), IngestOptions(is_rereading=is_rereading))
    except DataError as error:
        # A recorded file may well lack a column that was added since. Rows that clash do matter.
        if not is_rereading or any(problem.row for problem in error.problems):
            raise
        with setup.store.write() as transaction:
            details = IngestDetails(is_rereading=True, mapping={})
            transaction.add_ingest(source.content, source.name, INBOX, dict(details))
        return []
    if is_rereading and not report.changed_anything:
        return []
    return [f"{source.name}: {line}" for line in report.lines()]


def _states_by_hash(setup: Setup) -> dict[str, _State]:
    with setup.store.read() as transaction:
        ingests = transaction.ingests()
        versions = transaction.settings()
    now = setup.spec.recorded()
    states = {}
    for each in ingests:  # the last ingest of a file counts
        reads_otherwise = _reads_otherwise(settings_at(each, versions), now)
        states[each.file_hash] = (
            _State.RECORDED_UNDER_OTHER_SETTINGS if reads_otherwise else _State.RECORDED
        )
    return states


def _reads_otherwise(then: dict[str, Any], now: dict[str, Any]) -> bool:
    """Say whether an edit has added an objective or a condition, or changed [results].

    After a rename or a new unit, the old file no longer speaks the campaign's terms, and what it
    gave has been carried over.
    """
    old, new = _units_by_name(then), _units_by_name(now)
    if not old.items() <= new.items():
        return False
    return old != new or then.get("results") != now.get("results")


def _units_by_name(settings: dict[str, Any]) -> dict[str, str]:
    entries = settings["objectives"] | settings["space"].get("conditions", {})
    return {name: x.get("unit", "") if isinstance(x, dict) else "" for name, x in entries.items()}


def _inbox_files(setup: Setup) -> list[Path]:
    """List the files, the oldest first. Hidden folders hold copies that programs keep."""
    inbox = setup.folder / INBOX
    found = [
        path
        for path in inbox.rglob("*")
        if path.is_file()
        and not any(part.startswith(_HIDDEN) for part in path.relative_to(inbox).parts)
        and not path.name.lower().endswith((*_TEMPORARY, *_CLUTTER))
    ]
    return sorted(found, key=lambda path: (_stamp(path), path))


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:  # it was taken away meanwhile
        return 0, 0
    return status.st_mtime, status.st_size


def _is_unfinished(path: Path, source: Source, stamp: Stamp, deadline: float) -> bool:
    """Wait until the file has been quiet for a moment, or until `deadline`."""
    changed_at = stamp[0]
    time.sleep(max(0, min(changed_at + QUIET_SECONDS, deadline) - time.time()))
    is_recent = abs(time.time() - changed_at) < PATIENT_SECONDS
    return _stamp(path) != stamp or (is_recent and looks_cut_off(source.content))


def _as_text(text: str) -> str:
    """A file's name need not be valid text, but what is stored must be."""
    return text.encode(errors="replace").decode()
