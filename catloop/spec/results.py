"""[results]: how the lab's files are to be read."""

from typing import Any, Literal, Self

from pydantic import PositiveFloat, PositiveInt, field_validator, model_validator

from catloop.spec.section import Section

Basis = Literal["mole fraction", "mol%", "wt%", "mmol/g"]
Treatment = Literal["read", "skip"]


class ResultsSpec(Section):
    """The user's word on what a file leaves open. docs/results.md describes each key."""

    columns: dict[str, str] = {}  # catloop's name: the file's heading
    ignore: tuple[str, ...] = ()
    units: dict[str, str] = {}  # catloop's name: its unit in the file, where the file does not say
    sheet: tuple[str, ...] = ()  # "*" is every visible sheet
    hidden: Treatment | None = None  # rows that a worksheet hides
    struck: Treatment | None = None  # rows and results that are struck through
    summaries: Treatment | None = None  # rows that may be averages or totals
    allow: tuple[str, ...] = ()  # elements and levels outside the space that are really meant
    decimal: Literal[".", ","] | None = None
    formula: str | None = None  # a column of names or formulas
    slots: tuple[str, ...] = ()  # columns such as M1, M2, M3
    amounts: tuple[str, ...] = ()  # one for each slot
    leave_out: tuple[str, ...] = ()  # parts of a formula that are not inputs, such as O
    basis: Basis | None = None
    normalize: bool = False  # whether loadings may be reduced to the ratios of a mixture
    conditions: tuple[str, ...] = ()  # columns that vary between measurements of one sample
    grid: str | None = None  # the objective that a plate-shaped grid holds
    read: tuple[PositiveInt, ...] = ()  # which tables or which grid, where a file has several
    tolerance: PositiveFloat = 0.25

    @field_validator("sheet", "read", "ignore", "allow", "conditions", "leave_out", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        if given is None:
            return ()
        return (given,) if isinstance(given, str | int) else given

    @model_validator(mode="after")
    def _one_notation(self) -> Self:
        if self.formula and self.slots:
            raise ValueError("give formula or slots, not both.")
        if self.amounts and len(self.amounts) != len(self.slots):
            raise ValueError("amounts must name one column for each of slots.")
        return self
