"""Work out which sample each entry of a file is about. docs/results.md states these rules."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from catloop.campaign.history import History
from catloop.campaign.ingest.comparison import compare, slot_of
from catloop.campaign.ingest.corrections import SAY_WHICH, clearly_meant
from catloop.campaign.ingest.identification import Identifier, merged, problem_with
from catloop.campaign.ingest.origins import Changed, Origins
from catloop.campaign.ingest.recognition import ByCandidate, Pair, Recogniser
from catloop.errors import shortened
from catloop.results.entries import Entry, Findings
from catloop.store.snapshot import Sample


class Match(NamedTuple):
    """An entry and its sample. With no sample, the entry is an earlier result of its own."""

    entry: Entry
    sample: Sample | None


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
        self._weigh_evidence(identified + recogniser.pairs, recogniser)
        if self.changed != Changed.REPLICATE:
            recogniser.with_other_inputs(self.reread)
        elif not self.origins.repeats_a_file:
            recogniser.release_values()

        matches = [Match(entry, sample) for entry, sample in identified + recogniser.pairs]
        answers_new_samples = recogniser.answers_new_samples
        for candidate, entries in recogniser.unplaced.items():
            running, left_out = recogniser.running(candidate), recogniser.left_out(candidate)
            if running or left_out:
                matches += self._place(entries, running, left_out, answers_new_samples)
            else:
                matches += [Match(entry, None) for entry in entries]
        order = {id(entry): place for place, entry in enumerate(self.findings.entries)}
        return sorted(matches, key=lambda match: order[id(match.entry)])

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

    def _place(
        self,
        entries: list[Entry],
        running: list[Sample],
        left_out: list[Sample],
        answers_new_samples: bool,
    ) -> list[Match]:
        """Place one candidate's rows whose values are not on record.

        `left_out` are its measured samples whose values the file does not repeat.
        """
        if len(entries) == 1 and not running:
            lacking = [sample for sample in left_out if _lacks_all_of(sample, entries[0])]
            if len(lacking) == 1:  # a late objective
                return [Match(entries[0], lacking[0])]
        in_older_version = [
            sample
            for sample in left_out
            if any(stored.ingest_id in self.origins.related for stored in sample.history)
        ]
        is_batch_result = bool(running) and answers_new_samples and not in_older_version
        if not left_out or is_batch_result or self.changed == Changed.REPLICATE:
            return self._as_new_results(entries, running)
        if self.changed == Changed.CORRECTION:
            return self._as_corrections(entries, left_out, in_older_version)
        advice = SAY_WHICH
        if running:
            name = self.history.snapshot.name(running[0])
            advice += f" The second makes it the result of {name}, which is running."
        return self._refuse(entries, left_out, advice)

    def _as_new_results(self, entries: list[Entry], running: list[Sample]) -> list[Match]:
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
        left_out: list[Sample],
        in_older_version: list[Sample],
    ) -> list[Match]:
        """A row corrects the sample from the same row of an older version, or else the only one."""
        at_row = {x.source_row: sample for sample in in_older_version for x in sample.history}
        if len(entries) > 1:
            samples = [at_row.get(entry.row) for entry in entries]
            if len({sample.id for sample in samples if sample}) == len(in_older_version) > 0:
                return list(map(Match, entries, samples))
        elif in_older_version or not self.origins.repeats_a_file:  # or it is a row added since
            sample = _sample_meant(entries[0], in_older_version or left_out)
            if sample:
                return [Match(entries[0], sample)]
        advice = "Add a sample_id column to say which is corrected."
        return self._refuse(entries, left_out, advice)

    def _refuse(self, entries: list[Entry], samples: list[Sample], advice: str) -> list[Match]:
        described = [
            f"{self.history.snapshot.name(x)} ({shortened(list(map(str, x.measurements)), 3)})"
            for x in samples[:4]
        ]
        cause = (
            f"{self.history.show(entries[0].candidate())} is already recorded with another result: "
            f"{shortened(described, 3)}. {advice}"
        )
        self.findings.problems += [problem_with(entry, cause) for entry in entries]
        return []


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
