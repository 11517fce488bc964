"""Recognise rows that name no sample, but whose values are on record already."""

from collections import Counter, defaultdict
from dataclasses import replace

from catloop.campaign.history import History
from catloop.campaign.ingest.comparison import compare
from catloop.campaign.ingest.origins import Origins, is_distinctive
from catloop.campaign.ingest.value_index import ValueIndex, agrees
from catloop.results.entries import Entry
from catloop.spaces.candidate import Candidate
from catloop.store.snapshot import Sample
from catloop.store.states import Status

MOST_MENDED_ROWS = 20  # in a correction that is recognised by its values alone

Pair = tuple[Entry, Sample]
ByCandidate = dict[Candidate, list[Entry]]


class Recogniser:
    """Moves rows from `unplaced` to `pairs`. Each sample is claimed by one row at most.

    `claimed` are the samples that other rows of the file name outright.
    """

    def __init__(
        self, history: History, origins: Origins, rows: ByCandidate, claimed: set[int]
    ) -> None:
        self.unplaced = rows
        self.pairs: list[Pair] = []
        self._history = history
        self._origins = origins
        self._claimed = claimed
        self._failed = origins.reported_failed | {sample.id for sample in history.failed}
        # By candidate ID: the samples that wait for a result, and those that have had one.
        self._running: dict[str, list[Sample]] = {}
        self._recorded: dict[str, list[Sample]] = {}
        for sample in self._unclaimed(list(history.snapshot.samples.values()) if rows else []):
            candidate_ids = {sample.planned_id, sample.actual_id}
            if sample.status in (Status.APPROVED, Status.RUNNING):
                for candidate_id in candidate_ids:
                    self._running.setdefault(candidate_id, []).append(sample)
            if sample.history or sample.id in self._failed:
                if sample.id in history.renamed_inputs:
                    candidate_ids.add(history.renamed_inputs[sample.id])
                for candidate_id in candidate_ids.union(history.former_inputs.get(sample.id, ())):
                    self._recorded.setdefault(candidate_id, []).append(sample)

    def running(self, candidate: Candidate) -> list[Sample]:
        """Return the candidate's samples that wait for a result."""
        return self._unclaimed(self._running.get(candidate.id, []))

    def without_result(self, candidate: Candidate, status: Status) -> list[Sample]:
        """Return the candidate's failed, or retracted, samples that no row has claimed."""
        samples = self._unclaimed(self._recorded.get(candidate.id, []))
        return [sample for sample in samples if sample.status == status]

    def is_claimed(self, sample: Sample) -> bool:
        """Say whether some row is about this sample already."""
        return sample.id in self._claimed

    def left_out(self, candidate: Candidate) -> list[Sample]:
        """Return the candidate's measured samples that no row has claimed."""
        return [
            sample
            for sample in self._unclaimed(self._recorded.get(candidate.id, []))
            if sample.status == Status.MEASURED
            and candidate.id in (sample.planned_id, sample.actual_id)
        ]

    @property
    def answers_new_samples(self) -> bool:
        """Whether some row is of a running candidate that has never had a result."""
        return any(x.id in self._running and x.id not in self._recorded for x in self.unplaced)

    def by_inputs_and_values(self) -> None:
        """Recognise rows that repeat a sample."""
        # A file that holds nothing but running candidates, some of them new, is the batch's
        # results, even where a retest came out exactly as before.
        all_run = all(len(rows) <= len(self.running(x)) for x, rows in self.unplaced.items())
        if all_run and self.answers_new_samples:
            return
        for candidate, entries in list(self.unplaced.items()):
            if samples := self._recorded.get(candidate.id):
                if len(entries) == len(samples) == 1 and self._repeats(entries[0], samples[0]):
                    self.accept([(entries[0], samples[0])])  # the usual case needs no index
                else:
                    pairs = self._index(samples).recognise(entries)
                    self.accept(pairs)
                    self._join_further_values(candidate, pairs)

    def _join_further_values(self, candidate: Candidate, pairs: list[Pair]) -> None:
        """A sample that was measured twice has two rows, of which only one has claimed it."""
        for first, sample in pairs:
            for entry in list(self.unplaced.get(candidate, [])):
                if len(sample.history) <= len(first.measurements):
                    break
                unknown = len(compare(first.measurements, sample.history).new)
                together = compare(first.measurements + entry.measurements, sample.history)
                if entry.measurements and len(together.new) == unknown:
                    first.absorb(entry)
                    self._drop([entry])

    def _repeats(self, entry: Entry, sample: Sample) -> bool:
        return not (entry.failure or self.is_claimed(sample)) and agrees(entry, sample)

    def with_conditions_filled_in(self) -> None:
        """Recognise rows that add a condition to samples recorded before the space had it."""
        schema = self._history.setup.space.schema
        if not (self.unplaced and schema.conditions) or schema.has_structures:
            return
        lacking: dict[frozenset[str], dict[str, list[Sample]]] = defaultdict(dict)
        for candidate_id, samples in self._recorded.items():
            if own := [sample for sample in samples if sample.actual_id == candidate_id]:
                known = frozenset(self._history.made(own[0]).conditions)
                if not known.issuperset(schema.conditions):
                    lacking[known][candidate_id] = own
        for known, samples_of in lacking.items():
            entries_of: dict[str, list[Entry]] = defaultdict(list)
            for candidate, entries in self.unplaced.items():
                kept = {name: x for name, x in candidate.conditions.items() if name in known}
                entries_of[replace(candidate, conditions=kept).id] += entries
            for candidate_id in entries_of.keys() & samples_of.keys():
                self.accept(
                    self._index(samples_of[candidate_id]).recognise(entries_of[candidate_id])
                )

    def with_other_inputs(self, reread: set[int | None]) -> None:
        """Recognise earlier results that an older version of this file gave under other inputs.

        That happens when a catalyst's name is mended, or when a file is read by another mapping,
        as those of the ingests in `reread` may be.
        """
        earlier = [sample for sample in self._history.snapshot.by_cycle[None] if sample.history]
        if not (self.unplaced and earlier):
            return
        missing = self._unclaimed(earlier)
        total = Counter(sample.history[0].ingest_id for sample in earlier)
        missed = Counter(sample.history[0].ingest_id for sample in missing)
        versions = {each for each in self._origins.related if 2 * missed[each] <= total[each]}
        versions.update(self._origins.versions, self._alike_row_for_row(missing))
        at_row = {
            sample.history[0].source_row: sample
            for sample in missing
            if sample.history[0].ingest_id in reread or sample.history[0].ingest_id in versions
        }
        in_same_row = []
        for entry in self.unplaced_entries():
            if entry.row in at_row and agrees(entry, at_row[entry.row]):
                in_same_row.append((entry, at_row.pop(entry.row)))
        self.accept(in_same_row)
        # In a file that was also sorted, only a distinctive value can tell.
        moved = [
            sample
            for sample in self._unclaimed(missing)
            if sample.history[0].ingest_id in versions and any(map(is_distinctive, sample.history))
        ]
        if moved:
            # A row whose own candidate has a sample left is likelier to have a corrected value.
            without_own_sample = [
                entry
                for candidate, entries in self.unplaced.items()
                for entry in entries
                if not self.left_out(candidate)
            ]
            self.accept(ValueIndex(moved, set()).recognise(without_own_sample))

    def _alike_row_for_row(self, samples: list[Sample]) -> set[int | None]:
        """Return the ingests with most of these rows' values in the same rows.

        Every input differs once a heading is mended, so only the values can tell.
        """
        entry_at = {entry.row: entry for entry in self.unplaced_entries()}
        alike: Counter[int | None] = Counter()
        for sample in samples:
            first = sample.history[0]
            entry = entry_at.get(first.source_row or 0)
            if entry and is_distinctive(first) and agrees(entry, sample):
                alike[first.ingest_id] += 1
        return {each for each, count in alike.items() if count >= max(2, 0.6 * len(entry_at))}

    def by_values_alone(self) -> None:
        """Recognise a correction that holds only rows with mended inputs, if each is plain."""
        entries = self.unplaced_entries()
        has_own_samples = any(self.left_out(x) or self.running(x) for x in self.unplaced)
        if self.pairs or has_own_samples or len(entries) > MOST_MENDED_ROWS:
            return
        samples = [x for x in self._history.measured if any(map(is_distinctive, x.history))]
        index = self._index(samples)
        pairs = index.recognise(entries)
        if len(pairs) == len(entries) and not index.recognise(entries):  # no second fits any
            self.accept(pairs)

    def release_values(self) -> None:
        """Take back the recognition of rows with values, since they are to be replicates."""
        for entry, _ in self.pairs:
            if not entry.failure:
                self.unplaced.setdefault(entry.candidate(), []).append(entry)
        self.pairs = [(entry, sample) for entry, sample in self.pairs if entry.failure]

    def unplaced_entries(self) -> list[Entry]:
        """Return the rows that have no sample yet."""
        return [entry for entries in self.unplaced.values() for entry in entries]

    def _unclaimed(self, samples: list[Sample]) -> list[Sample]:
        return [sample for sample in samples if sample.id not in self._claimed]

    def _index(self, samples: list[Sample]) -> ValueIndex:
        return ValueIndex(self._unclaimed(samples), self._failed)

    def accept(self, pairs: list[Pair]) -> None:
        """Take these rows to be about these samples."""
        self.pairs += pairs
        self._claimed.update(sample.id for _, sample in pairs)
        self._drop([entry for entry, _ in pairs])

    def _drop(self, entries: list[Entry]) -> None:
        placed = set(map(id, entries))
        for candidate in {entry.candidate() for entry in entries}:
            self.unplaced[candidate] = [x for x in self.unplaced[candidate] if id(x) not in placed]
            if not self.unplaced[candidate]:
                del self.unplaced[candidate]
