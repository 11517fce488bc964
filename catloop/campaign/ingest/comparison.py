"""Compare the measurements that a file gives for a sample with those that are stored for it."""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from catloop.measurement import INVALID, Measurement
from catloop.store.snapshot import StoredMeasurement

Given = tuple[int, Measurement]  # a measurement, with its row in the file
Slot = tuple[str, str]  # a property, and the conditions that it was measured under


def slot_of(measurement: Measurement) -> Slot:
    """Return what a measurement is of.

    Two in one slot are replicates, or one corrects the other.
    """
    return measurement.property, measurement.conditions


@dataclass(slots=True)
class Comparison:
    """Each given measurement is repeated, withdrawn or new.

    Each stored one is matched at most once.
    """

    repeated: list[StoredMeasurement] = field(default_factory=list)  # given again, and active
    withdrawn: list[StoredMeasurement] = field(default_factory=list)  # given again, but superseded
    new: list[Given] = field(default_factory=list)
    left_out: list[StoredMeasurement] = field(default_factory=list)  # active, and not given

    @property
    def displaced(self) -> list[StoredMeasurement]:
        """The stored measurements that are left out of a slot in which the file has a new one."""
        slots = {slot_of(measurement) for _, measurement in self.new}
        return [each for each in self.left_out if slot_of(each.measurement) in slots]

    @property
    def contradicted(self) -> list[StoredMeasurement]:
        """Those of `displaced` that say something. An invalid one only waits for a value."""
        return [each for each in self.displaced if each.measurement.qualifier != INVALID]

    @property
    def under_rounded_conditions(self) -> list[StoredMeasurement]:
        """Those of `left_out` whose value is given anew, under conditions that nearly match."""
        with_conditions = [each for _, each in self.new if each.conditions and each.value]
        new = {(each.property, each.value): each.conditions for each in with_conditions}
        return [
            each
            for each in self.left_out
            if (given := new.get((each.measurement.property, each.measurement.value)))
            and _is_rounded(given, each.measurement.conditions)
        ]


def _is_rounded(given: str, stored: str) -> bool:
    """Say whether each of the given conditions is the stored one, to one to six decimals."""
    ours, theirs = json.loads(given), json.loads(stored or "{}")
    return ours.keys() == theirs.keys() and all(
        value == theirs[name]
        or (
            isinstance(theirs[name], float)
            and value in (round(theirs[name], n) for n in range(1, 7))
        )
        for name, value in ours.items()
    )


def compare(given: Sequence[Given], stored: Sequence[StoredMeasurement]) -> Comparison:
    """Pair each given measurement with an equal stored one, an active one for preference."""
    if not stored:
        return Comparison(new=list(given))
    if len(given) == len(stored) and all(
        old.active and new == old.measurement for (_, new), old in zip(given, stored, strict=True)
    ):  # as for nearly every row of a file that comes again
        return Comparison(repeated=list(stored))
    active = _ByValue(each for each in stored if each.active)
    superseded = _ByValue(each for each in stored if not each.active)
    found = Comparison()
    for row, measurement in given:
        if twin := active.take(measurement):
            found.repeated.append(twin)
        elif twin := superseded.take(measurement):
            found.withdrawn.append(twin)
        else:
            found.new.append((row, measurement))
    found.left_out = active.remaining()
    return found


def _number(stored: StoredMeasurement) -> float:
    return stored.measurement.value or 0.0


class _ByValue:
    """Stored measurements in order of value, since a sample may have thousands."""

    def __init__(self, stored: Iterable[StoredMeasurement]) -> None:
        self._sorted: dict[tuple[str, ...], list[StoredMeasurement]] = defaultdict(list)
        for each in sorted(stored, key=_number):
            self._sorted[*slot_of(each.measurement), each.measurement.qualifier].append(each)

    def take(self, measurement: Measurement) -> StoredMeasurement | None:
        """Remove and return one that this measurement repeats."""
        alike = self._sorted.get((*slot_of(measurement), measurement.qualifier), [])
        above = bisect_left(alike, measurement.value or 0.0, key=_number)
        for place in (above, above - 1):
            if 0 <= place < len(alike) and measurement.repeats(alike[place].measurement):
                return alike.pop(place)
        return None

    def remaining(self) -> list[StoredMeasurement]:
        """Return those not taken, in the order recorded."""
        rest = [each for alike in self._sorted.values() for each in alike]
        return sorted(rest, key=lambda each: each.id)
