"""Any ASE calculator, run as a job like the other codes."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from catloop.atomistic.structure import Frame
from catloop.dft.code import Calculation, Code, Earlier, Files, lowest_multiplicity
from catloop.dft.endings import Ending
from catloop.dft.output import Output

_join = subprocess.list2cmdline if os.name == "nt" else shlex.join


@dataclass(frozen=True, kw_only=True)
class ASESettings:
    calculator: str = "emt"
    settings: dict[str, Any] = field(default_factory=dict)
    fmax: float = 0.05
    steps: int = 300


class ASE(Code):
    stored_name = "ASE"
    output_name, program = "steps.jsonl", _join([sys.executable, "-m", "catloop.dft.ase_job"])
    uses_mpi = False

    @property
    def _calculator(self) -> str:
        path = self.folder / self.options.calculator
        is_file = path.suffix and Path(str(path).partition("#")[0]).is_file()
        return str(path) if is_file else str(self.options.calculator)

    def physics(self) -> dict[str, Any]:
        from hashlib import file_digest

        name, _, task = self._calculator.partition("#")
        if Path(name).is_absolute():
            with Path(name).open("rb") as weights:
                name = file_digest(weights, "sha256").hexdigest()
        return {
            "calculator": name + task,
            "settings": self.options.settings,
            "fmax": self.options.fmax,
        }

    def missing(self, calculations: Sequence[Calculation]) -> list[str]:
        from catloop.dft.calculators import set_up_problems

        elements = sorted({x for each in calculations for x in each.structure.counts})
        charged = any(each.structure.charge for each in calculations)
        return set_up_problems(self._calculator, self.options.settings, elements, charged)

    def inputs(self, calculation: Calculation, earlier: Earlier | None) -> Files:
        structure, settings = calculation.structure, self.options.settings
        if (
            self._calculator.lower() == "tblite"
            and earlier
            and Ending.UNCONVERGED in earlier.endings
        ):
            settings = settings | {"mixer_damping": 0.05, "max_iterations": 1500}
        boxed = structure.changed(positions=calculation.positions, cell=calculation.box.cell)
        job = {
            "calculator": self._calculator,
            "settings": settings,
            "multiplicity": calculation.multiplicity or lowest_multiplicity(structure),
            "fmax": self.options.fmax if calculation.task == "relax" else None,
            "steps": self.options.steps,
            "stiffness": calculation.stiffness,
            "gap": calculation.task == "gap",
            "structure": boxed.content,
        }
        return {"job.json": json.dumps(job) + "\n"}

    def read(self, folder: Path, calculation: Calculation) -> Output:
        output = Output("ASE")
        with (folder / self.output_name).open(encoding="utf-8") as lines:
            for row in (json.loads(line) for line in lines if line.endswith("\n")):
                if "ending" in row:
                    output.band_gap = row.get("band_gap")
                    return output.ended(Ending(row["ending"]), row["reason"])
                output.steps += 1
                output.energy, forces = row["energy"], np.array(row["forces"])
                output.last = calculation.structure.changed(positions=np.array(row["positions"]))
                charges = row["charges"] and np.array(row["charges"])
                output.frames.append(Frame(output.last, row["energy"], forces, charges))
        return output
