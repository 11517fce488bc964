"""One measured value, with the qualifier that says how far to believe it."""

import math
from typing import NamedTuple

EXACT, BELOW, ABOVE, INVALID = "", "below", "above", "invalid"


class Measurement(NamedTuple):
    """One value of an objective, or of a further property, in its declared unit."""

    property: str
    value: float | None  # the limit if below or above; None if none was given, or invalid
    qualifier: str = EXACT
    conditions: str = ""  # canonical JSON of the conditions it was measured under
    uncertainty: float | None = None  # the ± that came with the value, in its unit

    @classmethod
    def of(cls, name: str, value: float) -> "Measurement":
        """Take a number that an instrument gave. NaN and infinity are invalid."""
        return cls(name, float(value)) if math.isfinite(value) else cls(name, None, INVALID)

    def repeats(self, stored: "Measurement") -> bool:
        """Say whether this is the stored measurement, perhaps as a spreadsheet saved it again.

        Spreadsheets drop the last digits of a long number, but keep at least seven.
        """
        own = self.property, self.qualifier, self.conditions
        if own != (stored.property, stored.qualifier, stored.conditions):
            return False
        if self.value is None or stored.value is None or self.value == stored.value:
            return self.value == stored.value
        if not math.isclose(self.value, stored.value, rel_tol=1e-6):
            return False
        shortened = (float(f"{stored.value:.{digits}g}") for digits in range(7, 13))
        return any(math.isclose(self.value, each, rel_tol=1e-11) for each in shortened)

    def __str__(self) -> str:
        if self.value is None:
            return "n.d." if self.qualifier == BELOW else INVALID
        return {BELOW: "<", ABOVE: ">"}.get(self.qualifier, "") + f"{self.value:.10g}"
