"""Build and relax random fcc alloys and their (111) surfaces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from ase import Atoms
from ase.build import add_adsorbate, bulk, fcc111, molecule
from ase.calculators.calculator import CalculatorError
from ase.constraints import FixAtoms
from ase.filters import FrechetCellFilter
from ase.optimize import BFGS

from catloop.chemistry.elements import builtin_elements
from catloop.dft.calculators import calculator_named, set_up_problems

LAYER = (4, 4)
LAYERS = 3
BULK_ATOMS = 32
ADSORBATES = {"H": "H2", "N": "N2", "O": "O2", "C": None}  # and the gas that each comes from
SITES = ((0, 0), (2, 0), (0, 2), (2, 2))  # a quarter of a monolayer, on fcc hollows


class CalculationFailed(Exception):
    pass


@dataclass(frozen=True)
class Alloys:
    options: Any
    sites = len(SITES)

    def set_up_problems(self, elements: Sequence[str]) -> list[str]:
        needed = [*elements, *filter(None, [self.options.relative_to])]
        if self.options.property == "adsorption_energy":
            if self.options.adsorbate not in ADSORBATES:
                return [f"The adsorbate must be one of {', '.join(ADSORBATES)}."]
            needed.append(self.options.adsorbate)
        return set_up_problems(self.options.calculator, self.options.settings, needed)

    def bulk_fractions(self, composition: Mapping[str, float]) -> dict[str, float]:
        symbols = _shared_out(composition, BULK_ATOMS)
        return {name: symbols.count(name) / BULK_ATOMS for name in sorted(set(symbols))}

    def compute(self, kind: str, composition: Mapping[str, float]) -> dict[str, Any]:
        """The energy is of the whole cell for a slab, and of one atom for bulk and gas."""
        if kind == "gas":
            atoms = molecule(ADSORBATES[self.options.adsorbate] or self.options.adsorbate, vacuum=6)
        else:
            atoms = _bulk(composition) if kind == "bulk" else _slab(composition)
        if kind == "covered":
            for offset in SITES:
                add_adsorbate(atoms, self.options.adsorbate, 1.3, "fcc", offset=offset)
        atoms.calc = calculator_named(self.options.calculator, self.options.settings)
        movable = FrechetCellFilter(atoms, hydrostatic_strain=True) if kind == "bulk" else atoms
        try:
            with BFGS(movable, logfile=None) as optimiser:
                converged = optimiser.run(self.options.fmax, self.options.steps)
            energy = float(atoms.get_potential_energy())
        except CalculatorError as error:
            raise CalculationFailed(f"the {kind} calculation failed: {error}") from error
        if not converged or not np.isfinite(energy):
            raise CalculationFailed(
                f"the {kind} relaxation did not converge in {self.options.steps} steps"
            )
        return {"energy_eV": energy / len(atoms) if kind in ("bulk", "gas") else energy}


def _shared_out(composition: Mapping[str, float], places: int) -> list[str]:
    """Whole atoms in the nearest proportions, in one fixed shuffled order."""
    names = sorted(composition)
    exact = np.array([composition[name] for name in names]) * places / sum(composition.values())
    counts = np.floor(exact + 1e-6).astype(int)
    counts[np.argsort(counts - exact, kind="stable")[: places - counts.sum()]] += 1
    return [str(name) for name in np.random.default_rng(0).permutation(np.repeat(names, counts))]


def _lattice_constant(composition: Mapping[str, float]) -> float:
    """Vegard's law, on each element's volume packed as fcc."""
    table = builtin_elements()
    constants = table.rows(list(composition))[:, table.properties.index("gs_est_fcc_latcnt")]
    return float(np.average(constants, weights=list(composition.values())))


def _bulk(composition: Mapping[str, float]) -> Atoms:
    atoms: Atoms = bulk("X", "fcc", a=_lattice_constant(composition), cubic=True).repeat(2)
    atoms.set_chemical_symbols(_shared_out(composition, BULK_ATOMS))
    return atoms


def _slab(composition: Mapping[str, float]) -> Atoms:
    """Every layer has the whole composition. Only the top one relaxes."""
    slab: Atoms = fcc111("X", (*LAYER, LAYERS), a=_lattice_constant(composition), vacuum=8)
    layer = _shared_out(composition, LAYER[0] * LAYER[1])
    slab.set_chemical_symbols([name for i in range(LAYERS) for name in np.roll(layer, 5 * i)])
    slab.set_constraint(FixAtoms(mask=slab.get_tags() > 1))
    return slab
