"""Decide which stored values a correction stands in the place of. The others must stay."""

from collections import defaultdict
from collections.abc import Sequence

from catloop.campaign.ingest.comparison import Comparison, Given, Slot, slot_of
from catloop.campaign.ingest.origins import Origins
from catloop.measurement import Measurement
from catloop.store.snapshot import StoredMeasurement

SAY_WHICH = "Say which this is: --changed correction, or --changed replicate."
MUCH_NEARER = 5  # times, than the next nearest


def replaced_by(found: Comparison, origins: Origins) -> list[StoredMeasurement] | None:
    """Return the stored values that the new ones correct, or None if that cannot be told."""
    new_in: dict[Slot, list[Given]] = defaultdict(list)
    for row, measurement in found.new:
        new_in[slot_of(measurement)].append((row, measurement))
    stored_in: dict[Slot, list[StoredMeasurement]] = defaultdict(list)
    for stored in found.contradicted:
        stored_in[slot_of(stored.measurement)].append(stored)
    replaced = []
    for slot, stored_values in stored_in.items():
        meant = _meant_in_slot(new_in[slot], stored_values, origins)
        if meant is None:
            return None
        replaced += meant
    return replaced


def _meant_in_slot(
    new: list[Given], stored: list[StoredMeasurement], origins: Origins
) -> list[StoredMeasurement] | None:
    """An older version of this same file is the likelier source of what it now corrects."""
    stored = [each for each in stored if each.ingest_id in origins.related] or stored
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
