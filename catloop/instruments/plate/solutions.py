"""Share precursors out among solutions, for many samples at once.

Recipes and the search for candidates both rest on this arithmetic, so they cannot disagree.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from catloop.arrays import Bools, Floats, Ints
from catloop.instruments.plate.precursors import Precursor
from catloop.instruments.plate.supports import Support

ROUNDING = 1e-6  # a limit may be passed by this share of it
UNUSED = -1  # the solution of a precursor that a sample does not hold


class Solutions(NamedTuple):
    """How samples are made up, and what stands in the way.

    Each solution is numbered by the first precursor in it, so that all arrays have the shape
    (samples, precursors). A solution that is split is made `repeats` times over.
    """

    # For each precursor:
    solution: Ints
    portion: Floats  # mg of solid or uL of stock, in one repeat
    too_little: Bools
    surplus: Floats  # mmol of its element that the other precursors bring beyond what is wanted
    # For each solution:
    saturation: Floats  # its solids, as a multiple of what dissolves in one volume
    repeats: Floats
    stocks_ul: Floats  # in one repeat
    undissolved: Bools
    overfilled: Bools


@dataclass(frozen=True)
class Bench:
    """The precursors, in the order of addition, and the limits of weighing and pipetting."""

    precursors: tuple[Precursor, ...]
    smallest_mg: float
    smallest_ul: float
    most_impregnations: int
    slurry: bool

    def clash(self, first: Precursor, second: Precursor) -> bool:
        """Say whether two precursors of one step must be kept in different solutions."""
        return not self.slurry and first.step == second.step and first.clashes_with(second)

    def solutions(self, amounts: Floats, support: Support) -> Solutions:
        """Make up samples on one support.

        `amounts` are of the precursors' elements on the space's basis, shape (samples, precursors).
        """
        mmol, surplus = self._doses(amounts * support.mmol_per_unit)
        most_repeats = self.most_impregnations if support.grams else 1
        solution = self._shared_out(mmol > 0)
        whole = mmol * [each.quantity_per_mmol for each in self.precursors]
        saturation = _sums(whole * self._ul_to_dissolve_a_mg / support.volume_ul, solution)
        needed = np.maximum(np.ceil(saturation * (1 - ROUNDING)), 1)
        undissolved = needed > most_repeats
        repeats = np.where(undissolved, 1, needed)
        portion = whole / np.take_along_axis(repeats, solution, axis=1)
        smallest = np.where(self._is_stock, self.smallest_ul, self.smallest_mg)
        too_little = (mmol > 0) & (portion < smallest * (1 - ROUNDING))
        stocks_ul = _sums(portion * self._is_stock, solution)
        overfilled = stocks_ul > support.volume_ul * (1 + ROUNDING)
        return Solutions(
            solution,
            portion,
            too_little,
            surplus,
            saturation,
            repeats,
            stocks_ul,
            undissolved,
            overfilled,
        )

    def _doses(self, wanted: Floats) -> tuple[Floats, Floats]:
        """Return the mmol that each precursor must supply, and its element's surplus.

        K2RuCl5 brings potassium, so the potassium precursor supplies only the rest. The table is
        refused if that one brings something in its turn.
        """
        if not self._brought_along.any():
            return wanted, np.zeros(wanted.shape)
        doses = wanted - wanted @ self._brought_along
        doses[np.abs(doses) <= ROUNDING * wanted] = 0
        return np.maximum(doses, 0), np.maximum(-doses, 0)

    @cached_property
    def _brought_along(self) -> Floats:
        """For one mmol from the row's precursor, the mmol of the column's element that come too."""
        elements = [each.element for each in self.precursors]
        return np.array([[one.brings.get(x, 0.0) for x in elements] for one in self.precursors])

    @cached_property
    def _is_stock(self) -> Bools:
        return np.array([each.is_stock for each in self.precursors], dtype=bool)

    @cached_property
    def _ul_to_dissolve_a_mg(self) -> Floats:
        """Zero for what need not dissolve, and vast for what does not."""
        g_per_l = np.array([each.solubility_g_per_l for each in self.precursors])
        must_dissolve = ~self._is_stock & (not self.slurry)
        return np.where(must_dissolve, 1000 / np.maximum(g_per_l, 1e-12), 0)

    @cached_property
    def _clashes(self) -> Bools:
        """Shape (precursors, precursors)."""
        pairs = [[self.clash(one, other) for other in self.precursors] for one in self.precursors]
        return np.array(pairs, dtype=bool)

    def _shared_out(self, is_used: Bools) -> Ints:
        """Put each precursor in the first solution of its step that holds nothing against it."""
        solution = np.full(is_used.shape, UNUSED)
        steps = np.array([each.step for each in self.precursors])
        for column, step in enumerate(steps):
            rows = np.flatnonzero(is_used[:, column])
            solution[rows, column] = column  # a solution of its own is always open to it
            so_far = solution[rows, : column + 1]
            is_open = (so_far == np.arange(column + 1)) & (steps[: column + 1] == step)
            row, rival = np.nonzero((so_far[:, :column] != UNUSED) & self._clashes[column, :column])
            is_open[row, so_far[row, rival]] = False
            solution[rows, column] = is_open.argmax(axis=1)
        return solution


def _sums(values: Floats, solution: Ints) -> Floats:
    """Add up the precursors' values within each solution."""
    totals = np.zeros(values.shape)
    rows, columns = np.nonzero(values)
    np.add.at(totals, (rows, solution[rows, columns]), values[rows, columns])
    return totals
