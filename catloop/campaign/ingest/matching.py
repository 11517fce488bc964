"""Work out which sample each entry of a file is about. docs/results.md states these rules."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from catloop.campaign.history import History
from catloop.campaign.ingest.comparison import compare, slot_of
from catloop.campaign.ingest.corrections import SAY_WHICH, clearly_meant
from catloop.campaign.ingest.identification import Identifier, merged, problem_with, stated_cycle
from catloop.campaign.ingest.origins import Changed, Origins
from catloop.campaign.ingest.positions import placed_by_position
from catloop.campaign.ingest.recognition import ByCandidate, Pair, Recogniser
from catloop.errors import shortened
from catloop.results.entries import Entry, Findings
from catloop.spaces.candidate import Candidate
from catloop.store.snapshot import Sample
from catloop.store.states import Status


class Match(NamedTuple):
    """An entry and its sample. With no sample, the entry is an earlier result of its own."""

    entry: Entry
    sample: Sample | None


class _Samples(NamedTuple):
    """The samples of one candidate that no row has claimed."""

    running: list[Sample]
    left_out: list[Sample]  # they have had values, which the file does not repeat
    late: list[Sample]  # of older batches, whose results may yet come: failed or incomplete ones


@dataclass
class Matcher:
    """Matches the entries of `findings`, and adds to its problems those that could go two ways.

    `reread` holds the ingests of this same file that were made under another mapping.
    """

    history: History
    findings: Findings
    origins: Origins
    changed: Changed | None
    cycle: int | None
    reread: set[int | None]

    def match(self) -> list[Match]:
        """Return the matches in the file's order."""
        named = [entry for entry in self.findings.entries if entry.sample_id or entry.by_position]
        identifier = Identifier(
            self.history.snapshot,
            self.findings,
            self.origins.source.name,
            self.cycle,
            self.history.setup.spec.results.tolerance,
        )
        identified = identifier.identify(named)
        claimed = {sample.id for _, sample in identified}
        recogniser = Recogniser(self.history, self.origins, self._unnamed_by_candidate(), claimed)
        recogniser.by_inputs_and_values()
        recogniser.with_conditions_filled_in()
        answers_new_samples = recogniser.answers_new_samples
        by_position = placed_by_position(self.history.snapshot, recogniser, self._cycle)
        for entry, _ in by_position:
            entry.by_position = True
        recogniser.accept(by_position)
        self._weigh_evidence(identified + recogniser.pairs, recogniser)
        if self.changed != Changed.REPLICATE:
            recogniser.with_other_inputs(self.reread)
            if self.changed == Changed.CORRECTION and not identified:
                recogniser.by_values_alone()
        elif not self.origins.repeats_a_file:
            recogniser.release_values()

        matches = [Match(entry, sample) for entry, sample in identified + recogniser.pairs]
        samples_of = {each: self._samples_of(each, recogniser) for each in recogniser.unplaced}
        self._refuse_chance_answers(samples_of, recogniser)
        has_late_results = any(
            not samples.running and _owing(samples.left_out, recogniser.unplaced[candidate])
            for candidate, samples in samples_of.items()
        )
        for candidate, entries in recogniser.unplaced.items():
            samples = samples_of[candidate]
            if has_late_results:  # so a row could also be a late result of an older sample
                samples = samples._replace(late=samples.late + _owing(samples.left_out, entries))
                is_one_batch = answers_new_samples and not samples.late
            else:
                is_one_batch = answers_new_samples
            if any(samples):
                matches += self._place(entries, samples, is_one_batch)
            else:
                matches += [Match(entry, None) for entry in entries]
        order = {id(entry): place for place, entry in enumerate(self.findings.entries)}
        return sorted(matches, key=lambda match: order[id(match.entry)])

    @cached_property
    def _cycle(self) -> int | None:
        return stated_cycle(self.origins.source.name, self.cycle)

    def _unnamed_by_candidate(self) -> ByCandidate:
        """Rows of one candidate are replicates, unless they are one sample under several
        conditions.
        """
        found: ByCandidate = defaultdict(list)
        has_conditions = False
        for entry in self.findings.entries:
            if not (entry.sample_id or entry.by_position):
                found[entry.candidate()].append(entry)
                has_conditions |= any(each.conditions for _, each in entry.measurements)
        if not has_conditions:
            return dict(found)
        joined = {key: merged(rows, self.findings.problems) for key, rows in found.items()}
        return {candidate: [entry] for candidate, entry in joined.items() if entry}

    def _weigh_evidence(self, pairs: list[Pair], recogniser: Recogniser) -> None:
        for entry, sample in pairs:
            found = compare(entry.measurements, sample.history)
            self.origins.weigh(found.repeated + found.withdrawn, found.contradicted)
        for candidate in recogniser.unplaced:
            for sample in recogniser.left_out(candidate):
                self.origins.weigh([], [stored for stored in sample.history if stored.active])

    def _refuse_chance_answers(
        self, samples_of: dict[Candidate, _Samples], recogniser: Recogniser
    ) -> None:
        """An old spreadsheet may happen to hold a candidate that is running now."""
        answering = [x for x, samples in samples_of.items() if samples.running]
        of_no_sample = [x for x, samples in samples_of.items() if not any(samples)]
        is_small_part_of_file = 2 * len(answering) <= len(of_no_sample)
        is_few = is_small_part_of_file and 2 * len(answering) < len(self.history.running)
        if self._cycle is not None or recogniser.pairs or not is_few:
            return
        for candidate in answering:
            sample = samples_of[candidate].running[0]
            cause = (
                f"{self.history.show(candidate)} is running as "
                f"{self.history.snapshot.name(sample)}, but most of the file is of no batch. "
                f"If this row is that sample's result, pass --cycle {sample.cycle}. If the file "
                "holds only earlier results, pass --cycle 0."
            )
            entries = recogniser.unplaced.pop(candidate)
            del samples_of[candidate]
            self.findings.problems += [problem_with(entry, cause) for entry in entries]

    def _samples_of(self, candidate: Candidate, recogniser: Recogniser) -> _Samples:
        retracted = [
            sample
            for sample in recogniser.without_result(candidate, Status.RETRACTED)
            if self.changed == Changed.CORRECTION or self._is_in_older_version(sample)
        ]
        failed = recogniser.without_result(candidate, Status.FAILED)
        return _Samples(
            running=[] if self.cycle == 0 else recogniser.running(candidate),
            left_out=recogniser.left_out(candidate) + retracted,
            late=[sample for sample in failed if sample.cycle],
        )

    def _is_in_older_version(self, sample: Sample) -> bool:
        return any(stored.ingest_id in self.origins.related for stored in sample.history)

    def _place(
        self, entries: list[Entry], samples: _Samples, answers_new_samples: bool
    ) -> list[Match]:
        """Place one candidate's rows whose values are not on record."""
        running, left_out, late = samples
        if len(entries) == 1 and (owing := self._only_one_owing(entries[0], samples)):
            return [Match(entries[0], owing)]
        if running and late and not (answers_new_samples and len(entries) <= len(running)):
            older, current = map(self.history.snapshot.name, (late[0], running[0]))
            cause = (
                f"this could be the late result of {older}, or that of "
                f"{current}, which is running. Add a sample_id column, or pass --cycle."
            )
            self.findings.problems += [problem_with(entry, cause) for entry in entries]
            return []
        in_older_version = list(filter(self._is_in_older_version, left_out))
        is_batch_result = bool(running) and answers_new_samples and not in_older_version
        if not left_out or is_batch_result or self.changed == Changed.REPLICATE:
            return self._as_new_results(entries, running)
        if self.changed == Changed.CORRECTION:
            return self._as_corrections(entries, samples, in_older_version)
        advice = SAY_WHICH
        if running:
            name = self.history.snapshot.name(running[0])
            advice += f" The second makes it the result of {name}, which is running."
        return self._refuse(entries, left_out, advice)

    def _only_one_owing(self, entry: Entry, samples: _Samples) -> Sample | None:
        """Return the one sample that lacks what the row gives, in the stated batch or of all."""
        running, left_out, late = samples
        lacking = [x for x in left_out if x.status == Status.MEASURED and _lacks_all_of(x, entry)]
        could_be_correction = any(map(self._is_in_older_version, left_out)) and not lacking
        if self._cycle and not (could_be_correction or self.changed == Changed.CORRECTION):
            in_batch = {x.id: x for x in running + lacking + late if x.cycle == self._cycle}
            if len(in_batch) == 1:
                return in_batch.popitem()[1]
        return lacking[0] if len(lacking) == 1 and not running else None

    def _as_new_results(self, entries: list[Entry], running: list[Sample]) -> list[Match]:
        if not entries:
            return []
        if len(running) > 1:
            names = shortened([self.history.snapshot.name(sample) for sample in running])
            shown = self.history.show(entries[0].candidate())
            cause = f"{shown} is running as {names}. Add a sample_id column."
            self.findings.problems += [problem_with(entry, cause) for entry in entries]
            return []
        first, *replicates = entries
        return [
            Match(first, running[0] if running else None),
            *(Match(x, None) for x in replicates),
        ]

    def _as_corrections(
        self,
        entries: list[Entry],
        samples: _Samples,
        in_older_version: list[Sample],
    ) -> list[Match]:
        """A row corrects the sample from the same row of an older version, or else the only one."""
        left_out = samples.left_out
        at_row = {x.source_row: sample for sample in in_older_version for x in sample.history}
        if len(entries) > 1:
            corrections = [Match(x, at_row[x.row]) for x in entries if x.row in at_row]
            if len({x.id for _, x in corrections if x}) == len(in_older_version) > 0:
                added_since = [entry for entry in entries if entry.row not in at_row]
                return corrections + self._as_new_results(added_since, samples.running)
        elif in_older_version or not self.origins.repeats_a_file:  # or it is a row added since
            sample = _sample_meant(entries[0], in_older_version or left_out)
            if sample:
                return [Match(entries[0], sample)]
        advice = "Add a sample_id column to say which is corrected."
        return self._refuse(entries, left_out, advice)

    def _refuse(self, entries: list[Entry], samples: list[Sample], advice: str) -> list[Match]:
        described = []
        for sample in samples[:4]:
            values = shortened(list(map(str, sample.measurements)), 3) or sample.status
            described.append(f"{self.history.snapshot.name(sample)} ({values})")
        cause = (
            f"{self.history.show(entries[0].candidate())} is already recorded with another result: "
            f"{shortened(described, 3)}. {advice}"
        )
        self.findings.problems += [problem_with(entry, cause) for entry in entries]
        return []


def _owing(samples: list[Sample], entries: list[Entry]) -> list[Sample]:
    """Return the measured samples of batches that lack something which the rows give."""
    given = {slot_of(measurement) for entry in entries for _, measurement in entry.measurements}
    return [
        sample
        for sample in samples
        if sample.cycle
        and sample.measurements
        and not given <= set(map(slot_of, sample.measurements))
    ]


def _lacks_all_of(sample: Sample, entry: Entry) -> bool:
    recorded = set(map(slot_of, sample.measurements))
    given = {slot_of(measurement) for _, measurement in entry.measurements}
    return bool(given) and recorded.isdisjoint(given)


def _sample_meant(entry: Entry, samples: list[Sample]) -> Sample | None:
    """Of several, the one that shares another value with the row, or is clearly meant."""
    if len(samples) > 1:
        samples = [x for x in samples if compare(entry.measurements, x.history).repeated] or samples
    if len(samples) == 1:
        return samples[0]
    if len(entry.measurements) != 1:
        return None
    owner = {
        stored: sample
        for sample in samples
        for stored in compare(entry.measurements, sample.history).contradicted
    }
    meant = clearly_meant(entry.measurements[0][1], list(owner))
    return owner[meant] if meant else None
