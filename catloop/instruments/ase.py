"""Compute each composition as an fcc alloy with an ASE calculator. Structures become jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from catloop.canonical import digest
from catloop.errors import SpecError
from catloop.instruments.instrument import Instrument, Jobs, Lab, Order, Outcome
from catloop.instruments.jobs.codes import ASEJobInstrument
from catloop.spaces.space import Space

if TYPE_CHECKING:
    from catloop.instruments.alloys import Alloys


class ASEInstrument(Instrument):
    @dataclass(frozen=True)
    class Options:
        calculator: str = "emt"  # a name that ASE knows, or "module:Class"
        settings: dict[str, Any] = field(default_factory=dict)
        property: Literal["adsorption_energy", "mixing_energy"] = "adsorption_energy"
        adsorbate: str = "O"
        relative_to: str | None = None  # an element whose value is subtracted
        fmax: float = 0.05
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
        return digest(
            {
                x: getattr(self.options, x)
                for x in ("calculator", "settings", "property", "adsorbate", "relative_to", "fmax")
            }
            | {"steps": None}
        )

    def _alloys(self) -> "Alloys":
        from catloop.instruments.alloys import Alloys  # imports ASE

        return Alloys(self.options)

    def problems(self, orders: Sequence[Order]) -> list[str]:
        elements = {name for order in orders for name in order.candidate.composition}
        return self._alloys().set_up_problems(sorted(elements))

    def collect(self, order: Order, jobs: Jobs) -> Outcome:
        from catloop.instruments.alloys import CalculationFailed

        alloys, composition = self._alloys(), order.candidate.composition
        if not composition:
            return Outcome(failure="a blank has no atoms to compute")

        def energy(kind: str, of: dict[str, float]) -> float:
            description = {"kind": kind, "composition": of, "settings": self.settings_hash}
            return float(jobs.run_once(description, partial(alloys.compute, kind, of))["energy_eV"])

        def value(of: dict[str, float]) -> float:
            if self.options.property == "mixing_energy":
                made = alloys.bulk_fractions(of)
                return energy("bulk", of) - sum(
                    x * energy("bulk", {name: 1.0}) for name, x in made.items()
                )
            return (energy("covered", of) - energy("slab", of)) / alloys.sites - energy("gas", {})

        try:
            offset = value({self.options.relative_to: 1.0}) if self.options.relative_to else 0.0
            return Outcome({self.lab.spec.lead: value(composition) - offset})
        except CalculationFailed as error:
            return Outcome(failure=str(error))
