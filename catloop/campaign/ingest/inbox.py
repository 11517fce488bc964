"""Record the files in inbox/. They are never moved, since someone may still be writing them."""

import time
from pathlib import Path

from catloop.campaign.decisions.common import Who
from catloop.campaign.ingest.recording import ingest
from catloop.campaign.setup import INBOX, Setup
from catloop.errors import DataError
from catloop.results.files import Source
from catloop.store.transaction import file_hash
from catloop.tables.sheets import looks_cut_off

QUIET_SECONDS = 2  # without a write, before a file is read
PATIENT_SECONDS = 60  # the same, for a file that ends abruptly
_TEMPORARY = (".tmp", ".part", ".partial", ".crdownload", ".download", ".filepart", ".swp", "~")
_CLUTTER = ("thumbs.db", "desktop.ini")


def inbox_files(setup: Setup) -> list[Path]:
    """The oldest first."""
    found = [
        path
        for path in (setup.folder / INBOX).rglob("*")
        if path.is_file()
        and not path.name.startswith((".", "~"))
        and not path.name.lower().endswith((*_TEMPORARY, *_CLUTTER))
    ]
    return sorted(found, key=lambda path: (_stamp(path), path))


def _stamp(path: Path) -> tuple[float, int]:
    try:
        status = path.stat()
    except OSError:  # it was taken away meanwhile
        return 0, 0
    return status.st_mtime, status.st_size


def collect_inbox(setup: Setup) -> tuple[list[str], list[str]]:
    """Return what was recorded, and warnings about what was not."""
    stamps = {path: _stamp(path) for path in inbox_files(setup)}
    with setup.store.read() as transaction:
        recorded = {each.file_hash for each in transaction.ingests()}
    events, unfinished, refusals = [], [], {}
    deadline = time.time() + QUIET_SECONDS
    for path, stamp in stamps.items():
        try:
            source = Source.of(path)
            if file_hash(source.content) in recorded:
                continue
            time.sleep(max(0, min(stamp[0] + QUIET_SECONDS, deadline) - time.time()))
            recent = abs(time.time() - stamp[0]) < PATIENT_SECONDS
            if _stamp(path) != stamp or (recent and looks_cut_off(source.content)):
                unfinished.append(
                    f"{path.name} seems to be still being written, and is left for later."
                )
                continue
            report = ingest(setup, source, Who(INBOX))
            events += [f"{path.name}: {line}" for line in report.lines()]
        except DataError as error:
            refusals[str(path.relative_to(setup.folder))] = str(error)
    with setup.store.write() as transaction:
        transaction.set_refusals(refusals)
    return events, unfinished + list(refusals.values())
