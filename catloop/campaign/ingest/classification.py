"""Say once what each row is: known, new, a replicate, a correction or a conflict."""

from dataclasses import dataclass

from catloop.campaign.history import History
from catloop.campaign.ingest.comparison import Comparison, compare, slot_of
from catloop.campaign.ingest.corrections import SAY_WHICH, replaced_by
from catloop.campaign.ingest.identification import problem_with
from catloop.campaign.ingest.inputs import (
    against_hints,
    far_from_plan,
    stated_inputs,
    with_conditions_of,
)
from catloop.campaign.ingest.matching import Match
from catloop.campaign.ingest.origins import Changed, Origins
from catloop.campaign.ingest.verdicts import Kind, Verdict
from catloop.errors import Problem
from catloop.measurement import INVALID, Measurement
from catloop.results.entries import INFEASIBLE, Entry
from catloop.spaces.candidate import Candidate
from catloop.store.snapshot import Sample, StoredMeasurement
from catloop.store.states import Status

SAY_CORRECTION = "If the file is right, pass --changed correction."


class _Conflict(Exception):
    """The row cannot be recorded until the user says more. Its argument is the `Problem`."""


@dataclass
class Classifier:
    """Classifies matched rows. In an export, a sample's value may be the mean of several."""

    history: History
    origins: Origins
    changed: Changed | None
    is_export: bool
    _restores: bool = False
    _is_only_about_retracted: bool = False

    def classify(self, matches: list[Match]) -> list[Verdict]:
        """Return a verdict for each match."""
        self._is_only_about_retracted = all(
            sample and sample.status == Status.RETRACTED for _, sample in matches
        )
        verdicts = list(map(self._verdict, matches))
        # What was withdrawn comes back only by a correction that holds nothing else. Any other file
        # may simply be older than the withdrawal.
        only_withdrawn = all(x.kind == Kind.KNOWN and x.repeats_withdrawn for x in verdicts)
        if only_withdrawn and self.changed == Changed.CORRECTION:
            self._restores = True
            verdicts = list(map(self._verdict, matches))
        return verdicts

    def _verdict(self, match: Match) -> Verdict:
        entry, sample = match
        if sample is None:
            verdict = Verdict(Kind.NEW, entry, added=entry.measurements, fails=bool(entry.failure))
            if entry.hints and (cause := against_hints(entry, entry.candidate())):
                verdict.refuse(cause)
            return verdict
        found = self._compare(entry, sample)
        verdict = Verdict(Kind.KNOWN, entry, sample, repeated=found.repeated)
        try:
            if entry.failure:
                self._judge_failure(verdict, sample)
            else:
                self._judge_values(verdict, sample, found)
            self._judge_inputs(verdict, sample, found)
            self._require_as_hinted(verdict, sample)
        except _Conflict as conflict:
            verdict.kind, verdict.problem = Kind.CONFLICT, conflict.args[0]
            verdict.superseded = found.displaced
        return verdict

    def _compare(self, entry: Entry, sample: Sample) -> Comparison:
        given = entry.measurements
        if self.is_export:
            given = [(row, x) for row, x in given if not self._is_reduced_value(x, sample)]
        if self.changed == Changed.REPLICATE and not (
            self.origins.repeats_a_file or self.is_export
        ):
            return Comparison(new=given, left_out=[x for x in sample.history if x.active])
        return compare(given, [x for x in sample.history if x.active or not self._restores])

    def _is_reduced_value(self, given: Measurement, sample: Sample) -> bool:
        """An export gives one value, with no conditions, for all of a sample's measurements."""
        own = [each for each in sample.measurements if each.property == given.property]
        if not own:
            return False
        reduced = Measurement(given.property, self.history.value(sample, given.property))
        return given.repeats(reduced) or given.repeats(own[-1]._replace(conditions=""))

    def _judge_failure(self, verdict: Verdict, sample: Sample) -> None:
        entry = verdict.entry
        if sample.status == Status.FAILED:
            if entry.failure == INFEASIBLE and not sample.never_again:
                verdict.kind, verdict.fails = Kind.NEW, True
            return
        if sample.id in self.origins.reported_failed and not self._restores:
            verdict.repeats_withdrawn = True  # a result has come since
            return
        verdict.fails = True
        verdict.superseded = [stored for stored in sample.history if stored.active]
        verdict.kind = Kind.CORRECTION if verdict.superseded else Kind.NEW
        if verdict.superseded and self.changed != Changed.CORRECTION:
            cause = self._contradiction(sample, verdict.superseded[0], entry.failure)
            raise _Conflict(problem_with(entry, f"{cause} {SAY_CORRECTION}"))

    def _judge_values(self, verdict: Verdict, sample: Sample, found: Comparison) -> None:
        verdict.repeats_withdrawn = bool(found.withdrawn)
        if not found.new:
            return
        if sample.status == Status.RETRACTED and not self._restores:
            verdict.repeats_withdrawn = not self._may_revive(verdict, sample, found)
            if not verdict.repeats_withdrawn:  # with those of its values that needed no mending
                verdict.kind, verdict.added = Kind.NEW, verdict.entry.measurements
            return
        verdict.added = found.new
        verdict.superseded = [x for x in found.displaced if x.measurement.qualifier == INVALID]
        if self.changed == Changed.REPLICATE:
            verdict.kind = Kind.REPLICATE if sample.measurements else Kind.NEW
            return
        corrected = self._under_other_conditions(verdict.entry, sample, found)
        corrected += self._under_rounded_conditions(verdict.entry, sample, found)
        if found.contradicted:
            corrected += self._corrected(verdict.entry, sample, found)
        verdict.superseded += corrected
        if corrected or (self._restores and sample.history):
            verdict.kind = Kind.CORRECTION
        else:
            verdict.kind = Kind.REPLICATE if found.repeated else Kind.NEW

    def _may_revive(self, verdict: Verdict, sample: Sample, found: Comparison) -> bool:
        """A retracted sample stays out when its file gains an objective, or is recalibrated."""
        is_measured_anew = self.changed == Changed.REPLICATE and not found.withdrawn
        # The old row, with a further objective or a further time on stream.
        retracted = {stored.measurement.property for stored in sample.history}
        is_late_objective = retracted.isdisjoint(each.property for _, each in found.new)
        old_slots = {slot_of(stored.measurement) for stored in sample.history}
        has_grown = found.withdrawn and old_slots.isdisjoint(slot_of(x) for _, x in found.new)
        if (is_late_objective or has_grown) and not is_measured_anew:
            return False
        if self._is_only_about_retracted or is_measured_anew:
            return True
        cause = (
            f"{self.history.snapshot.name(sample)} was retracted, and the file gives it a new "
            "value. If that is to count, first ingest this row alone. If not, clear its result."
        )
        raise _Conflict(problem_with(verdict.entry, cause))

    def _corrected(
        self, entry: Entry, sample: Sample, found: Comparison
    ) -> list[StoredMeasurement]:
        stored = found.contradicted[0]
        row, given = next(x for x in found.new if slot_of(x[1]) == slot_of(stored.measurement))
        if self.changed is None:
            cause = f"{self._contradiction(sample, stored, given)} {SAY_WHICH}"
        elif (corrected := replaced_by(entry, found, self.origins)) is not None:
            return corrected
        else:
            values = ", ".join(str(each.measurement) for each in found.contradicted[:6])
            cause = (
                f"{self.history.snapshot.name(sample)} has several values of {given.property} "
                f"({values}), and {given} could correct any. Give a row for each, as it should be."
            )
        raise _Conflict(Problem(cause, row, sheet=entry.sheet))

    def _under_other_conditions(
        self, entry: Entry, sample: Sample, found: Comparison
    ) -> list[StoredMeasurement]:
        """Return values that were recorded with no measurement conditions, and now come with them.

        Either way round, the two cannot be compared, so neither is simply added to the other.
        """
        kinds = {(given.property, bool(given.conditions)) for _, given in found.new}
        unlike = [
            stored
            for stored in found.left_out
            if stored.measurement.qualifier != INVALID
            and (stored.measurement.property, not stored.measurement.conditions) in kinds
        ]
        if not unlike:
            return []
        name, measurement = self.history.snapshot.name(sample), unlike[0].measurement
        if measurement.conditions:
            cause = (
                f"{name} has {measurement.property} recorded under {measurement.conditions}, "
                "and the row gives no such conditions. Add their columns."
            )
        elif self.changed == Changed.CORRECTION:
            return unlike
        else:
            cause = f"{name} has {measurement.property} recorded with no conditions. {SAY_WHICH}"
        raise _Conflict(problem_with(entry, cause))

    def _under_rounded_conditions(
        self, entry: Entry, sample: Sample, found: Comparison
    ) -> list[StoredMeasurement]:
        """Return values that come again at nearly the same conditions, as 0.33 h for 0.333333."""
        twins = found.under_rounded_conditions
        if twins and self.changed != Changed.CORRECTION:
            name, old = self.history.snapshot.name(sample), twins[0].measurement
            cause = (
                f"{name} has {old.property} = {old} recorded under {old.conditions}. {SAY_WHICH}"
            )
            raise _Conflict(problem_with(entry, cause))
        return twins

    def _judge_inputs(self, verdict: Verdict, sample: Sample, found: Comparison) -> None:
        entry = verdict.entry
        if not entry.sample_id and entry.candidate().id == sample.actual_id:
            return  # without reading the stored candidate, which is slow for a large file
        planned = self.history.snapshot.candidate(sample.planned_id)
        made = self.history.made(sample)
        stated = stated_inputs(entry, planned, made)
        if stated == made:
            return
        filled_in = with_conditions_of(made, stated)
        if stated != filled_in and self._is_outdated(verdict, sample, stated, found):
            stated = filled_in
        if stated == made:
            return
        verdict.made = stated
        if stated != filled_in:
            self._require_believable(entry, sample, stated, planned)
        if stated != filled_in and sample.measurements:
            verdict.kind = Kind.CORRECTION
        elif verdict.kind == Kind.KNOWN:
            verdict.kind = Kind.NEW

    def _require_as_hinted(self, verdict: Verdict, sample: Sample) -> None:
        if not (verdict.entry.hints and verdict.added):
            return
        if cause := against_hints(verdict.entry, verdict.made or self.history.made(sample)):
            raise _Conflict(problem_with(verdict.entry, cause))

    def _is_outdated(
        self, verdict: Verdict, sample: Sample, stated: Candidate, found: Comparison
    ) -> bool:
        """Say whether the row's inputs are only what was corrected since, or the printed plan."""
        if self._restores:
            return False
        may_rescale = self.changed == Changed.CORRECTION and not sample.cycle
        if stated.id == self.history.renamed_inputs.get(sample.id) and not may_rescale:
            verdict.keeps_amounts = True
            return True
        if stated.id in self.history.former_inputs.get(sample.id, ()):
            verdict.repeats_withdrawn = True
            return True
        planned = self.history.snapshot.candidate(sample.planned_id)
        if stated != with_conditions_of(planned, stated):
            return False
        # Each copy of the sheet gives the plan. It counts only as a correction of the very file
        # that said otherwise.
        is_named = bool(verdict.entry.sample_id or verdict.entry.by_position)
        sources = {each.ingest_id for each in found.repeated + verdict.superseded}
        said_otherwise = self.origins.ingest_of_inputs.get(sample.id)
        is_that_file = said_otherwise is None or said_otherwise in sources
        return not (self.changed == Changed.CORRECTION and is_named and is_that_file)

    def _require_believable(
        self, entry: Entry, sample: Sample, stated: Candidate, planned: Candidate
    ) -> None:
        name = self.history.snapshot.name(sample)
        tolerance = self.history.setup.spec.results.tolerance
        if sample.cycle and (far := far_from_plan(stated, planned, tolerance)):
            column, cause = far
            key = "position" if entry.by_position else "sample_id"
            advice = f"If that was really made, clear the row's {key} to record it by itself."
            raise _Conflict(problem_with(entry, f"{cause} for {name}. {advice}", column))
        if sample.measurements and self.changed != Changed.CORRECTION:
            cause = (
                f"{name} is recorded as {self.history.show(self.history.made(sample))}, and the "
                f"file gives it as {self.history.show(stated)}."
            )
            is_named = entry.sample_id or entry.by_position
            advice = SAY_CORRECTION if is_named else f"It has the same result. {SAY_WHICH}"
            raise _Conflict(problem_with(entry, f"{cause} {advice}"))

    def _contradiction(self, sample: Sample, stored: StoredMeasurement, given: object) -> str:
        measurement = stored.measurement
        return (
            f"{self.history.snapshot.name(sample)} is recorded with {measurement.property} = "
            f"{measurement}, and the file says {given}."
        )
