"""What the store means under today's settings: the results, the best, and what is left to try."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catloop.arrays import Bools, Floats
from catloop.campaign.setup import Setup
from catloop.campaign.values import Valuation
from catloop.instruments.instrument import Order
from catloop.spaces.candidate import Candidate
from catloop.spaces.space import Space
from catloop.spec.space import SLOT_AMOUNT
from catloop.store.schema import Batch
from catloop.store.snapshot import Sample, Snapshot
from catloop.store.states import PENDING, BatchState, Status


@dataclass(frozen=True)
class History:
    """A snapshot of the store, read under the settings. It fits no model, and changes nothing.

    Arrays have one entry for each of `measured`, and values are in their objective's unit.
    """

    setup: Setup
    snapshot: Snapshot

    @classmethod
    def load(cls, setup: Setup) -> "History":
        """Read the store as it is now."""
        return cls(setup, setup.store.snapshot())

    # Samples.

    def made(self, sample: Sample) -> Candidate:
        """Return what the sample really is, which may differ from what was planned."""
        return self.snapshot.candidate(sample.actual_id)

    @cached_property
    def former_inputs(self) -> dict[int, set[str]]:
        """By sample, the IDs of the candidates that it was recorded as before a correction."""
        found: dict[int, set[str]] = {}
        for decision in self.snapshot.decisions:
            if former := decision.detail.get("actual_before"):
                found.setdefault(decision.detail["samples"][0], set()).add(former)
        return found

    @cached_property
    def renamed_inputs(self) -> dict[int, str]:
        """By sample, the ID of what its name, such as Ni-Fe, means since [space] amount changed."""
        now = getattr(self.setup.spec.space, "amount", None)
        then = {x.id: x.content["space"].get("amount", SLOT_AMOUNT) for x in self.snapshot.settings}
        if now is None or set(then.values()) <= {now}:
            return {}
        found = {}
        for sample in self.snapshot.samples.values():
            if sample.history and (old := then[sample.history[0].settings_id]) != now:
                made = self.made(sample)
                amounts = {name: x * now / old for name, x in made.composition.items()}
                found[sample.id] = Candidate.of(amounts, made.conditions).id
        return found

    def show(self, candidate: Candidate) -> str:
        """Write a candidate for people, with its units."""
        return self.setup.space.schema.show(candidate)

    def _with_status(self, *statuses: Status) -> list[Sample]:
        return [sample for sample in self.snapshot.samples.values() if sample.status in statuses]

    @cached_property
    def measured(self) -> list[Sample]:
        """The samples that have a result."""
        return self._with_status(Status.MEASURED)

    @cached_property
    def failed(self) -> list[Sample]:
        """The samples that were tried and gave no result."""
        return self._with_status(Status.FAILED)

    @cached_property
    def pending(self) -> list[Sample]:
        """The samples that are proposed, approved or running."""
        return self._with_status(*PENDING)

    @property
    def running(self) -> list[Sample]:
        """The samples that were dispatched and have no result yet."""
        return [sample for sample in self.pending if sample.status == Status.RUNNING]

    def rows(self, batch: Batch, *statuses: Status) -> list[Sample]:
        """Return the batch's samples that have one of these statuses."""
        return [row for row in self.snapshot.by_cycle[batch.cycle] if row.status in statuses]

    def waiting_rows(self, batch: Batch) -> list[Sample]:
        """Return the rows of an undispatched batch, as it now stands."""
        return self.rows(batch, Status.PROPOSED, Status.APPROVED)

    def orders(self, samples: Iterable[Sample]) -> list[Order]:
        """Return the samples as an instrument sees them."""
        return [
            Order(
                self.snapshot.name(sample),
                self.snapshot.candidate(sample.planned_id),
                sample.position,
                sample.role,
                sample.starts_hash,
            )
            for sample in samples
        ]

    @property
    def counted_batches(self) -> list[Batch]:
        """The batches that were neither rejected nor recalled."""
        withdrawn = (BatchState.REJECTED, BatchState.RECALLING, BatchState.RECALLED)
        return [batch for batch in self.snapshot.batches.values() if batch.state not in withdrawn]

    @cached_property
    def incomplete(self) -> list[Sample]:
        """The latest batch's samples that have some objectives, while a lab owes the others."""
        batches = self.counted_batches
        if not batches or not self.setup.instrument.needs_people:
            return []
        return [row for row in self.rows(batches[-1], Status.MEASURED) if self.awaited(row)]

    def awaited(self, sample: Sample) -> list[str]:
        """List the objectives that were on the sample's sheet, and of which nothing has come."""
        if not sample.cycle:
            return []
        settings_id = self.snapshot.batches[sample.cycle].settings_id
        settings = next(each for each in self.snapshot.settings if each.id == settings_id)
        on_sheet = settings.content["objectives"]
        come = {each.measurement.property for each in sample.history}
        return [
            name
            for name, objective in self.setup.spec.objectives.items()
            if (name in on_sheet or objective.was in on_sheet) and name not in come
        ]

    # Values.

    def has_same_results(self, earlier: "History") -> bool:
        """Say whether no result was added, corrected or retracted since the earlier history."""
        is_latest = self.snapshot.last_measurement_id == earlier.snapshot.last_measurement_id
        return is_latest and [x.actual_id for x in self.measured] == [
            x.actual_id for x in earlier.measured
        ]

    @cached_property
    def _valuations(self) -> dict[str, Valuation]:
        everything = [each for sample in self.measured for each in sample.measurements]
        return {
            name: Valuation.among(objective, (x for x in everything if x.property == name))
            for name, objective in self.setup.spec.objectives.items()
        }

    @cached_property
    def _values(self) -> dict[str, Floats]:
        """For each objective: the estimates and their lows and highs, shape (3, measured)."""
        measurements = [sample.measurements for sample in self.measured]
        found = {}
        for name in self.setup.goals:
            of_all = self._valuations[name].of_all
            values = [of_all([x for x in own if x.property == name]) for own in measurements]
            found[name] = np.array(values, dtype=float).reshape(-1, 3).T
        return found

    def value(self, sample: Sample, name: str) -> float:
        """Return the one number that a sample trains as for an objective; NaN if it has none."""
        own = [each for each in sample.measurements if each.property == name]
        return self._valuations[name].of_all(own).estimate

    @property
    def values(self) -> dict[str, Floats]:
        """For each objective, the lead first, the number that each measured sample trains as."""
        return {name: values[0] for name, values in self._values.items()}

    @cached_property
    def meets_limits(self) -> Bools:
        """Which samples meet every limit.

        A result such as >500 must do so whatever it really is.
        """
        met = np.ones(len(self.measured), dtype=bool)
        for name, goal in self.setup.goals.items():
            _, low, high = self._values[name]
            met &= goal.within_limits(low) & goal.within_limits(high)
        return met

    def merits(self, name: str) -> Floats:
        """Return the merit that each sample surely has; -inf if it has none or misses a limit."""
        goal = self.setup.goals[name]
        _, low, high = self._values[name]
        merit = np.minimum(goal.merit(low), goal.merit(high))
        return np.where(self.meets_limits & ~np.isnan(merit), merit, -np.inf)

    def best(self, count: int) -> list[Sample]:
        """Return up to `count` samples that meet the limits, best first by the lead objective."""
        merits = self.merits(self.setup.spec.lead)
        ranked = np.argsort(-merits, kind="stable")[:count]
        return [self.measured[row] for row in ranked if merits[row] > -np.inf]

    # What is left to try.

    @cached_property
    def banned(self) -> set[str]:
        """The elements that a decision or [space.constraints] bans."""
        return self.snapshot.banned | self.setup.space.schema.composition.banned

    @cached_property
    def allowed(self) -> Space:
        """The space, less what holds a banned element."""
        return self.setup.without(self.snapshot.banned)

    @cached_property
    def never_again(self) -> set[str]:
        """The IDs of candidates that were struck or found infeasible."""
        return {x.planned_id for x in self.snapshot.samples.values() if x.never_again}

    @cached_property
    def infeasible(self) -> set[str]:
        """The IDs of candidates that were tried, and cannot be made."""
        return {sample.planned_id for sample in self.failed if sample.never_again}

    @cached_property
    def taken(self) -> set[str]:
        """The IDs of candidates that are not to be proposed as new.

        Those of a rejected batch come back once there are new results: the batch may have been
        turned down for its timing, and the best candidates must not be lost for that.
        """
        samples = [*self.measured, *self.pending]
        for batch in self.snapshot.in_state(BatchState.REJECTED):
            if batch.last_measurement_id == self.snapshot.last_measurement_id:
                samples += self.snapshot.by_cycle[batch.cycle]
        return self.never_again | {x.planned_id for x in samples} | {x.actual_id for x in samples}

    @cached_property
    def exhausted(self) -> bool:
        """Whether every allowed candidate is taken."""
        space = self.allowed
        if not space.materials.is_counted or len(self.taken) < space.size:
            return False
        return sum(self.snapshot.candidate(each) in space for each in self.taken) >= space.size

    @property
    def experiments_left(self) -> float:
        """Of [stop] experiments. Earlier results count, as do failed and retracted ones."""
        if not self.setup.spec.stop.experiments:
            return np.inf
        spent = sum(x.status != Status.REJECTED for x in self.snapshot.samples.values())
        return self.setup.spec.stop.experiments - spent
