"""Where samples stand: a numbered rack, or lettered rows and numbered columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from catloop.errors import SpecError
from catloop.instruments.instrument import Order

RACK_WIDTH = 10  # only for the picture
MOST_COLUMNS = 100


@dataclass(frozen=True)
class Layout:
    rows: int
    columns: int
    positions: list[str]  # row by row
    capacity_ul: float | None = None
    labware: str | None = None  # Opentrons' name for it

    def in_order(self, orders: Sequence[Order]) -> list[Order]:
        place = {position: i for i, position in enumerate(self.positions)}
        return sorted(orders, key=lambda order: place.get(order.position, len(place)))


_PLATES = {
    24: (4, 6, 3400, "corning_24_wellplate_3.4ml_flat"),
    48: (6, 8, 1600, "corning_48_wellplate_1.6ml_flat"),
    96: (8, 12, 360, "corning_96_wellplate_360ul_flat"),
    384: (16, 24, 112, "corning_384_wellplate_112ul_flat"),
}


def layout_of(given: str | int | tuple[int, int], batch_size: int) -> Layout:
    if isinstance(given, str):
        columns = min(batch_size, max(RACK_WIDTH, int(batch_size**0.5)))
        return Layout(-(-batch_size // columns), columns, [str(i + 1) for i in range(batch_size)])
    rows, columns, capacity, labware = (
        _PLATES[given] if isinstance(given, int) else (*given, None, None)
    )
    if rows > len(ascii_uppercase) or columns > MOST_COLUMNS:
        raise SpecError(
            f"a layout has at most {len(ascii_uppercase)} rows and {MOST_COLUMNS} columns."
        )
    if batch_size > rows * columns:
        raise SpecError(
            f"a batch of {batch_size} does not fit the layout's {rows * columns} places."
        )
    wells = [
        f"{letter}{number + 1}" for letter in ascii_uppercase[:rows] for number in range(columns)
    ]
    return Layout(rows, columns, wells, capacity, labware)
