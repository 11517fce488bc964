"""What earlier ingests say of the file in hand: its settled mapping, and its older versions."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, TypedDict, cast

from catloop.chemistry.units import is_same_unit
from catloop.errors import DataError
from catloop.measurement import EXACT
from catloop.results.files import Source
from catloop.spec import Spec
from catloop.store.queries import Queries
from catloop.store.schema import Ingest, Settings
from catloop.store.snapshot import StoredMeasurement
from catloop.store.transaction import file_hash

_NOTATION_KEYS = {"formula", "slots", "amounts"}  # of [results]; they exclude one another


class Changed(StrEnum):
    """What the user says that a known row with a new value is."""

    CORRECTION = "correction"
    REPLICATE = "replicate"


class IngestDetails(TypedDict, total=False):
    """What is stored with an ingest, as its `reading_plan`. Those of release 0.1.0 have none."""

    plan: dict[str, Any]  # from `ReadingPlan.content`
    layout: str  # from `Source.layout`
    mapping: dict[str, Any]  # keys of [results] that were given for this file, or remembered
    changed: str | None
    versions: list[int]  # the earlier ingests whose file this one surely repeated
    made: list[int]  # the samples whose actual inputs it set
    failed: list[int]  # the samples that it reported as failed
    is_rereading: bool  # the inbox read a recorded file again after an edit, and found nothing new


def details_of(ingest: Ingest) -> IngestDetails:
    """Return what was stored with an ingest."""
    return cast(IngestDetails, ingest.reading_plan or {})


def is_rereading(ingest: Ingest) -> bool:
    """Say whether an ingest only notes that the inbox has looked at a file again."""
    return details_of(ingest).get("is_rereading", False)


def settings_at(ingest: Ingest, versions: Sequence[Settings]) -> dict[str, Any]:
    """Return campaign.toml as it was recorded at the time of an ingest."""
    earlier = [each for each in versions if each.at <= ingest.at]
    return (earlier or versions)[-1].content


def settled_mapping(
    store: Queries, layout: str, spec: Spec, given: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the keys that were given for the last file of this layout, and that still apply.

    A key gives way to one that is `given` now, or that [results] has changed since.
    """
    last = next(
        (x for x in reversed(store.ingests()) if details_of(x).get("layout") == layout), None
    )
    if last is None:
        return {}
    then = settings_at(last, store.settings()).get("results", {})
    now = spec.recorded().get("results", {})
    outdated = {key for key in {*then, *now} if then.get(key) != now.get(key)} | set(given)
    if outdated & _NOTATION_KEYS:
        outdated |= _NOTATION_KEYS
    settled = {key: x for key, x in details_of(last)["mapping"].items() if key not in outdated}
    for key in settled.keys() & {"columns", "units"}:  # these go by names that may have changed
        new_names = {each.was: name for name, each in spec.objectives.items()}
        new_names |= {each.was: name for name, each in spec.space.conditions.items()}
        settled[key] = {new_names.get(name, name): x for name, x in settled[key].items()}
    return settled


def require_same_units(
    ingests: Sequence[Ingest], units: Mapping[str, str], spec: Spec, source: str
) -> None:
    """Where no unit is declared, nothing can convert, so files must agree on the one they state."""
    for ingest in ingests:
        for name, unit in details_of(ingest).get("plan", {}).get("units", {}).items():
            if name not in units or is_same_unit(units[name], unit):
                continue
            if name in spec.results.conditions:  # which have no place to declare a unit
                advice = f"Give that column in {unit}."
            else:
                advice = (
                    f'Declare unit = "{unit}" for {name} in campaign.toml, and files are converted.'
                )
            cause = f"gives {name} in {units[name]}, but {ingest.name} gave it in {unit}."
            raise DataError(source, f"{cause} {advice}")


def is_distinctive(stored: StoredMeasurement) -> bool:
    """Say whether a value is unlikely to come twice by chance, as zeros and limits do."""
    return stored.measurement.qualifier == EXACT and bool(stored.measurement.value)


@dataclass
class Origins:
    """Tells which earlier ingests the file is another version of: grown, re-sorted or corrected.

    The evidence is which stored measurements the file repeats, and which it contradicts. Counts
    are by ingest ID.
    """

    source: Source
    ingests: Sequence[Ingest]
    _repeated: Counter[int | None] = field(default_factory=Counter)
    _repeated_distinctive: Counter[int | None] = field(default_factory=Counter)
    _contradicted: Counter[int | None] = field(default_factory=Counter)

    def weigh(
        self, repeated: Iterable[StoredMeasurement], contradicted: Iterable[StoredMeasurement]
    ) -> None:
        """Add evidence. All of it must be in before a question is asked."""
        for stored in repeated:
            self._repeated[stored.ingest_id] += 1
            self._repeated_distinctive[stored.ingest_id] += is_distinctive(stored)
        self._contradicted.update(stored.ingest_id for stored in contradicted)

    @cached_property
    def _hash(self) -> str:
        return file_hash(self.source.content)

    def has_same_content(self, ingest: Ingest) -> bool:
        """Say whether the file is, byte for byte, the one of that ingest."""
        return bool(self.source.content) and ingest.file_hash == self._hash

    def has_same_name(self, ingest: Ingest) -> bool:
        """Say whether the file has that ingest's name. DataFrames have none."""
        return not self.source.frame and ingest.name == self.source.name

    @cached_property
    def related(self) -> set[int | None]:
        """The ingests that the file may be a version of, on any evidence at all."""
        sharing = (ingest_id for ingest_id, count in self._repeated_distinctive.items() if count)
        return {*self.versions, *self.namesakes, *sharing} - {None}

    @cached_property
    def namesakes(self) -> set[int]:
        """The ingests that had the file's name."""
        return {ingest.id for ingest in self.ingests if self.has_same_name(ingest)}

    @cached_property
    def versions(self) -> set[int]:
        """The ingests whose values the file surely repeats, and later versions of those files.

        A later version may have added one row only, so it leaves no evidence of its own when
        that very row is corrected.
        """
        found: set[int] = set()
        for ingest in self.ingests:  # oldest first
            is_later_version = not found.isdisjoint(details_of(ingest).get("versions", []))
            if is_later_version or self._is_surely_repeated(ingest):
                found.add(ingest.id)
        return found

    @property
    def repeats_a_file(self) -> bool:
        """Whether the values that it repeats are surely the same ones, and no replicates."""
        return bool(self.versions)

    def _is_surely_repeated(self, ingest: Ingest) -> bool:
        repeated = self._repeated[ingest.id]
        contradicted = self._contradicted[ingest.id]
        if self._repeated_distinctive[ingest.id] >= max(2, contradicted):
            return True
        if not repeated or contradicted:
            return False
        # One value, or only zeros, could come twice. The file itself must then tell.
        if self.has_same_content(ingest):
            return repeated > 2 or details_of(ingest).get("changed") == Changed.REPLICATE
        return self.has_same_name(ingest)

    @cached_property
    def reported_failed(self) -> set[int]:
        """The samples that some earlier file reported as failed, whatever came after."""
        return {
            number for ingest in self.ingests for number in details_of(ingest).get("failed", [])
        }

    @cached_property
    def ingest_of_inputs(self) -> dict[int, int]:
        """By sample, the ingest that last said what was really made."""
        return {
            number: ingest.id
            for ingest in self.ingests
            for number in details_of(ingest).get("made", [])
        }
