"""ASE calculators by name."""

import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ase import Atoms
from ase.calculators.calculator import Calculator, all_changes, get_calculator_class

from catloop.atomistic.conversion import from_atoms
from catloop.atomistic.structure import SYMBOLS
from catloop.errors import missing_extra

if TYPE_CHECKING:
    from catloop.agents.potentials.potential import Potential

WEIGHTS = (".pt", ".safetensors")


class PotentialCalculator(Calculator):
    """Any of catloop's potentials. It reads `charge` and `proton` from the atoms' `info`."""

    implemented_properties = ["energy", "free_energy", "forces"]

    def __init__(self, potential: "Potential") -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.potential = potential

    def check_state(self, atoms: Atoms, tol: float = 1e-15) -> list[str]:
        same = self.atoms is not None and str(self.atoms.info) == str(atoms.info)
        return [*super().check_state(atoms, tol), *([] if same else ["info"])]  # type: ignore[no-untyped-call]

    def calculate(
        self, atoms: Atoms | None = None, properties: Any = (), system_changes: Any = all_changes
    ) -> None:
        super().calculate(atoms, properties, system_changes)  # type: ignore[no-untyped-call]
        assert self.atoms is not None
        [energy], [forces] = self.potential.predict([from_atoms(self.atoms)])
        self.results = {"energy": energy, "free_energy": energy, "forces": forces}


def calculator_named(
    name: str, settings: Mapping[str, Any], charge: int = 0, multiplicity: int | None = None
) -> Any:
    """One that ASE knows, "tblite", "sevennet", a file of weights, or "module:Class"."""
    if name.lower() == "tblite":
        with missing_extra("tblite"):
            from catloop.dft.xtb import XTB
        return XTB(charge, multiplicity, **settings)
    if name.lower() == "sevennet" or Path(name.partition("#")[0]).suffix in WEIGHTS:
        from catloop.agents.potentials.potential import Potential

        return PotentialCalculator(Potential.load(name, **settings))
    make = pkgutil.resolve_name(name) if ":" in name else get_calculator_class(name.lower())
    return make(**settings)


def set_up_problems(
    name: str, settings: Mapping[str, Any], elements: list[str], charged: bool = False
) -> list[str]:
    """A wrong setting must stop the batch, not mark each of its candidates as failed."""
    try:
        calculator = calculator_named(name, settings)
    except Exception as error:  # each calculator has its own ways to be missing
        return [f'The calculator "{name}" cannot be set up: {error}']
    known, takes_charge = SYMBOLS[1:], ":" in name
    if name.lower() == "emt":
        from ase.calculators.emt import parameters

        known = list(parameters)
    elif name.lower() == "tblite":
        known, takes_charge = SYMBOLS[1:87], True
    elif isinstance(calculator, PotentialCalculator):
        card = calculator.potential.card
        known, takes_charge = card.elements or known, card.knows_charge
        if card.kind != "total":
            return [f"{name} gives adsorption energies, and the instrument needs total ones."]
    blind = [f'The calculator "{name}" would ignore the charge.'] * (charged and not takes_charge)
    return blind + [
        f'The calculator has no parameters for "{x}".' for x in elements if x not in known
    ]
