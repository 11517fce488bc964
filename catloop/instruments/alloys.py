"""Build and relax random fcc alloys and their (111) surfaces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from ase import Atoms
from ase.build import add_adsorbate, bulk, fcc111, molecule
from ase.calculators.calculator import CalculatorError
from ase.constraints import FixAtoms
from ase.filters import FrechetCellFilter
from ase.optimize import BFGS

from catloop.chemistry.elements import builtin_elements
from catloop.dft.calculators import calculator_named, set_up_problems

if TYPE_CHECKING:
    from catloop.instruments.ase import ASEInstrument

# The alloy's crystal, its bare surface, that surface with adsorbates, or the adsorbate's gas.
System = Literal["bulk", "slab", "covered", "gas"]

LAYER = (4, 4)  # atoms along each side
LAYERS = 3
BULK_ATOMS = 32
GAS_OF = {"H": "H2", "N": "N2", "O": "O2", "C": "C"}  # each adsorbate's reference
SITES = ((0, 0), (2, 0), (0, 2), (2, 2))  # a quarter of a monolayer, on fcc hollows
ADSORBATE_HEIGHT = 1.3  # Å above the top layer, at the start


class CalculationFailed(Exception):
    """A relaxation gave no energy that can be trusted."""


@dataclass(frozen=True)
class Alloys:
    """Computes the energies of compositions. A composition's amounts may have any sum."""

    options: "ASEInstrument.Options"
    adsorbate_count = len(SITES)  # on a covered slab

    def set_up_problems(self, elements: Sequence[str]) -> list[str]:
        """Say why alloys of these elements cannot be computed with these options."""
        needed = list(elements)
        if self.options.relative_to:
            needed.append(self.options.relative_to)
        if self.options.property == "adsorption_energy":
            if self.options.adsorbate not in GAS_OF:
                return [f"The adsorbate must be one of {', '.join(GAS_OF)}."]
            needed.append(self.options.adsorbate)
        return set_up_problems(self.options.calculator, self.options.settings, needed)

    def bulk_fractions(self, composition: Mapping[str, float]) -> dict[str, float]:
        """Give the atomic fractions that the bulk cell really has, with its whole atoms."""
        symbols = _symbols_for(composition, BULK_ATOMS)
        return {name: symbols.count(name) / BULK_ATOMS for name in sorted(set(symbols))}

    def compute(self, system: System, composition: Mapping[str, float]) -> dict[str, Any]:
        """Relax a system. Its "energy_eV" is of the whole cell for slabs, and else of one atom."""
        atoms = self._build(system, composition)
        atoms.calc = calculator_named(self.options.calculator, self.options.settings)
        movable = FrechetCellFilter(atoms, hydrostatic_strain=True) if system == "bulk" else atoms
        try:
            with BFGS(movable, logfile=None) as optimiser:
                converged = optimiser.run(self.options.fmax, self.options.steps)
            energy = float(atoms.get_potential_energy())
        except CalculatorError as error:
            raise CalculationFailed(f"the {system} calculation failed: {error}") from error
        if not converged or not np.isfinite(energy):
            raise CalculationFailed(
                f"the {system} relaxation did not converge in {self.options.steps} steps"
            )
        return {"energy_eV": energy / len(atoms) if system in ("bulk", "gas") else energy}

    def _build(self, system: System, composition: Mapping[str, float]) -> Atoms:
        if system == "gas":
            return molecule(GAS_OF[self.options.adsorbate], vacuum=6)
        if system == "bulk":
            return _bulk(composition)
        slab = _slab(composition)
        if system == "covered":
            for offset in SITES:
                add_adsorbate(slab, self.options.adsorbate, ADSORBATE_HEIGHT, "fcc", offset=offset)
        return slab


def _symbols_for(composition: Mapping[str, float], places: int) -> list[str]:
    """Fill the places with whole atoms in the nearest proportions, in one fixed shuffled order."""
    names = sorted(composition)
    exact = np.array([composition[name] for name in names]) * places / sum(composition.values())
    counts = np.floor(exact + 1e-6).astype(int)
    by_largest_remainder = np.argsort(counts - exact, kind="stable")
    counts[by_largest_remainder[: places - counts.sum()]] += 1
    return [str(name) for name in np.random.default_rng(0).permutation(np.repeat(names, counts))]


def _lattice_constant(composition: Mapping[str, float]) -> float:
    """In Å, by Vegard's law on each element's volume packed as fcc."""
    table = builtin_elements()
    constants = table.rows(list(composition))[:, table.properties.index("gs_est_fcc_latcnt")]
    return float(np.average(constants, weights=list(composition.values())))


def _bulk(composition: Mapping[str, float]) -> Atoms:
    atoms: Atoms = bulk("X", "fcc", a=_lattice_constant(composition), cubic=True).repeat(2)
    atoms.set_chemical_symbols(_symbols_for(composition, BULK_ATOMS))
    return atoms


def _slab(composition: Mapping[str, float]) -> Atoms:
    """Every layer has the whole composition. Only the top one relaxes."""
    slab: Atoms = fcc111("X", (*LAYER, LAYERS), a=_lattice_constant(composition), vacuum=8)
    symbols = _symbols_for(composition, LAYER[0] * LAYER[1])
    # Each layer is the same pattern shifted, so that like atoms do not stand in columns.
    layers = [np.roll(symbols, 5 * layer) for layer in range(LAYERS)]
    slab.set_chemical_symbols([symbol for layer in layers for symbol in layer])
    slab.set_constraint(FixAtoms(mask=slab.get_tags() > 1))
    return slab
