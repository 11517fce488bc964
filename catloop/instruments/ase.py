"""Compute each composition as an fcc alloy with an ASE calculator. Structures become jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

from catloop.canonical import digest
from catloop.errors import SpecError
from catloop.instruments.instrument import Instrument, Jobs, Lab, Order, Outcome
from catloop.instruments.jobs.codes import ASEJobInstrument
from catloop.spaces.space import Space

if TYPE_CHECKING:
    from catloop.instruments.alloys import Alloys, System


class ASEInstrument(Instrument):
    """Computes a composition's adsorption or mixing energy, in eV, inside the step."""

    result_unit = "eV"

    @dataclass(frozen=True)
    class Options:
        """The keys of [instrument] where the candidates are compositions."""

        calculator: str = "emt"  # a name that ASE knows, or "module:Class"
        settings: dict[str, Any] = field(default_factory=dict)  # the calculator's arguments
        property: Literal["adsorption_energy", "mixing_energy"] = "adsorption_energy"
        adsorbate: str = "O"
        relative_to: str | None = None  # an element whose value is subtracted
        fmax: float = 0.05  # eV/Å
        steps: int = 300

    @classmethod
    def for_space(cls, space: Space) -> type[Instrument]:
        return ASEJobInstrument if space.schema.has_structures else cls

    def __init__(self, options: Any, lab: Lab) -> None:
        super().__init__(options, lab)
        schema = lab.space.schema
        if not schema.components or schema.conditions or len(lab.spec.objectives) > 1:
            raise SpecError(
                "the ase instrument takes compositions with no conditions, and one objective."
            )

    @property
    def settings_hash(self) -> str:
        # Stores hold this hash. A new option may join it only when it is not at its default.
        options = self.options
        return digest(
            {
                "calculator": options.calculator,
                "settings": options.settings,
                "property": options.property,
                "adsorbate": options.adsorbate,
                "relative_to": options.relative_to,
                "fmax": options.fmax,
                "steps": None,
            }
        )

    @cached_property
    def _alloys(self) -> "Alloys":
        from catloop.instruments.alloys import Alloys  # imports ASE

        return Alloys(self.options)

    def problems(self, orders: Sequence[Order]) -> list[str]:
        elements = {name for order in orders for name in order.candidate.composition}
        return self._alloys.set_up_problems(sorted(elements))

    def collect(self, order: Order, jobs: Jobs) -> Outcome:
        from catloop.instruments.alloys import CalculationFailed

        composition = order.candidate.composition
        if not composition:
            return Outcome(failure="a blank has no atoms to compute")
        try:
            reference = 0.0
            if self.options.relative_to:
                reference = self._value({self.options.relative_to: 1.0}, jobs)
            return Outcome({self.lab.spec.lead: self._value(composition, jobs) - reference})
        except CalculationFailed as error:
            return Outcome(failure=str(error))

    def _value(self, composition: dict[str, float], jobs: Jobs) -> float:
        """The mixing energy of one atom, or the adsorption energy of one adsorbate."""
        if self.options.property == "mixing_energy":
            mixed = self._energy("bulk", composition, jobs)
            unmixed = sum(
                fraction * self._energy("bulk", {element: 1.0}, jobs)
                for element, fraction in self._alloys.bulk_fractions(composition).items()
            )
            return mixed - unmixed
        covered = self._energy("covered", composition, jobs)
        bare = self._energy("slab", composition, jobs)
        return (covered - bare) / self._alloys.adsorbate_count - self._energy("gas", {}, jobs)

    def _energy(self, system: "System", composition: dict[str, float], jobs: Jobs) -> float:
        description = {"kind": system, "composition": composition, "settings": self.settings_hash}
        result = jobs.run_once(description, partial(self._alloys.compute, system, composition))
        return float(result["energy_eV"])
