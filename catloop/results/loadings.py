"""Notice where turning a file's amounts into the space's would make different catalysts one."""

import math

from catloop.canonical import canonical
from catloop.chemistry.bases import MOLE_FRACTION, PER_GRAM, WEIGHT_PERCENT, converted
from catloop.results.names import ReadingContext
from catloop.spaces.parameters.composition import Amounts
from catloop.tables.numbers import Ambiguity

SAME_TOTAL = 0.05  # loadings within this share of each other are one nominal loading
_NORMALIZE = (
    "A mixtures space keeps only ratios, so the total loading would be discarded. If it does not "
    "matter, set [results] normalize = true; otherwise use a space with a basis of mmol/g."
)


class Loadings:
    """Compares the rows of one block. The first row that differs raises Ambiguity."""

    def __init__(self, context: ReadingContext) -> None:
        self._keeps_only_ratios = context.composition.basis == MOLE_FRACTION
        self._is_settled = context.mapping.normalize or not context.recorded
        self._first: tuple[int, float, float] | None = None  # row, total, and total in mmol/g
        self._constant = {"total", "moles"}
        self._formulas: dict[object, tuple[int, str, float]] = {}
        self._examples: dict[bool, str] = {}

    def note_loading(self, row: int, amounts: Amounts, basis: str) -> None:
        """Take in amounts in wt% or mmol/g. Their total must stay the same, by weight or moles."""
        if self._is_settled:
            return
        total = moles = sum(amounts.values())
        if basis == WEIGHT_PERCENT and total < 100:
            moles = sum(converted(amounts, basis, PER_GRAM).values())
        self._first = self._first or (row, total, moles)
        first_row, first_total, first_moles = self._first
        if not math.isclose(total, first_total, rel_tol=SAME_TOTAL):
            self._constant.discard("total")
        if not math.isclose(moles, first_moles, rel_tol=SAME_TOTAL):
            self._constant.discard("moles")
        if not self._constant:
            self._is_settled = True  # it is said once
            raise Ambiguity(
                f"the amounts sum to {total:.4g} {basis}, but to {first_total:.4g} in row "
                f"{first_row}. {_NORMALIZE}"
            )

    def note_formula(self, row: int, text: str, written: Amounts, amounts: Amounts) -> None:
        """Take in a formula with bare numbers: as they are `written`, and as they were read."""
        if self._keeps_only_ratios:
            self._refuse_one_ratio_at_two_totals(row, text, written, amounts)
        else:
            self._refuse_counts_among_amounts(text, counts_slots=written != amounts)

    def _refuse_one_ratio_at_two_totals(
        self, row: int, text: str, written: Amounts, amounts: Amounts
    ) -> None:
        total = sum(written.values())
        if self._is_settled or any(math.isclose(total, x, rel_tol=SAME_TOTAL) for x in (1, 100)):
            return
        ratio = frozenset((name, canonical(amount)) for name, amount in amounts.items())
        first_row, first_text, first_total = self._formulas.setdefault(ratio, (row, text, total))
        if not math.isclose(total, first_total, rel_tol=SAME_TOTAL):
            self._is_settled = True
            raise Ambiguity(
                f'"{text}" has the ratio of "{first_text}" in row {first_row}. {_NORMALIZE}'
            )

    def _refuse_counts_among_amounts(self, text: str, *, counts_slots: bool) -> None:
        if counts_slots in self._examples:
            return
        self._examples[counts_slots] = text
        if len(self._examples) == 2:
            raise Ambiguity(
                f'the numbers in "{self._examples[False]}" are amounts, while those in '
                f'"{self._examples[True]}" could count slots. If all are amounts, give their unit '
                "as [results] basis."
            )
