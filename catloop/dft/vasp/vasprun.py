"""Read vasprun.xml as a stream, so that its size does not matter."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

import numpy as np

from catloop.arrays import Floats
from catloop.atomistic.compressed import open_uncompressed
from catloop.atomistic.structure import NUMBERS
from catloop.dft.output import Output
from catloop.dft.vasp.run import IonicStep, Run, number

SETTINGS = ("NELM", "NSW", "IBRION", "EDIFF", "EDIFFG", "NELECT")
# Large parts that are dropped as they are read. Some hold eigenvalues that must not be taken.
UNUSED = ("dos", "projected", "projected_kpoints_opt", "eigenvalues_kpoints_opt")


def _rows(parent: Element | None) -> Floats:
    """Read vectors, shape (rows, 3). One whose numbers ran together is NaN."""
    if parent is None:
        return np.array([])
    vectors = []
    for row in parent:
        words = (row.text or "").split()
        vectors.append([number(word) for word in words] if len(words) == 3 else [np.nan] * 3)
    return np.array(vectors)


def _energy(parent: Element, name: str) -> float:
    return number(parent.findtext(f"energy/i[@name='{name}']"))


def _parameters(run: Run, element: Element) -> None:
    for item in element.iter("i"):  # NELM stands again further down, for response functions
        if (name := item.get("name", "")) in SETTINGS:
            run.settings.setdefault(name, number(item.text))


def _atoms(run: Run, element: Element) -> None:
    rows = element.iterfind("array[@name='atoms']/set/rc")
    run.numbers = [NUMBERS.get((row[0].text or "").strip(), 0) for row in rows]
    kinds = element.iterfind("array[@name='atomtypes']/set/rc")
    # A kind's row holds its count, symbol, mass and valence.
    electrons_if_neutral = sum(number(row[0].text) * number(row[3].text) for row in kinds)
    run.charge = round(electrons_if_neutral - run.settings["NELECT"])


def _selective(run: Run, element: Element) -> None:
    if (flags := element.find("varray[@name='selective']")) is not None:
        run.movable = np.array([(row.text or "").split() for row in flags]) == "T"


def _calculation(run: Run, element: Element) -> None:
    iterations = element.findall("scstep")
    cell = _rows(element.find("structure/crystal/varray[@name='basis']"))
    fractions = _rows(element.find("structure/varray[@name='positions']"))
    forces = _rows(element.find("varray[@name='forces']"))
    if not iterations or not len(forces):
        return
    free_energy = _energy(element, "e_fr_energy")
    last = iterations[-1]
    # Some versions print a wrong e_0_energy for the step, but the right one for its SCF.
    energy = free_energy + _energy(last, "e_0_energy") - _energy(last, "e_fr_energy")
    change = np.inf
    if len(iterations) > 1:
        change = _energy(last, "e_fr_energy") - _energy(iterations[-2], "e_fr_energy")
    positions = fractions @ cell
    run.add_step(IonicStep(cell, positions, forces, energy, free_energy, len(iterations), change))


def _eigenvalues(run: Run, element: Element) -> None:
    def energy_and_occupation(band: Element) -> list[float]:
        return [number(word) for word in (band.text or "").split()[:2]]

    values = np.array(
        [
            [[energy_and_occupation(band) for band in k_point] for k_point in spin]
            for spin in element.iterfind("array/set/set")
        ]
    )
    run.bands = (values[..., 0], values[..., 1])


READERS = {
    "parameters": _parameters,
    "atominfo": _atoms,
    "calculation": _calculation,
    "eigenvalues": _eigenvalues,
}


def read_vasprun(path: Path, with_frames: bool = False) -> Output:
    """Read a vasprun.xml. One that is cut off still gives the steps that are whole."""
    run = Run(str(path), with_frames)
    open_tags: list[Element] = []  # from the root inwards
    try:
        with open_uncompressed(path) as file:
            for event, element in iterparse(file, ("start", "end")):
                if event == "start":
                    open_tags.append(element)
                    continue
                open_tags.pop()
                is_unused = any(parent.tag in UNUSED for parent in open_tags[1:3])
                if not is_unused and element.tag in READERS:
                    READERS[element.tag](run, element)
                elif element.get("name") == "initialpos":
                    _selective(run, element)
                if is_unused or len(open_tags) == 1:
                    open_tags[-1].remove(element)  # to free its memory
        run.is_whole = True
    except (ParseError, EOFError):
        run.is_whole = False
    return run.verdict()
