"""Any ASE calculator, run as a job like the other codes. ase_job.py is the program."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from catloop.atomistic.structure import Frame
from catloop.dft.code import Calculation, Code, Earlier, Files, lowest_multiplicity
from catloop.dft.endings import Ending
from catloop.dft.output import Output

INPUT_NAME = "job.json"
CAREFUL_TBLITE = {"mixer_damping": 0.05, "max_iterations": 1500}

_as_shell_command = subprocess.list2cmdline if os.name == "nt" else shlex.join


@dataclass(frozen=True, kw_only=True)
class ASESettings:
    """The keys of [instrument] that are ASE's own, where the candidates are structures."""

    calculator: str = "emt"  # as `calculator_named` takes it
    settings: dict[str, Any] = field(default_factory=dict)  # the calculator's arguments
    fmax: float = 0.05  # eV/Å
    steps: int = 300


class ASEInput(TypedDict):
    """What job.json holds. A job that is queued keeps its file over an upgrade."""

    calculator: str
    settings: dict[str, Any]
    multiplicity: int
    fmax: float | None  # eV/Å; None for a single point
    steps: int
    stiffness: list[list[float]] | None  # as in `Calculation`
    gap: bool  # whether a band gap is wanted
    structure: dict[str, Any]  # its `content`


class ASE(Code):
    """Its output has a line of JSON for each geometry, and a last one with the ending."""

    stored_name = "ASE"
    output_name = "steps.jsonl"
    program = _as_shell_command([sys.executable, "-m", "catloop.dft.ase_job"])
    uses_mpi = False

    @property
    def _calculator(self) -> str:
        """The calculator's name. Weights get their whole path, since jobs run in other folders."""
        path = self.folder / self.options.calculator
        file, _, _task = str(path).partition("#")
        if path.suffix and Path(file).is_file():
            return str(path)
        return str(self.options.calculator)

    def physics(self) -> dict[str, Any]:
        name, _, task = self._calculator.partition("#")
        if Path(name).is_absolute():  # weights count by their content, wherever they lie
            with Path(name).open("rb") as weights:
                name = hashlib.file_digest(weights, "sha256").hexdigest()
        return {
            "calculator": name + task,
            "settings": self.options.settings,
            "fmax": self.options.fmax,
        }

    def missing(self, calculations: Sequence[Calculation]) -> list[str]:
        from catloop.dft.calculators import set_up_problems  # imports ASE

        structures = [calculation.structure for calculation in calculations]
        elements = sorted({symbol for structure in structures for symbol in structure.counts})
        charged = any(structure.charge for structure in structures)
        return set_up_problems(self._calculator, self.options.settings, elements, charged=charged)

    def inputs(self, calculation: Calculation, earlier: Earlier | None) -> Files:
        structure = calculation.structure
        settings = self.options.settings
        did_not_converge = earlier is not None and Ending.UNCONVERGED in earlier.endings
        if did_not_converge and self._calculator.lower() == "tblite":
            settings = settings | CAREFUL_TBLITE
        boxed = structure.changed(positions=calculation.positions, cell=calculation.box.cell)
        job = ASEInput(
            calculator=self._calculator,
            settings=settings,
            multiplicity=calculation.multiplicity or lowest_multiplicity(structure),
            fmax=self.options.fmax if calculation.task == "relax" else None,
            steps=self.options.steps,
            stiffness=calculation.stiffness,
            gap=calculation.task == "gap",
            structure=boxed.content,
        )
        return {INPUT_NAME: json.dumps(job) + "\n"}

    def read(self, folder: Path, calculation: Calculation) -> Output:
        output = Output("ASE")
        with (folder / self.output_name).open(encoding="utf-8") as lines:
            for line in lines:
                if not line.endswith("\n"):  # the job was killed as it wrote
                    break
                row = json.loads(line)
                if "ending" in row:
                    output.band_gap = row.get("band_gap")
                    return output.ended(Ending(row["ending"]), row["reason"])
                output.steps += 1
                output.energy = row["energy"]
                output.last = calculation.structure.changed(positions=np.array(row["positions"]))
                charges = np.array(row["charges"]) if row["charges"] else None
                output.frames.append(
                    Frame(output.last, row["energy"], np.array(row["forces"]), charges)
                )
        return output
