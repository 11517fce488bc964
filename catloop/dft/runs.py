"""Read any CP2K or VASP output, or a folder of runs, or a file of frames."""

import lzma
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from catloop.atomistic.compressed import opened
from catloop.atomistic.files import format_of, read_structures, structure_files
from catloop.atomistic.frames import frames_in
from catloop.atomistic.structure import Frame
from catloop.dft.cp2k.output import read_cp2k
from catloop.dft.endings import Ending
from catloop.dft.output import Output
from catloop.dft.vasp.outcar import read_outcar
from catloop.dft.vasp.vasprun import read_vasprun
from catloop.errors import DataError
from catloop.progress import track

HEAD = 65_536
Reader = Callable[[Path, bool], Output]
SIGNS: dict[Reader, tuple[bytes, ...]] = {
    read_vasprun: (b"<modeling",),
    read_outcar: (b" vasp.",),
    read_cp2k: (b"CP2K|", b"DBCSR|", b"[ABORT]", b"PROGRAM STARTED", b"Mulliken Population"),
}


def _reader_for(path: Path) -> Reader | None:
    head = b""
    with opened(path) as file, suppress(EOFError):
        while len(head) < HEAD and (more := file.read(1024)):
            head += more
    return next((x for x, signs in SIGNS.items() if any(sign in head for sign in signs)), None)


def read_output(path: Path | str, with_frames: bool = False) -> Output:
    """The kind of file is told from its content. Any file that can be opened gets a verdict."""
    path = Path(path)
    if not path.is_file():
        raise DataError(str(path), "is not a file." if path.exists() else "does not exist.")
    try:
        if reader := _reader_for(path):
            return reader(path, with_frames)
        reason = "it is not a CP2K log, an OUTCAR or a vasprun.xml, or is cut off at its start"
    except PermissionError:
        raise
    except (OSError, zlib.error, lzma.LZMAError, ValueError, LookupError) as error:
        reason = f"the file is damaged ({error})"
    return Output("unknown").ended(Ending.LOST, reason)


def _outputs_in(folder: Path) -> list[Path]:
    """A vasprun.xml is preferred to the OUTCAR beside it, since it tells which atoms are fixed."""
    found = {}
    for path in sorted(x for x in folder.rglob("*") if x.is_file() and not format_of(x)):
        with suppress(OSError, zlib.error, lzma.LZMAError):
            found[path] = _reader_for(path)
    with_xml = {path.parent for path, reader in found.items() if reader is read_vasprun}
    return [
        path
        for path, reader in found.items()
        if reader and not (reader is read_outcar and path.parent in with_xml)
    ]


def read_frames(path: Path | str) -> list[Frame]:
    """The converged frames of runs, or the labelled structures of files."""
    path = Path(path)
    if format_of(path):
        return frames_in(read_structures(path))
    runs = _outputs_in(path) if path.is_dir() else [path]
    frames = [
        x for run in track(runs, len(runs), "Reading runs") for x in read_output(run, True).frames
    ]
    for file in structure_files(path) if path.is_dir() and not runs else ():
        frames += frames_in(read_structures(file))
    if not frames:
        raise DataError(path.name, "holds no converged frame with an energy and forces.")
    return frames
