"""VASP as a `Code`: its input files, its POTCARs, and its order of atoms."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from catloop.dft.code import Calculation, Code, Earlier, Files
from catloop.dft.endings import Ending
from catloop.dft.output import Output, read_or_explain
from catloop.dft.vasp.incar import VASPSettings, default_tags, poscar_order, species_of, task_tags
from catloop.dft.vasp.vasprun import read_vasprun

# These replace the choices of the Materials Project.
NEWER_POTCARS = {"W": "W_sv", "Yb": "Yb_3"}


class VASP(Code):
    """Computes neutral structures. A crystal relaxes its cell too."""

    stored_name = "VASP"
    output_name = "vasprun.xml"
    program = "vasp_std"
    relaxes_cell = True
    options: VASPSettings

    def physics(self) -> dict[str, Any]:
        options = self.options
        template = options.template
        if template:
            template = (self.folder / template).read_bytes().hex()
        return {
            "potcars": Path(options.potcars).name,  # so that the library may move
            "potcar_names": options.potcar_names,
            "cutoff": options.cutoff,
            "k_spacing": options.k_spacing,
            "fmax": options.fmax,
            "hubbard_u": options.hubbard_u,
            "settings": options.settings,
            "template": template,
        }

    def _potcars(self, calculation: Calculation) -> list[Path]:
        from pymatgen.io.vasp.sets import MPRelaxSet

        names = MPRelaxSet.CONFIG["POTCAR"] | NEWER_POTCARS | self.options.potcar_names
        library = self.folder / Path(self.options.potcars).expanduser()
        species = species_of(calculation.structure)
        return [library / names.get(symbol, symbol) / "POTCAR" for symbol in species]

    def problems(self, calculation: Calculation) -> list[str]:
        return ["charged surfaces need the cp2k instrument"] if calculation.structure.charge else []

    def missing(self, calculations: Sequence[Calculation]) -> list[str]:
        needed = {path for calculation in calculations for path in self._potcars(calculation)}
        absent = sorted(path for path in needed if not path.is_file())
        return [f"{path} does not exist. Check `potcars`." for path in absent]

    def command(self, program: str, calculation: Calculation) -> str:
        """POTCARs are licensed, so they are joined where the job runs and never copied or kept."""
        return f"cat {shlex.join(map(str, self._potcars(calculation)))} > POTCAR && {program}"

    def inputs(self, calculation: Calculation, earlier: Earlier | None) -> Files:
        files: Files = {
            "INCAR": self._incar(calculation, earlier),
            "KPOINTS": self._kpoints(calculation),
            "POSCAR": _poscar(calculation),
        }
        if earlier and earlier.last_ending != Ending.UNCONVERGED:
            wavefunction = earlier.folder / "WAVECAR"
            if wavefunction.is_file():
                files["WAVECAR"] = wavefunction
        return files

    def _incar(self, calculation: Calculation, earlier: Earlier | None) -> str:
        from pymatgen.io.vasp.inputs import Incar

        careful = earlier is not None and earlier.needs_careful_scf
        tags = default_tags(self.options, calculation, careful=careful)
        if self.options.template:
            tags |= Incar.from_file(self.folder / self.options.template)
        tags |= {name.upper(): value for name, value in self.options.settings.items()}
        # These come last, so that a user's tags for the relaxation cannot undo them.
        tags |= task_tags(self.options, calculation)
        return str(Incar(tags))

    def _kpoints(self, calculation: Calculation) -> str:
        from pymatgen.io.vasp.inputs import Kpoints

        reciprocal_lengths = np.linalg.norm(np.linalg.inv(calculation.box.cell), axis=0)
        divisions = np.ceil(reciprocal_lengths / self.options.k_spacing - 1e-6)
        a, b, c = np.where(calculation.structure.periodic, divisions, 1).astype(int).tolist()
        return str(Kpoints.gamma_automatic((a, b, c)))

    def read(self, folder: Path, calculation: Calculation) -> Output:
        output = read_or_explain(read_vasprun, folder / self.output_name, with_frames=True)
        own_order = poscar_order(calculation.structure).argsort()
        if output.last and len(output.last) == len(own_order):
            output.last = output.last.part(own_order)
            output.frames = [
                replace(
                    frame, structure=frame.structure.part(own_order), forces=frame.forces[own_order]
                )
                for frame in output.frames
            ]
        return output


def _poscar(calculation: Calculation) -> str:
    from pymatgen.core.structure import Structure as Crystal
    from pymatgen.io.vasp.inputs import Poscar

    structure = calculation.structure
    order = poscar_order(structure)
    crystal = Crystal(
        calculation.box.cell,
        structure.numbers[order].tolist(),
        calculation.positions[order],
        coords_are_cartesian=True,
    )
    movable = None
    if structure.fixed.any():
        movable = np.repeat(~structure.fixed[order, None], 3, axis=1)
    return str(Poscar(crystal, structure.formula, movable))
