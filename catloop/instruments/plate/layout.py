"""Where samples stand: a numbered rack, or lettered rows and numbered columns."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from catloop.errors import SpecError
from catloop.instruments.instrument import Order

RACK_WIDTH = 10  # only for the picture
MOST_COLUMNS = 100

# Rows and columns of standard plates and racks, by their number of wells.
GRIDS = {6: (2, 3), 12: (3, 4), 15: (3, 5), 24: (4, 6), 48: (6, 8), 96: (8, 12), 384: (16, 24)}
_USUAL_LABWARE = {
    24: "corning_24_wellplate_3.4ml_flat",
    48: "corning_48_wellplate_1.6ml_flat",
    96: "corning_96_wellplate_360ul_flat",
    384: "corning_384_wellplate_112ul_flat",
}


@dataclass(frozen=True)
class Layout:
    """The places that a batch's samples can take."""

    rows: int
    columns: int
    positions: list[str]  # row by row
    labware: str | None = None  # Opentrons' name for it, such as nest_96_wellplate_200ul_flat

    @property
    def capacity_ul(self) -> float | None:
        """What one well holds, if the labware's name says so."""
        volume = re.search(r"_(\d+(?:\.\d+)?)(ul|ml)(?:_|$)", self.labware or "")
        if volume is None:
            return None
        return float(volume[1]) * (1000 if volume[2] == "ml" else 1)

    def fits_labware(self, position: str) -> bool:
        """Say whether the labware has this place, as far as its name tells."""
        count = re.search(r"_(\d+)_", self.labware or "")
        if count is None:
            return True
        wells = int(count[1])
        if position.isdecimal():
            return int(position) <= wells
        return wells not in GRIDS or position in well_names(*GRIDS[wells])

    def in_order(self, orders: Sequence[Order]) -> list[Order]:
        """Sort samples by their positions, row by row."""
        place = {position: index for index, position in enumerate(self.positions)}
        return sorted(orders, key=lambda order: place.get(order.position, len(place)))


def well_names(rows: int, columns: int) -> list[str]:
    """Return A1, A2 and so on, row by row."""
    numbers = range(1, columns + 1)
    return [f"{letter}{number}" for letter in ascii_uppercase[:rows] for number in numbers]


def layout_of(given: str | int | tuple[int, int], batch_size: int, labware: str | None) -> Layout:
    """Build the layout that [instrument] names: "rack", a number of wells, or rows and columns."""
    if isinstance(given, str):
        columns = min(batch_size, max(RACK_WIDTH, math.isqrt(batch_size)))
        numbers = [str(number) for number in range(1, batch_size + 1)]
        return Layout(math.ceil(batch_size / columns), columns, numbers, labware)
    if isinstance(given, int):
        rows, columns = GRIDS[given]
        labware = labware or _USUAL_LABWARE[given]
    else:
        rows, columns = given
    if rows > len(ascii_uppercase) or columns > MOST_COLUMNS:
        raise SpecError(
            f"a layout has at most {len(ascii_uppercase)} rows and {MOST_COLUMNS} columns."
        )
    if batch_size > rows * columns:
        raise SpecError(
            f"a batch of {batch_size} does not fit the layout's {rows * columns} places."
        )
    return Layout(rows, columns, well_names(rows, columns), labware)
