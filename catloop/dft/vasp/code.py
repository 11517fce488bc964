"""VASP for MOFs, as in doi:10.1039/d3ra02142d: PBE-D3(BJ) with Hubbard U, and HSE06 on request."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from catloop.arrays import Ints
from catloop.atomistic.structure import NUMBERS, SYMBOLS
from catloop.dft.code import Calculation, Code, Earlier, Files
from catloop.dft.endings import Ending
from catloop.dft.output import Output
from catloop.dft.runs import read_output

HUBBARD_U = {"V": 3.1, "Cr": 3.5, "Mn": 4.0, "Fe": 4.0, "Co": 3.3, "Ni": 6.4, "Cu": 4.0}
D_BLOCK = {*range(21, 30), *range(39, 48), *range(72, 80)}  # but for Zn, Cd and Hg
F_BLOCK = {*range(58, 71), *range(90, 95)}


@dataclass(frozen=True, kw_only=True)
class VASPSettings:
    potcars: str  # the library's folder, which holds Fe_pv/POTCAR and so on
    potcar_names: dict[str, str] = field(default_factory=dict)
    cutoff: float = 520  # eV
    k_spacing: float = 0.04  # in 2π/Å
    fmax: float = 0.03
    hubbard_u: dict[str, float] = field(default_factory=HUBBARD_U.copy)
    settings: dict[str, Any] = field(default_factory=dict)  # INCAR tags
    template: str | None = None  # an INCAR, whose tags replace the paper's
    steps: int = 300
    check_cutoff: float | None = None
    hse06_between: tuple[float, float] | None = None


def _elements(calculation: Calculation) -> list[str]:
    return list(dict.fromkeys(SYMBOLS[z] for z in calculation.structure.numbers))


class VASP(Code):
    stored_name = "VASP"
    output_name, program = "vasprun.xml", "vasp_std"
    relaxes_cell = True

    def physics(self) -> dict[str, Any]:
        names = ("potcar_names", "cutoff", "k_spacing", "fmax", "hubbard_u", "settings")
        template = (
            self.options.template and (self.folder / self.options.template).read_bytes().hex()
        )
        own = {"potcars": Path(self.options.potcars).name, "template": template}
        return own | {x: getattr(self.options, x) for x in names}

    def _potcars(self, calculation: Calculation) -> list[Path]:
        from pymatgen.io.vasp.sets import MPRelaxSet

        names = (
            MPRelaxSet.CONFIG["POTCAR"] | {"W": "W_sv", "Yb": "Yb_3"} | self.options.potcar_names
        )
        library = self.folder / Path(self.options.potcars).expanduser()
        return [library / names.get(x, x) / "POTCAR" for x in _elements(calculation)]

    def problems(self, calculation: Calculation) -> list[str]:
        return ["charged surfaces need the cp2k instrument"] if calculation.structure.charge else []

    def missing(self, calculations: Sequence[Calculation]) -> list[str]:
        needed = {path for each in calculations for path in self._potcars(each)}
        return [f"{x} does not exist. Check `potcars`." for x in sorted(needed) if not x.is_file()]

    def command(self, program: str, calculation: Calculation) -> str:
        """POTCARs are licensed, so they are joined where the job runs and never copied or kept."""
        return f"cat {shlex.join(map(str, self._potcars(calculation)))} > POTCAR && {program}"

    @staticmethod
    def _order(calculation: Calculation) -> Ints:
        """The atoms by element, and the elements in the order in which they first stand."""
        _, first, kinds = np.unique(
            calculation.structure.numbers, return_index=True, return_inverse=True
        )
        return np.argsort(first[kinds], kind="stable")

    def inputs(self, calculation: Calculation, earlier: Earlier | None) -> Files:
        from pymatgen.core.structure import Structure as Crystal
        from pymatgen.io.vasp.inputs import Incar, Kpoints, Poscar

        structure, cell, order = (
            calculation.structure,
            calculation.box.cell,
            self._order(calculation),
        )
        crystal = Crystal(
            cell,
            structure.numbers[order].tolist(),
            calculation.positions[order],
            coords_are_cartesian=True,
        )
        movable = np.repeat(~structure.fixed[order, None], 3, axis=1)
        divisions = np.ceil(
            np.linalg.norm(np.linalg.inv(cell), axis=0) / self.options.k_spacing - 1e-6
        )
        tags = self._tags(calculation, earlier)
        if self.options.template:
            tags |= Incar.from_file(self.folder / self.options.template)
        tags |= {name.upper(): value for name, value in self.options.settings.items()}
        mesh: Any = tuple(np.where(structure.periodic, divisions, 1).astype(int).tolist())
        files: Files = {
            "INCAR": str(Incar(tags | self._of_task(calculation))),
            "KPOINTS": str(Kpoints.gamma_automatic(mesh)),
            "POSCAR": str(Poscar(crystal, structure.formula, None if movable.all() else movable)),
        }
        saved = earlier and earlier.folder / "WAVECAR"
        if earlier and saved and saved.is_file() and Ending.UNCONVERGED not in earlier.endings[-1:]:
            files["WAVECAR"] = saved
        return files

    def _tags(self, calculation: Calculation, earlier: Earlier | None) -> dict[str, Any]:
        options, structure = self.options, calculation.structure
        numbers = structure.numbers[self._order(calculation)].tolist()
        moments = [5.0 if z in D_BLOCK else 7.0 if z in F_BLOCK else 0.0 for z in numbers]
        unpaired = calculation.multiplicity - 1 if calculation.multiplicity else None
        tags = {
            "GGA": "PE",
            "IVDW": 12,
            "ENCUT": options.cutoff,
            "PREC": "Accurate",
            "LASPH": True,
            "EDIFF": 1e-6,
            "NELM": 150,
            "ALGO": "Fast",
            "ISMEAR": 0,
            "SIGMA": 0.01,
            "ISYM": 0,
            "ISPIN": 2,
            "MAGMOM": moments,
            "LREAL": False,
            "LCHARG": False,
            "LORBIT": 11,
            "IBRION": 2,
            "NSW": options.steps,
            "EDIFFG": -options.fmax,
            "ISIF": 3 if structure.periodic.all() and not structure.roles.any() else 2,
        }
        if unpaired is not None:
            tags["NUPDOWN"] = unpaired
        if not any(moments):  # with no moment to start from, an odd electron stays unpolarised
            tags["MAGMOM"] = [(unpaired or sum(numbers) % 2) / len(numbers)] * len(numbers)
        if any(values := [options.hubbard_u.get(x, 0.0) for x in _elements(calculation)]):
            shells = [3 if NUMBERS[x] in F_BLOCK else 2 for x in _elements(calculation)]
            tags |= {
                "LDAU": True,
                "LDAUTYPE": 2,
                "LDAUU": values,
                "LDAUJ": [0] * len(values),
                "LDAUL": [shell if u else -1 for shell, u in zip(shells, values, strict=True)],
                "LMAXMIX": 2 * max(shells),
            }
        if earlier and {Ending.UNCONVERGED, Ending.CRASHED} & set(earlier.endings):
            tags |= {"ALGO": "All", "NELM": 400}
        return tags

    def _of_task(self, calculation: Calculation) -> dict[str, Any]:
        """These come last, so that a user's tags for the relaxation cannot undo them."""
        if calculation.task == "relax" and (
            calculation.structure.periodic.any() or len(calculation.structure) > 1
        ):
            return {}
        static: dict[str, Any] = {"NSW": 0, "IBRION": -1}
        if calculation.task == "hse06":
            hybrid = {"LHFCALC": True, "HFSCREEN": 0.2, "ALGO": "All", "LDAU": False, "IVDW": 0}
            return static | hybrid
        return static | (
            {"ENCUT": self.options.check_cutoff} if calculation.task == "check" else {}
        )

    def read(self, folder: Path, calculation: Calculation) -> Output:
        output, back = (
            read_output(folder / self.output_name, True),
            self._order(calculation).argsort(),
        )
        if output.last and len(output.last) == len(back):
            output.last = output.last.part(back)
            output.frames = [
                replace(x, structure=x.structure.part(back), forces=x.forces[back])
                for x in output.frames
            ]
        return output
