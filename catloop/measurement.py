"""One measured value, with the qualifier that says how far to believe it."""

import math
from typing import NamedTuple

EXACT, BELOW, ABOVE, INVALID = "", "below", "above", "invalid"


class Measurement(NamedTuple):
    property: str
    value: float | None  # the limit if below or above; None if none was given, or invalid
    qualifier: str = EXACT
    conditions: str = ""  # canonical JSON of the conditions it was measured under
    uncertainty: float | None = None  # the ± that came with the value, in its unit

    @classmethod
    def of(cls, name: str, value: float) -> "Measurement":
        return cls(name, float(value)) if math.isfinite(value) else cls(name, None, INVALID)

    def same_as(self, other: "Measurement") -> bool:
        """Spreadsheets drop the last digits of a number when they save it."""
        if self.value is None or other.value is None:
            return self == other
        alike = self._replace(value=other.value, uncertainty=other.uncertainty) == other
        return alike and math.isclose(self.value, other.value, rel_tol=1e-6)

    def __str__(self) -> str:
        if self.value is None:
            return "n.d." if self.qualifier == BELOW else INVALID
        return {BELOW: "<", ABOVE: ">"}.get(self.qualifier, "") + f"{self.value:.10g}"
