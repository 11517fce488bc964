"""[results]: how the lab's files are to be read."""

from typing import Literal, Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from catloop.spec.section import Section

Basis = Literal["mole fraction", "mol%", "wt%", "mmol/g"]


class ResultsSpec(Section):
    columns: dict[str, str] = {}  # catloop's name: the file's heading
    ignore: tuple[str, ...] = ()
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    formula: str | None = None  # a column of names or formulas
    slots: tuple[str, ...] = ()  # columns such as M1, M2, M3
    amounts: tuple[str, ...] = ()  # one for each slot
    leave_out: tuple[str, ...] = ()  # parts of a formula that are not inputs, such as O
    basis: Basis | None = None
    conditions: tuple[str, ...] = ()  # columns that vary between measurements of one sample
    grid: str | None = None  # the objective that a plate-shaped grid holds
    read: PositiveInt | None = None  # which grid, where a file has several
    tolerance: PositiveFloat = 0.25

    @model_validator(mode="after")
    def _one_notation(self) -> Self:
        if self.formula and self.slots:
            raise ValueError("give formula or slots, not both.")
        if self.amounts and len(self.amounts) != len(self.slots):
            raise ValueError("amounts must name one column for each of slots.")
        return self
