"""Read any CP2K or VASP output, or a folder of runs, or a file of frames."""

from contextlib import suppress
from pathlib import Path

from catloop.atomistic.compressed import ARCHIVE_ERRORS, open_uncompressed
from catloop.atomistic.files import read_structures, structure_files
from catloop.atomistic.formats import format_of
from catloop.atomistic.frames import frames_in
from catloop.atomistic.structure import Frame
from catloop.dft.cp2k.output import read_cp2k
from catloop.dft.endings import Ending
from catloop.dft.output import Output, Reader, read_or_explain
from catloop.dft.vasp.outcar import read_outcar
from catloop.dft.vasp.vasprun import read_vasprun
from catloop.errors import DataError
from catloop.progress import track

HEAD_BYTES = 65_536  # how far into a file its signature is looked for
SIGNATURES: dict[Reader, tuple[bytes, ...]] = {
    read_vasprun: (b"<modeling",),
    read_outcar: (b" vasp.",),
    read_cp2k: (b"CP2K|", b"DBCSR|", b"[ABORT]", b"PROGRAM STARTED", b"Mulliken Population"),
}


def _reader_for(path: Path) -> Reader | None:
    head = b""
    # Small pieces, so that an archive that is cut off still gives its beginning.
    with open_uncompressed(path) as file, suppress(EOFError):
        while len(head) < HEAD_BYTES and (piece := file.read(1024)):
            head += piece
    for reader, signatures in SIGNATURES.items():
        if any(signature in head for signature in signatures):
            return reader
    return None


def read_output(path: Path | str, with_frames: bool = False) -> Output:
    """Read a CP2K log, an OUTCAR or a vasprun.xml, which may be compressed.

    The kind of file is told from its content. Any file that can be opened gets a verdict.
    """
    path = Path(path)
    if not path.is_file():
        raise DataError(str(path), "is not a file." if path.exists() else "does not exist.")
    return read_or_explain(_read_any, path, with_frames)


def _read_any(path: Path, with_frames: bool) -> Output:
    if reader := _reader_for(path):
        return reader(path, with_frames)
    reason = "it is not a CP2K log, an OUTCAR or a vasprun.xml, or is cut off at its start"
    return Output("unknown").ended(Ending.LOST, reason)


def _outputs_in(folder: Path) -> list[Path]:
    """A vasprun.xml is preferred to the OUTCAR beside it, since it tells which atoms are fixed."""
    readers = {}
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not format_of(path):
            with suppress(OSError, *ARCHIVE_ERRORS):
                readers[path] = _reader_for(path)
    folders_with_xml = {path.parent for path, reader in readers.items() if reader is read_vasprun}
    return [
        path
        for path, reader in readers.items()
        if reader and not (reader is read_outcar and path.parent in folders_with_xml)
    ]


def read_frames(path: Path | str) -> list[Frame]:
    """Read the converged frames of a run, or the structures of a file with energies and forces.

    In a folder, all runs are read. Its structure files are read only if it holds no run.
    """
    path = Path(path)
    if format_of(path):
        return frames_in(read_structures(path))
    runs = _outputs_in(path) if path.is_dir() else [path]
    frames: list[Frame] = []
    for run in track(runs, len(runs), "Reading runs"):
        frames += read_output(run, with_frames=True).frames
    if not runs:
        for file in structure_files(path):
            frames += frames_in(read_structures(file))
    if not frames:
        raise DataError(path.name, "holds no converged frame with an energy and forces.")
    return frames
