"""Which calculations a sample needs, and its values once they are done."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from catloop.atomistic.adsorbates import molecule_in, systems_of
from catloop.atomistic.structure import Structure
from catloop.dft.code import Box, Calculation, Code, Task, lowest_multiplicity
from catloop.dft.output import surface_charge_density
from catloop.instruments.instrument import Outcome
from catloop.instruments.jobs.options import JobOptions, Quantity
from catloop.instruments.jobs.results import JobResult

# The names of the further properties that are stored beside the objective.
HSE06_GAP = "hse06_band_gap_eV"
CUTOFF_SHIFT = "cutoff_shift_eV"
SURFACE_CHARGE = "surface_charge_C_m2"

CUTOFF_TOLERANCE = 0.02  # eV; a larger shift at the higher cutoff is noted
SAME_SITE = 1.0  # Å; a metal that the adsorbate moves further is noted


class PlannedJob(NamedTuple):
    """A job that a sample needs, whether or not the job book has it yet."""

    id: str
    label: str
    calculation: Calculation


class Pending(NamedTuple):
    """A job that is still to run, or to run again."""

    job: PlannedJob


class Done(NamedTuple):
    """A job that has a result."""

    job: PlannedJob
    result: JobResult


class Failed(NamedTuple):
    """A job that will give this sample no result."""

    reason: str
    may_retry: bool = False  # True if the candidate is not to blame


JobState = Pending | Done | Failed


@dataclass
class Workflow:
    """The jobs of one sample, in stages. Use each instance for one call of `outcome`.

    Nothing of it is stored: each step works it out anew from the structure and the finished jobs.
    `state_of` looks a job up. Afterwards, `planned` lists the jobs of every stage that was reached.
    """

    code: Code
    options: JobOptions
    physics_hash: str
    quantity: Quantity
    state_of: Callable[[PlannedJob], JobState]
    planned: list[PlannedJob] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)

    def outcome(self, structure: Structure, objective: str) -> Outcome | None:
        """Plan the sample's jobs, and return its outcome, or None while any is pending."""
        # Stage 1 finds the geometries. For most quantities it gives the value too.
        geometries = self._plan_geometries(structure)
        main = geometries

        # Stage 2: a band gap comes from a single point on the relaxed geometry.
        if self.quantity == "band_gap" and self.options.relax and isinstance(main[0], Done):
            main = [self._plan_after(main[0], "gap")]

        if failures := _failed(main):
            return Outcome(failure=failures[0].reason, may_retry=failures[0].may_retry)
        if _any_pending(main):
            return None
        value = self._value(_done(main))
        self._note_changes_of_geometry(_done(geometries))

        # Stage 3 is optional, and a failure in it does not cost the main value.
        extras = self._extra_values(_done(geometries), value)
        if extras is None:
            return None

        values = {objective: value}
        if structure.charge and (density := surface_charge_density(structure)):
            values[SURFACE_CHARGE] = density
        return Outcome(values | extras, note="; ".join(self._notes))

    def _plan(self, label: str, calculation: Calculation) -> JobState:
        job = PlannedJob(calculation.id(self.physics_hash), label, calculation)
        self.planned.append(job)
        return self.state_of(job)

    def _plan_after(self, parent: Done, task: Task) -> JobState:
        """Plan a single point on the last geometry of a finished job."""
        calculation = replace(parent.job.calculation, task=task, after=parent.job.id)
        return self._plan(f"{parent.job.label}: {task}", calculation)

    @property
    def _first_task(self) -> Task:
        if self.options.relax:
            return "relax"
        return "gap" if self.quantity == "band_gap" else "single"

    def _plan_geometries(self, structure: Structure) -> list[JobState]:
        """Plan the structure itself, and then any references whose energies are subtracted."""
        if self.quantity != "adsorption_energy":
            return [self._plan_ground_state(structure.name, structure, self.code.box(structure))]
        covered, bare, free = systems_of(structure)
        shared_box = self.code.box(bare)
        molecule = Calculation(
            self._first_task,
            free,
            self.code.box(free),
            molecule_in(structure).multiplicity,
            is_free_molecule=True,
        )
        return [
            self._plan_ground_state(structure.name, covered, shared_box),
            self._plan_ground_state(f"{structure.name}: bare", bare, shared_box),
            self._plan(f"free {_molecular_formula(free)}", molecule),
        ]

    def _plan_ground_state(self, label: str, structure: Structure, box: Box) -> JobState:
        """Plan one job for each multiplicity, and pick the lowest in energy of those that end."""
        calculation = Calculation(self._first_task, structure, box)
        if self.options.multiplicities == 1:
            return self._plan(label, calculation)

        lowest = lowest_multiplicity(structure)
        states = [
            self._plan(f"{label}, multiplicity {spin}", replace(calculation, multiplicity=spin))
            for spin in range(lowest, lowest + 2 * self.options.multiplicities, 2)
        ]
        failures = _failed(states)
        for failure in failures:
            if failure.may_retry:  # it was cancelled, and might have been the ground state
                return failure
        for state in states:
            if isinstance(state, Pending):
                return state
        if len(failures) == len(states):
            return failures[0]

        best = min(_done(states), key=lambda done: done.result["energy_eV"])
        self._notes.append(f"{label}: multiplicity {best.job.calculation.multiplicity} is lowest")
        self._notes += [failure.reason for failure in failures]
        return best

    def _value(self, jobs: Sequence[Done]) -> float:
        """Compute the quantity, in eV, from the structure's job and then its references'."""
        own, *references = jobs
        if self.quantity == "band_gap":
            gap = own.result["band_gap_eV"]
            return math.nan if gap is None else gap
        energy = own.result["energy_eV"] - sum(each.result["energy_eV"] for each in references)
        if self.quantity == "energy_per_atom":
            return energy / len(own.job.calculation.structure)
        return energy

    def _note_changes_of_geometry(self, jobs: Sequence[Done]) -> None:
        """Say if the value is not of the arrangement that was built."""
        if mishap := jobs[0].result["mishap"]:
            self._notes.append(mishap)
        # Only a covered surface and its bare reference both hold the metal.
        metal_centres = [centre for job in jobs if (centre := job.result["metal_at"])]
        if len(metal_centres) == 2 and (moved := math.dist(*metal_centres)) > SAME_SITE:
            self._notes.append(f"the metal lies {moved:.1f} Å from where it does with no adsorbate")

    def _extra_values(self, geometries: Sequence[Done], value: float) -> dict[str, float] | None:
        """Plan HSE06 and the check of the cutoff, where asked for. None while any is pending."""
        hybrid: list[JobState] = []
        window = self.options.hse06_between
        if window and window[0] <= value <= window[1]:
            hybrid = [self._plan_after(job, "hse06") for job in geometries]
        checks: list[JobState] = []
        if self.options.check_cutoff:
            checks = [self._plan_after(job, "check") for job in geometries]
        if _any_pending(hybrid + checks):
            return None

        self._notes += [failure.reason for failure in _failed(hybrid + checks)]
        values = {}
        if hybrid and not _failed(hybrid):
            values[HSE06_GAP] = self._value(_done(hybrid))
        if checks and not _failed(checks):
            shift = self._value(_done(checks)) - value
            values[CUTOFF_SHIFT] = shift
            if abs(shift) > CUTOFF_TOLERANCE:
                self._notes.append(f"a higher cutoff moves it by {shift:+.3f} eV")
        return values


def _done(states: Sequence[JobState]) -> list[Done]:
    return [state for state in states if isinstance(state, Done)]


def _failed(states: Sequence[JobState]) -> list[Failed]:
    return [state for state in states if isinstance(state, Failed)]


def _any_pending(states: Sequence[JobState]) -> bool:
    return any(isinstance(state, Pending) for state in states)


def _molecular_formula(molecule: Structure) -> str:
    """Write the heaviest element first, as in NH3, and do not reduce N2 to N."""
    counts = reversed(molecule.counts.items())
    return "".join(symbol if count == 1 else f"{symbol}{count}" for symbol, count in counts)
