"""Decide which stored values a correction stands in the place of. The others must stay."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from catloop.campaign.ingest.comparison import Comparison, Given, Slot, slot_of
from catloop.campaign.ingest.origins import Origins, is_distinctive
from catloop.measurement import Measurement
from catloop.results.entries import Entry
from catloop.store.snapshot import StoredMeasurement

SAY_WHICH = "Say which this is: --changed correction, or --changed replicate."
MUCH_NEARER = 5  # times, than the next nearest
MOST_IN_A_ROW = 40  # measurements; a longer entry is a series, whose rows tell themselves apart

Clue = Callable[[StoredMeasurement], bool]  # to the value that a correction is meant for


def replaced_by(
    entry: Entry, found: Comparison, origins: Origins
) -> list[StoredMeasurement] | None:
    """Return the stored values that the new ones correct, or None if that cannot be told."""
    new_in: dict[Slot, list[Given]] = defaultdict(list)
    for row, measurement in found.new:
        new_in[slot_of(measurement)].append((row, measurement))
    stored_in: dict[Slot, list[StoredMeasurement]] = defaultdict(list)
    for stored in found.contradicted:
        stored_in[slot_of(stored.measurement)].append(stored)
    old_rows = _rows_with_a_value_of(entry, found)
    clues: list[Clue] = [
        lambda stored: (stored.ingest_id, stored.source_row) in old_rows,
        lambda stored: stored.ingest_id in origins.versions,
        lambda stored: stored.ingest_id in origins.namesakes,
    ]
    replaced = []
    for slot, stored_values in stored_in.items():
        meant = _meant_in_slot(new_in[slot], stored_values, clues)
        if meant is None:
            return None
        replaced += meant
    return replaced


def _rows_with_a_value_of(entry: Entry, found: Comparison) -> set[tuple[int | None, int | None]]:
    """Return the ingest and row of each stored value that the entry gives too, twins included."""
    if len(entry.measurements) > MOST_IN_A_ROW:
        return set()
    return {
        (stored.ingest_id, stored.source_row)
        for stored in found.repeated + found.left_out
        if is_distinctive(stored)
        and any(given.repeats(stored.measurement) for _, given in entry.measurements)
    }


def _meant_in_slot(
    new: list[Given], stored: list[StoredMeasurement], clues: list[Clue]
) -> list[StoredMeasurement] | None:
    """Narrow the stored values down by each clue in turn, the surest first."""
    for clue in clues:
        stored = list(filter(clue, stored)) or stored
    if len(stored) <= len(new):
        return stored
    if len(new) == 1 and (meant := clearly_meant(new[0][1], stored)):
        return [meant]
    return None


def clearly_meant(
    correction: Measurement, stored: Sequence[StoredMeasurement]
) -> StoredMeasurement | None:
    """Of several replicates, return the one that a correction only touches up, if there is one.

    Nearness says nothing if another is far off, since that one may be the slip of the pen.
    """
    value = correction.value
    numbers = [each.measurement.value for each in stored]
    if not value or len(stored) < 2 or not all(x and 0.5 < x / value < 2 for x in numbers):
        return None
    distance = {each: abs((each.measurement.value or 0) - value) for each in stored}
    nearest, second, *_ = sorted(stored, key=distance.__getitem__)
    return nearest if MUCH_NEARER * distance[nearest] <= distance[second] else None
