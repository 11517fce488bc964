"""CP2K as a `Code`: its box, its restarts, and the user's changes to its input."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from catloop.atomistic.structure import ADSORBATE, Structure
from catloop.dft.code import Box, Calculation, Code, Earlier, Files
from catloop.dft.cp2k.input import CP2KSettings, default_input
from catloop.dft.cp2k.output import read_cp2k, short_axes
from catloop.dft.cp2k.sections import Section, as_text, as_word, merge
from catloop.dft.endings import Ending
from catloop.dft.output import Output
from catloop.errors import SpecError
from catloop.tables.sheets import decoded, read_bytes

# The box, in Å. These are inside the IDs of stored jobs.
FLOOR = 3.0  # under the lowest atom
HEADROOM = 4.0  # for an adsorbate, which the bare slab's cell must leave room for
MARGIN = 4.0  # beyond twice the atoms' span
LEAST_LENGTH = 10.0

LEAST_CLEARANCE = 2.5  # Å between the highest atom and the proton
SAME_ENERGY = 0.01  # eV
INPUT_NAME = "job.inp"
WAVEFUNCTION = "job-RESTART.wfn"
HESSIAN = "job-BFGS.Hessian"
# A wavefunction that a killed run was writing, or that led nowhere, would only fail again.
LEAVE_A_GOOD_WAVEFUNCTION = (Ending.TIME_OUT, Ending.STEP_LIMIT, Ending.WITHDRAWN)


class CP2K(Code):
    """Computes crystals, slabs and clusters. It is the one DFT code here that takes a charge."""

    stored_name = "CP2K"
    output_name = "job.out"
    program = "cp2k.psmp"
    options: CP2KSettings

    def physics(self) -> dict[str, Any]:
        options = self.options
        return {
            "cutoff": options.cutoff,
            "relative_cutoff": options.relative_cutoff,
            "basis": options.basis,
            "proton_height": options.proton_height,
            "cell_height": options.cell_height,
            "smearing": options.smearing,
            "spin_polarised": options.spin_polarised,
            "fmax": options.fmax,
            "settings": options.settings,
            "template": self._template,
        }

    @cached_property
    def _template(self) -> str | None:
        """The text of the user's template."""
        name = self.options.template
        return decoded(read_bytes(self.folder / name)) if name else name

    def box(self, bare: Structure) -> Box:
        """Make each finite axis twice as long as the charges reach, as the MT solver needs."""
        span = np.ptp(bare.positions, axis=0)
        is_molecule = (bare.roles == ADSORBATE).all()
        reach = span + (1 if is_molecule else HEADROOM)
        proton = None
        if bare.charge:
            x, y, _ = bare.positions.mean(axis=0)
            proton = np.array([x, y, bare.positions[:, 2].min() + self.options.proton_height])
            reach[2] = self.options.proton_height + 1
        lengths = np.maximum(2 * reach + MARGIN, LEAST_LENGTH)
        if self.options.cell_height and not is_molecule:
            lengths[2] = self.options.cell_height
        low = (lengths - span) / 2  # which centres the atoms
        if bare.periodic.any() or bare.charge:
            low[2] = FLOOR
        return Box.around(bare, lengths, low)._replace(proton=proton)

    def problems(self, calculation: Calculation) -> list[str]:
        structure = calculation.structure
        box = calculation.box
        is_crystal = structure.periodic.all()
        is_slab = structure.periodic.tolist() == [True, True, False]
        if structure.periodic.any() and not (is_crystal or is_slab):
            return ["a structure must repeat in all directions, in x and y, or in none"]
        if structure.charge and (structure.charge != -1 or is_crystal):
            return ["only a slab or cluster can be charged, and only by -1"]
        if is_slab and np.abs(structure.cell[:2, 2]).max() > 1e-6:
            return ["a slab must lie in the xy plane"]
        if not self.options.spin_polarised and not self.options.smearing:
            return ["spin_polarised = false needs smearing, to share out an odd electron"]
        positions = structure.positions
        if box.proton is not None:
            clearance = box.proton[2] - positions[:, 2].max()
            if clearance < LEAST_CLEARANCE:
                return [f"the proton would be only {clearance:.1f} Å above the highest atom"]
            positions = np.vstack([positions, box.proton])
        return short_axes(positions, box.cell.diagonal(), structure.periodic, MARGIN)

    def command(self, program: str, calculation: Calculation) -> str:
        return f"{program} -i {INPUT_NAME} -o {self.output_name}"

    def read(self, folder: Path, calculation: Calculation) -> Output:
        output = read_cp2k(folder / self.output_name, with_frames=True)
        if output.usable and output.frames:
            # Without a trajectory, the only frame is the geometry that the run began with.
            last_frame_is_final = (
                abs(output.frames[-1].energy - (output.energy or 0)) <= SAME_ENERGY
            )
            if not last_frame_is_final:
                return output.ended(Ending.SET_UP, "the relaxation wrote no trajectory with forces")
        return output

    def inputs(self, calculation: Calculation, earlier: Earlier | None) -> Files:
        files = _restart_files(earlier) if earlier else {}
        tree = default_input(
            self.options,
            calculation,
            restart=WAVEFUNCTION in files,
            careful=earlier is not None and earlier.needs_careful_scf,
        )
        if HESSIAN in files:
            bfgs = {"RESTART_HESSIAN": True, "RESTART_FILE_NAME": HESSIAN}
            tree["MOTION"]["GEO_OPT"]["BFGS"] = bfgs
        merge(tree, self.options.settings)
        text = self._filled(self._template, tree) if self._template else as_text(tree)
        return files | {INPUT_NAME: text}

    def _filled(self, template: str, tree: Section) -> str:
        """Fill the user's template with the parts of the input that depend on the job."""
        from jinja2 import StrictUndefined, TemplateError
        from jinja2.sandbox import SandboxedEnvironment

        dft = tree["FORCE_EVAL"]["DFT"]
        variables = {
            "subsys": as_text({"SUBSYS": tree["FORCE_EVAL"]["SUBSYS"]}),
            "motion": as_text({"MOTION": tree["MOTION"]}),
            "poisson": as_text({"POISSON": dft["POISSON"]}),
            "run_type": tree["GLOBAL"]["RUN_TYPE"],
            "multiplicity": dft["MULTIPLICITY"],
            "uks": as_word(dft["UKS"]),
            "cutoff": dft["MGRID"]["CUTOFF"],
            "scf_guess": dft["SCF"]["SCF_GUESS"],
        }
        environment = SandboxedEnvironment(undefined=StrictUndefined)
        try:
            return environment.from_string(template).render(variables) + "\n"
        except TemplateError as error:
            raise SpecError(
                f"{self.options.template}: {error}. It may use {', '.join(variables)}."
            ) from None


def _restart_files(earlier: Earlier) -> Files:
    """Choose the files of an earlier attempt that are there and will help."""
    names = []
    if earlier.last_ending is None or earlier.last_ending in LEAVE_A_GOOD_WAVEFUNCTION:
        names.append(WAVEFUNCTION)
    if earlier.last_ending == Ending.STEP_LIMIT:
        names.append(HESSIAN)
    return {name: earlier.folder / name for name in names if (earlier.folder / name).is_file()}
