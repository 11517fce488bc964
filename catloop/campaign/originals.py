"""Give back the files that the store keeps: those that were ingested, and the outputs of jobs."""

import gzip
import re
from pathlib import Path

from catloop.campaign.setup import Setup
from catloop.errors import StateError

LONGEST_NAME = 200  # bytes; most file systems allow 255


def write_originals(setup: Setup, target: Path) -> list[Path]:
    """Write them under `target`, and return their paths. No file is ever overwritten."""
    with setup.store.read() as transaction:
        ingests = transaction.ingests()
        outputs = transaction.job_outputs()
    paths = []
    for ingest in ingests:
        name = ingest.name if Path(ingest.name).suffix else f"{ingest.name}.csv"  # a DataFrame
        paths.append(target / "ingested" / f"{ingest.id:04d}-{_file_name(name)}")
        _write(paths[-1], _stored(setup, ingest.file_hash))
    for folder, output_hash in outputs.items():
        paths.append(target / "outputs" / f"{_file_name(folder)}-{_output_name(setup)}")
        _write(paths[-1], gzip.decompress(_stored(setup, output_hash)))
    return paths


def _stored(setup: Setup, name: str) -> bytes:
    """Each file is read in a transaction of its own, so that writers need not wait for all."""
    with setup.store.read() as transaction:
        return transaction.file(name)


def _output_name(setup: Setup) -> str:
    from catloop.instruments.jobs.instrument import JobInstrument

    instrument = setup.instrument
    return instrument.code.output_name if isinstance(instrument, JobInstrument) else "output"


def _file_name(stored: str) -> str:
    """Make a name that is one part of a path on any system, with its ending kept."""
    plain = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", stored)
    return plain.encode(errors="replace")[-LONGEST_NAME:].decode(errors="ignore")


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        if not path.is_file() or path.read_bytes() != content:
            raise StateError(
                f"{path} exists and differs from the original. It was left as it is. Move it "
                "away, or choose another folder."
            ) from None
