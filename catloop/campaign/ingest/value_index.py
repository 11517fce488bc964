"""Find, among many samples, the one that has a row's values."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from catloop.campaign.ingest.comparison import compare, slot_of
from catloop.measurement import Measurement
from catloop.results.entries import Entry
from catloop.store.snapshot import Sample

_FAILED = ("failed",)


class ValueIndex:
    """Samples by their values, from which each can be taken once. A candidate may have thousands.

    `failed` holds the numbers of the samples that a row saying "failed" could be about.
    """

    def __init__(self, samples: Iterable[Sample], failed: set[int]) -> None:
        self._failed = failed
        self._buckets: dict[object, dict[int, Sample]] = defaultdict(dict)
        for sample in samples:
            for key in self._keys_of(sample):
                self._buckets[key][sample.id] = sample

    def recognise(self, entries: list[Entry]) -> list[tuple[Entry, Sample]]:
        """Pair entries with the samples that they were recorded as.

        Those that a sample repeats wholly go first, and then those that add a late objective.
        """
        pairs = []
        for wholly in (True, False):
            unrecognised = []
            for entry in entries:
                if sample := self._take(entry, wholly):
                    pairs.append((entry, sample))
                else:
                    unrecognised.append(entry)
            entries = unrecognised
        return pairs

    def _take(self, entry: Entry, wholly: bool) -> Sample | None:
        keys = [_FAILED] if entry.failure else [_bucket(x) for _, x in entry.measurements]
        samples = (sample for key in keys for sample in self._buckets[key].values())
        found = next((x for x in samples if entry.failure or agrees(entry, x, wholly)), None)
        if found:
            for key in self._keys_of(found):
                self._buckets[key].pop(found.id, None)
        return found

    def _keys_of(self, sample: Sample) -> Iterator[object]:
        yield from (_bucket(stored.measurement) for stored in sample.history)
        if sample.id in self._failed:
            yield _FAILED


def agrees(entry: Entry, sample: Sample, wholly: bool = True) -> bool:
    """Say whether the sample has, or once had, all of the entry's measurements.

    Unless `wholly`, the entry may also add some of a kind that the sample lacks.
    """
    found = compare(entry.measurements, sample.history)
    if not (found.repeated or found.withdrawn):
        return False
    if wholly or not found.new:
        return not found.new
    recorded = {slot_of(stored.measurement) for stored in sample.history}
    return recorded.isdisjoint(slot_of(measurement) for _, measurement in found.new)


def _bucket(measurement: Measurement) -> tuple[object, ...]:
    """Rounding twice puts a number and its saved, shorter form on the same side of an edge."""
    rounded = None if measurement.value is None else f"{float(f'{measurement.value:.6g}'):.4g}"
    return *slot_of(measurement), measurement.qualifier, rounded
