"""Read vasprun.xml as a stream, so that its size does not matter."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

import numpy as np

from catloop.arrays import Floats
from catloop.atomistic.compressed import opened
from catloop.atomistic.structure import NUMBERS
from catloop.dft.output import Output
from catloop.dft.vasp.run import Run, number

SETTINGS = ("NELM", "NSW", "IBRION", "EDIFF", "EDIFFG", "NELECT")
UNUSED = ("dos", "projected", "projected_kpoints_opt", "eigenvalues_kpoints_opt")


def _rows(parent: Element | None) -> Floats:
    rows = [] if parent is None else [(row.text or "").split() for row in parent]
    return np.array([[number(x) for x in row] if len(row) == 3 else [np.nan] * 3 for row in rows])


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
    electrons = sum(number(row[0].text) * number(row[3].text) for row in kinds)
    run.charge = round(electrons - run.settings["NELECT"])


def _selective(run: Run, element: Element) -> None:
    if (flags := element.find("varray[@name='selective']")) is not None:
        run.free = np.array([(row.text or "").split() for row in flags]) == "T"


def _calculation(run: Run, element: Element) -> None:
    iterations = element.findall("scstep")
    cell = _rows(element.find("structure/crystal/varray[@name='basis']"))
    fractions = _rows(element.find("structure/varray[@name='positions']"))
    forces = _rows(element.find("varray[@name='forces']"))
    if iterations and len(forces):
        free, last = _energy(element, "e_fr_energy"), iterations[-1]
        # Some versions print a wrong e_0_energy for the step, but the right one for its SCF.
        cold = free + _energy(last, "e_0_energy") - _energy(last, "e_fr_energy")
        change = _energy(last, "e_fr_energy") - _energy(
            iterations[len(iterations) - 2], "e_fr_energy"
        )
        scf = len(iterations), change if len(iterations) > 1 else np.inf
        run.add_step(cell, fractions @ cell, forces, (cold, free), scf)


def _eigenvalues(run: Run, element: Element) -> None:
    values = np.array(
        [
            [[[number(x) for x in (band.text or "").split()[:2]] for band in k] for k in spin]
            for spin in element.iterfind("array/set/set")
        ]
    )
    run.bands = values[..., 0], values[..., 1]


READERS = {
    "parameters": _parameters,
    "atominfo": _atoms,
    "calculation": _calculation,
    "eigenvalues": _eigenvalues,
}


def read_vasprun(path: Path, with_frames: bool = False) -> Output:
    run, open_tags = Run(str(path), with_frames), list[Element]()
    try:
        with opened(path) as file:
            for event, element in iterparse(file, ("start", "end")):
                if event == "start":
                    open_tags.append(element)
                    continue
                open_tags.pop()
                is_unused = any(x.tag in UNUSED for x in open_tags[1:3])
                if not is_unused and element.tag in READERS:
                    READERS[element.tag](run, element)
                elif element.get("name") == "initialpos":
                    _selective(run, element)
                if is_unused or len(open_tags) == 1:
                    open_tags[-1].remove(element)
        run.whole = True
    except (ParseError, EOFError):
        pass
    return run.verdict()
