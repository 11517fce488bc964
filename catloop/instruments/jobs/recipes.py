"""Which calculations a sample needs, and its values once they are done."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from catloop.atomistic.adsorbates import molecule_in, systems_of
from catloop.atomistic.structure import Structure
from catloop.dft.code import Box, Calculation, Code, lowest_multiplicity
from catloop.dft.output import surface_charge_density
from catloop.instruments.instrument import Outcome

HSE06, CUTOFF_SHIFT = "hse06_band_gap_eV", "cutoff_shift_eV"
CUTOFF_TOLERANCE = 0.02  # eV
SAME_SITE = 1.0  # Å


class Need(NamedTuple):
    id: str
    label: str
    calculation: Calculation


class Done(NamedTuple):
    need: Need
    result: Mapping[str, Any]


class Failed(Exception):
    def __init__(self, reason: str, may_retry: bool = False) -> None:
        super().__init__(reason)
        self.may_retry = may_retry


Answer = Done | Failed | None  # None while a job is still to come


@dataclass
class Recipe:
    """Worked out anew in each step, from the candidate and the jobs that are done."""

    code: Code
    settings_hash: str
    quantity: str
    answer: Callable[[Need], Answer]
    needs: list[Need] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def _ask(self, label: str, calculation: Calculation) -> Answer:
        self.needs.append(need := Need(calculation.id(self.settings_hash), label, calculation))
        return self.answer(need)

    def _following(self, done: Done, task: Any) -> Answer:
        _, label, calculation = done.need
        return self._ask(f"{label}: {task}", replace(calculation, task=task, after=done.need.id))

    def _ground_state(self, label: str, structure: Structure, box: Box) -> Answer:
        """The lowest in energy of the multiplicities that converge."""
        options, lowest = self.code.options, lowest_multiplicity(structure)
        task: Any = "relax" if options.relax else "gap" if self.quantity == "band_gap" else "single"
        spins = [lowest + 2 * n for n in range(options.multiplicities)]
        if len(spins) == 1:
            return self._ask(label, Calculation(task, structure, box))
        answers = [
            self._ask(f"{label}, multiplicity {x}", Calculation(task, structure, box, x))
            for x in spins
        ]
        done = [x for x in answers if isinstance(x, Done)]
        if cancelled := [x for x in answers if isinstance(x, Failed) and x.may_retry]:
            return cancelled[0]
        if None in answers or not done:
            return None if None in answers else answers[0]
        best = min(done, key=lambda x: x.result["energy_eV"])
        self.notes.append(f"{label}: multiplicity {best.need.calculation.multiplicity} is lowest")
        self.notes += [str(x) for x in answers if isinstance(x, Failed)]
        return best

    def _systems(self, structure: Structure) -> list[Answer]:
        if self.quantity != "adsorption_energy":
            return [self._ground_state(structure.name, structure, self.code.box(structure))]
        covered, bare, free = systems_of(structure)
        box, task = self.code.box(bare), "relax" if self.code.options.relax else "single"
        spin = molecule_in(structure).multiplicity
        molecule = Calculation(task, free, self.code.box(free), spin, is_free_molecule=True)  # type: ignore[arg-type]
        name = "".join(f"{x}{n if n > 1 else ''}" for x, n in reversed(free.counts.items()))
        return [
            self._ground_state(structure.name, covered, box),
            self._ground_state(f"{structure.name}: bare", bare, box),
            self._ask(f"free {name}", molecule),
        ]

    def _value(self, answers: list[Done]) -> float:
        first, *references = (x.result for x in answers)
        if self.quantity == "band_gap":
            return first["band_gap_eV"]
        atoms = len(answers[0].need.calculation.structure) if "per_atom" in self.quantity else 1
        return (first["energy_eV"] - sum(x["energy_eV"] for x in references)) / atoms

    def _extra(self, answers: list[Done], task: str) -> list[Done] | None:
        """Further jobs on the same geometries. Their failure does not cost the main result."""
        more = [self._following(x, task) for x in answers]
        self.notes += [str(x) for x in more if isinstance(x, Failed)]
        return None if None in more else [x for x in more if isinstance(x, Done)]

    def outcome(self, structure: Structure, objective: str) -> Outcome | None:
        try:
            found = _all_done(self._systems(structure))
            relaxed = found
            if found and self.quantity == "band_gap" and self.code.options.relax:
                found = _all_done([self._following(found[0], "gap")])
        except Failed as failure:
            return Outcome(failure=str(failure), may_retry=failure.may_retry)
        if not (found and relaxed):
            return None
        values, options = {objective: self._value(found)}, self.code.options
        self.notes += filter(None, [relaxed[0].result.get("mishap")])
        places = [x.result["metal_at"] for x in relaxed if x.result.get("metal_at")]
        if len(places) == 2 and (apart := math.dist(*places)) > SAME_SITE:
            self.notes.append(f"the metal lies {apart:.1f} Å from where it does with no adsorbate")
        if structure.charge and (density := surface_charge_density(structure)):
            values["surface_charge_C_m2"] = density
        window = getattr(options, "hse06_between", None)
        wants_hybrid = window and window[0] <= values[objective] <= window[1]
        hybrid = self._extra(relaxed, "hse06") if wants_hybrid else []
        tighter = self._extra(relaxed, "check") if getattr(options, "check_cutoff", None) else []
        if hybrid is None or tighter is None:
            return None
        if hybrid:
            values[HSE06] = self._value(hybrid)
        if len(tighter) == len(found):
            values[CUTOFF_SHIFT] = shift = self._value(tighter) - values[objective]
            if abs(shift) > CUTOFF_TOLERANCE:
                self.notes.append(f"a higher cutoff moves it by {shift:+.3f} eV")
        return Outcome(values, note="; ".join(self.notes))


def _all_done(answers: list[Answer]) -> list[Done] | None:
    for answer in answers:
        if isinstance(answer, Failed):
            raise answer
    return None if None in answers else [x for x in answers if isinstance(x, Done)]
