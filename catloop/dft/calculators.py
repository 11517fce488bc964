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

WEIGHTS_SUFFIXES = (".pt", ".safetensors")
HEAVIEST_IN_XTB = 86  # radon


class PotentialCalculator(Calculator):
    """Any of catloop's potentials. It reads `charge` and `proton` from the atoms' `info`."""

    implemented_properties = ["energy", "free_energy", "forces"]

    def __init__(self, potential: "Potential") -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.potential = potential

    def check_state(self, atoms: Atoms, tol: float = 1e-15) -> list[str]:
        """Count a change of `info` too, which ASE does not, since it holds the charge."""
        changes = list(super().check_state(atoms, tol))  # type: ignore[no-untyped-call]
        if self.atoms is None or str(self.atoms.info) != str(atoms.info):
            changes.append("info")
        return changes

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
    """Make a calculator with `settings` as its arguments.

    `name` is one that ASE knows, "tblite", "sevennet", a file of weights, or "module:Class". Only
    tblite is given `charge` and `multiplicity`; others find the charge in the atoms' `info`.
    """
    if name.lower() == "tblite":
        with missing_extra("tblite"):
            from catloop.dft.xtb import XTB
        return XTB(charge, multiplicity, **settings)
    file, _, _task = name.partition("#")
    if name.lower() == "sevennet" or Path(file).suffix in WEIGHTS_SUFFIXES:
        from catloop.agents.potentials.potential import Potential

        return PotentialCalculator(Potential.load(name, **settings))
    if ":" in name:
        return pkgutil.resolve_name(name)(**settings)
    return get_calculator_class(name.lower())(**settings)


def set_up_problems(
    name: str, settings: Mapping[str, Any], elements: list[str], *, charged: bool = False
) -> list[str]:
    """Say why this calculator cannot compute these elements, or cannot with a charge.

    A wrong setting must stop the batch, and not mark each of its candidates as failed.
    """
    try:
        calculator = calculator_named(name, settings)
    except Exception as error:  # each calculator has its own ways to be missing
        return [f'The calculator "{name}" cannot be set up: {error}']

    known_elements = SYMBOLS[1:]
    takes_charge = ":" in name  # a user's own class is trusted to
    if name.lower() == "emt":
        from ase.calculators.emt import parameters

        known_elements = list(parameters)
    elif name.lower() == "tblite":
        known_elements = SYMBOLS[1 : HEAVIEST_IN_XTB + 1]
        takes_charge = True
    elif isinstance(calculator, PotentialCalculator):
        card = calculator.potential.card
        if card.kind != "total":
            return [f"{name} gives adsorption energies, and the instrument needs total ones."]
        known_elements = card.elements or known_elements
        takes_charge = card.knows_charge

    problems = []
    if charged and not takes_charge:
        problems.append(f'The calculator "{name}" would ignore the charge.')
    for element in elements:
        if element not in known_elements:
            problems.append(f'The calculator has no parameters for "{element}".')
    return problems
