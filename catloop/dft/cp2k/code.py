"""CP2K as Shao et al. set it up: PBE-D3, GTH, MOLOPT, Γ only, and a fixed counter-proton."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from catloop.atomistic.structure import ADSORBATE, PROTON_HEIGHT, SYMBOLS, Structure
from catloop.dft.code import Box, Calculation, Code, Earlier, Files, lowest_multiplicity
from catloop.dft.cp2k.input import Section, as_text, as_word, merge
from catloop.dft.cp2k.output import BOHR, HARTREE, read_cp2k, short_axes
from catloop.dft.endings import Ending
from catloop.dft.output import Output
from catloop.errors import SpecError
from catloop.tables.sheets import decoded, read_bytes

FLOOR = 3.0  # Å under the lowest atom
HEADROOM = 4.0  # for an adsorbate, which the bare slab's cell must leave room for
MARGIN = 4.0  # beyond twice the atoms' span
LEAST_LENGTH, LEAST_CLEARANCE = 10.0, 2.5
WAVEFUNCTION, HESSIAN = "job-RESTART.wfn", "job-BFGS.Hessian"
QUICK_MIXING = {"METHOD": "BROYDEN_MIXING", "ALPHA": 0.2, "NBUFFER": 8}
# Broyden's method can wander on a spin-polarised metal, however small its step.
STEADY_MIXING = {"METHOD": "KERKER_MIXING", "ALPHA": 0.15, "BETA": 1.5}


@dataclass(frozen=True, kw_only=True)
class CP2KSettings:
    cutoff: float = 600  # Ry
    relative_cutoff: float = 60
    basis: str = "DZVP-MOLOPT-SR-GTH"
    proton_height: float = PROTON_HEIGHT
    cell_height: float | None = None
    smearing: float | None = None  # K
    spin_polarised: bool = True
    fmax: float = 0.03  # eV/Å
    settings: dict[str, Any] = field(default_factory=dict)
    template: str | None = None
    steps: int = 300
    check_cutoff: float | None = None


class CP2K(Code):
    stored_name = "CP2K"
    output_name, program = "job.out", "cp2k.psmp"

    def physics(self) -> dict[str, Any]:
        names = CP2KSettings.__dataclass_fields__.keys() - {"steps", "check_cutoff"}
        return {x: getattr(self.options, x) for x in names} | {"template": self._template}

    @cached_property
    def _template(self) -> str | None:
        return self.options.template and decoded(read_bytes(self.folder / self.options.template))

    def box(self, bare: Structure) -> Box:
        span, low = np.ptp(bare.positions, axis=0), bare.positions.min(axis=0)
        is_molecule = (bare.roles == ADSORBATE).all()
        reach = span + (1 if is_molecule else HEADROOM)
        proton = None
        if bare.charge:
            proton = np.r_[bare.positions.mean(axis=0)[:2], low[2] + self.options.proton_height]
            reach[2] = self.options.proton_height + 1
        lengths = np.maximum(2 * reach + MARGIN, LEAST_LENGTH)
        if self.options.cell_height and not is_molecule:
            lengths[2] = self.options.cell_height
        floors = (lengths - span) / 2
        floors[2] = FLOOR if bare.periodic.any() or bare.charge else floors[2]
        return Box.around(bare, lengths, floors)._replace(proton=proton)

    def problems(self, calculation: Calculation) -> list[str]:
        structure, box = calculation.structure, calculation.box
        repeats = structure.periodic.tolist()
        if repeats not in ([True] * 3, [True, True, False], [False] * 3):
            return ["a structure must repeat in all directions, in x and y, or in none"]
        if structure.charge and (structure.charge != -1 or repeats[2]):
            return ["only a slab or cluster can be charged, and only by -1"]
        if repeats[0] and not repeats[2] and np.abs(structure.cell[:2, 2]).max() > 1e-6:
            return ["a slab must lie in the xy plane"]
        if not self.options.spin_polarised and not self.options.smearing:
            return ["spin_polarised = false needs smearing, to share out an odd electron"]
        positions = structure.positions
        if box.proton is not None:
            if (clearance := box.proton[2] - positions[:, 2].max()) < LEAST_CLEARANCE:
                return [f"the proton would be only {clearance:.1f} Å above the highest atom"]
            positions = np.vstack([positions, box.proton])
        return short_axes(positions, box.cell.diagonal(), structure.periodic, MARGIN)

    def command(self, program: str, calculation: Calculation) -> str:
        return f"{program} -i job.inp -o {self.output_name}"

    def read(self, folder: Path, calculation: Calculation) -> Output:
        output = read_cp2k(folder / self.output_name, with_frames=True)
        if (
            output.usable
            and output.frames
            and abs(output.frames[-1].energy - (output.energy or 0)) > 0.01
        ):
            return output.ended(Ending.SET_UP, "the relaxation wrote no trajectory with forces")
        return output

    def inputs(self, calculation: Calculation, earlier: Earlier | None) -> Files:
        files: Files = {}
        if earlier and (saved := earlier.folder / WAVEFUNCTION).is_file():
            # One that a killed run was writing, or that led nowhere, would only fail again.
            last = earlier.endings[-1:]
            if not last or last[0] in (Ending.TIME_OUT, Ending.STEP_LIMIT, Ending.WITHDRAWN):
                files[WAVEFUNCTION] = saved
        struggled = bool(earlier and {Ending.UNCONVERGED, Ending.CRASHED} & set(earlier.endings))
        tree = self._tree(calculation, restart=bool(files), careful=struggled)
        is_paused = earlier and earlier.endings[-1:] == [Ending.STEP_LIMIT]
        if earlier and is_paused and (earlier.folder / HESSIAN).is_file():
            files[HESSIAN] = earlier.folder / HESSIAN
            tree["MOTION"]["GEO_OPT"]["BFGS"] = {
                "RESTART_HESSIAN": True,
                "RESTART_FILE_NAME": HESSIAN,
            }
        merge(tree, self.options.settings)
        text = self._from_template(tree) if self._template else as_text(tree)
        return files | {"job.inp": text}

    def _from_template(self, tree: Section) -> str:
        from jinja2 import StrictUndefined, TemplateError
        from jinja2.sandbox import SandboxedEnvironment

        evaluation = tree["FORCE_EVAL"]
        given = {
            "subsys": as_text({"SUBSYS": evaluation["SUBSYS"]}),
            "motion": as_text({"MOTION": tree["MOTION"]}),
            "poisson": as_text({"POISSON": evaluation["DFT"]["POISSON"]}),
            "run_type": tree["GLOBAL"]["RUN_TYPE"],
            "multiplicity": evaluation["DFT"]["MULTIPLICITY"],
            "uks": as_word(evaluation["DFT"]["UKS"]),
            "cutoff": evaluation["DFT"]["MGRID"]["CUTOFF"],
            "scf_guess": evaluation["DFT"]["SCF"]["SCF_GUESS"],
        }
        try:
            template = SandboxedEnvironment(undefined=StrictUndefined).from_string(
                self._template or ""
            )
            return template.render(given) + "\n"
        except TemplateError as error:
            raise SpecError(
                f"{self.options.template}: {error}. It may use {', '.join(given)}."
            ) from None

    def _tree(self, calculation: Calculation, restart: bool, careful: bool) -> Section:
        options, structure, box = self.options, calculation.structure, calculation.box
        periodic = "".join(np.array(list("XYZ"))[structure.periodic]) or "NONE"
        multiplicity = calculation.multiplicity or lowest_multiplicity(structure)
        if not options.spin_polarised and not calculation.is_free_molecule:
            multiplicity = 0  # CP2K's default, which allows any electron count
        kinds, positions = [SYMBOLS[z] for z in structure.numbers], calculation.positions
        subsystem: Section = {
            f"KIND {x}": {"BASIS_SET": options.basis, "POTENTIAL": "GTH-PBE"}
            for x in structure.counts
        }
        fixed = (np.flatnonzero(structure.fixed) + 1).tolist()
        if box.proton is not None:
            # With no basis it cannot hold its electron, which goes to the surface instead.
            subsystem["KIND Hp"] = {"ELEMENT": "H", "BASIS_SET": "NONE", "POTENTIAL": "GTH-PBE-q1"}
            kinds, positions = [*kinds, "Hp"], np.vstack([positions, box.proton + box.shift])
            fixed.append(len(kinds))
        relaxes = calculation.task == "relax" and len(structure) > 1 and not structure.fixed.all()
        force = options.fmax * BOHR / HARTREE
        dispersion = {
            "TYPE": "DFTD3",
            "PARAMETER_FILE_NAME": "dftd3.dat",
            "REFERENCE_FUNCTIONAL": "PBE",
        }
        printed: Section = {"MULLIKEN": {"_": "ON"}, "HIRSHFELD": {"_": "OFF"}}
        if calculation.task == "gap" or (calculation.task == "check" and not structure.roles.any()):
            printed["MO_CUBES"] = {"WRITE_CUBE": False, "NHOMO": 1, "NLUMO": 1}
        dft = {
            "BASIS_SET_FILE_NAME": ["BASIS_MOLOPT", "BASIS_MOLOPT_UCL"],
            "POTENTIAL_FILE_NAME": "GTH_POTENTIALS",
            "UKS": multiplicity > 1,
            "MULTIPLICITY": multiplicity,
            "MGRID": {
                "CUTOFF": options.check_cutoff if calculation.task == "check" else options.cutoff,
                "REL_CUTOFF": options.relative_cutoff,
            },
            "POISSON": {
                "PERIODIC": periodic,
                "POISSON_SOLVER": "PERIODIC" if periodic == "XYZ" else "MT",
            },
            "SCF": self._scf(calculation, restart, careful),
            "XC": {
                "XC_FUNCTIONAL": {"_": "PBE"},
                "VDW_POTENTIAL": {"POTENTIAL_TYPE": "PAIR_POTENTIAL", "PAIR_POTENTIAL": dispersion},
            },
            "PRINT": printed,
        }
        cell = dict(zip("ABC", map(_vector, box.cell), strict=True)) | {"PERIODIC": periodic}
        coordinates = [f"{x} {_vector(at)}" for x, at in zip(kinds, positions, strict=True)]
        limits = {"MAX_FORCE": force, "RMS_FORCE": force, "MAX_DR": 0.03, "RMS_DR": 0.03}
        return {
            "GLOBAL": {
                "PROJECT": "job",
                "RUN_TYPE": "GEO_OPT" if relaxes else "ENERGY_FORCE",
                "PRINT_LEVEL": "MEDIUM",
                "EXTENDED_FFT_LENGTHS": True,
            },
            "FORCE_EVAL": {
                "METHOD": "QS",
                "DFT": dft,
                "SUBSYS": {"CELL": cell, "COORD": {"": coordinates}, **subsystem},
                "PRINT": {"FORCES": {"_": "ON"}},
            },
            "MOTION": {"GEO_OPT": {"MAX_ITER": options.steps, **limits}}
            | ({"CONSTRAINT": {"FIXED_ATOMS": {"LIST": fixed}}} if fixed else {}),
        }

    def _scf(self, calculation: Calculation, restart: bool, careful: bool) -> Section:
        """`careful` changes the way to the solution, and not the solution."""
        scf: Section = {"SCF_GUESS": "RESTART" if restart else "ATOMIC", "EPS_SCF": 1e-6}
        if self.options.smearing and not calculation.is_free_molecule:
            return scf | {
                "MAX_SCF": 1000 if careful else 200,
                "ADDED_MOS": max(10, len(calculation.structure)),
                "SMEAR": {"METHOD": "FERMI_DIRAC", "ELECTRONIC_TEMPERATURE": self.options.smearing},
                "MIXING": dict(STEADY_MIXING if careful else QUICK_MIXING),
            }
        return scf | {
            "MAX_SCF": 40,
            "OT": {"MINIMIZER": "CG" if careful else "DIIS", "PRECONDITIONER": "FULL_ALL"},
            "OUTER_SCF": {"MAX_SCF": 30 if careful else 8, "EPS_SCF": 1e-6},
        }


def _vector(values: Any) -> str:
    return " ".join(f"{x:.8f}" for x in values)
