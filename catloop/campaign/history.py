"""What the record means under today's settings: the results, the best, and when to stop."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catloop.arrays import Bools, Floats
from catloop.campaign.setup import Setup
from catloop.instruments.instrument import Order
from catloop.spaces.candidate import Candidate
from catloop.spaces.space import Space
from catloop.store.schema import Batch
from catloop.store.snapshot import Sample, Snapshot
from catloop.store.states import PENDING, BatchState, Status


@dataclass(frozen=True)
class History:
    setup: Setup
    snapshot: Snapshot

    @classmethod
    def load(cls, setup: Setup) -> "History":
        return cls(setup, setup.store.snapshot())

    def made(self, sample: Sample) -> Candidate:
        return self.snapshot.candidate(sample.actual_id)

    def value(self, sample: Sample, name: str) -> float:
        """The one number that a sample trains as; NaN if it has none."""
        objective = self.setup.spec.objectives[name]
        estimates = [
            objective.estimate(x.measurement)
            for x in sample.history
            if x.active and x.measurement.property == name
        ]
        known = [estimate for estimate in estimates if estimate is not None]
        return objective.reduced(known) if known else np.nan

    @cached_property
    def measured(self) -> list[Sample]:
        return [x for x in self.snapshot.samples.values() if x.status == Status.MEASURED]

    @cached_property
    def failed(self) -> list[Sample]:
        return [x for x in self.snapshot.samples.values() if x.status == Status.FAILED]

    @cached_property
    def pending(self) -> list[Sample]:
        return [x for x in self.snapshot.samples.values() if x.status in PENDING]

    @cached_property
    def values(self) -> dict[str, Floats]:
        """For each objective, the value of each measured sample."""
        return {
            name: np.array([self.value(x, name) for x in self.measured])
            for name in self.setup.goals
        }

    @cached_property
    def meets_limits(self) -> Bools:
        met = [goal.within_limits(self.values[name]) for name, goal in self.setup.goals.items()]
        return np.asarray(np.all(met, axis=0))

    def merits(self, name: str) -> Floats:
        """Of each measured sample; -inf where it has no value or misses a limit."""
        merit = self.setup.goals[name].merit(self.values[name])
        return np.where(self.meets_limits & ~np.isnan(merit), merit, -np.inf)

    def best(self, count: int) -> list[Sample]:
        merits = self.merits(self.setup.spec.lead)
        ranked = np.argsort(-merits, kind="stable")[:count]
        return [self.measured[i] for i in ranked if merits[i] > -np.inf]

    def rows(self, batch: Batch, *statuses: Status) -> list[Sample]:
        return [x for x in self.snapshot.by_cycle[batch.cycle] if x.status in statuses]

    def orders(self, samples: Iterable[Sample]) -> list[Order]:
        snapshot = self.snapshot
        return [
            Order(
                snapshot.name(x),
                snapshot.candidate(x.planned_id),
                x.position,
                x.role,
                x.starts_hash,
            )
            for x in samples
        ]

    @property
    def running(self) -> list[Sample]:
        return [x for x in self.pending if x.status == Status.RUNNING]

    @cached_property
    def allowed(self) -> Space:
        return self.setup.without(self.snapshot.banned)

    @cached_property
    def refused(self) -> set[str]:
        """Candidates that were struck or found infeasible."""
        return {x.planned_id for x in self.snapshot.samples.values() if x.never_again}

    @cached_property
    def taken(self) -> set[str]:
        """Candidates that are not to be proposed as new.

        Those of a rejected batch come back once there are new results: the batch may have been
        turned down for its timing, and the best candidates must not be lost for that.
        """
        live = [*self.measured, *self.pending]
        for batch in self.snapshot.in_state(BatchState.REJECTED):
            if batch.last_measurement_id == self.snapshot.last_measurement_id:
                live += self.snapshot.by_cycle[batch.cycle]
        return self.refused | {x.planned_id for x in live} | {x.actual_id for x in live}

    @cached_property
    def exhausted(self) -> bool:
        size = self.allowed.size if self.allowed.materials.is_counted else np.inf
        return (
            len(self.taken) >= size
            and sum(self.snapshot.candidate(x) in self.allowed for x in self.taken) >= size
        )

    @property
    def budget_left(self) -> float:
        """Earlier results count as experiments, as do failed and retracted ones."""
        spent = sum(x.status != Status.REJECTED for x in self.snapshot.samples.values())
        return (self.setup.spec.stop.experiments or np.inf) - spent

    @property
    def counted_batches(self) -> list[Batch]:
        withdrawn = (BatchState.REJECTED, BatchState.RECALLING, BatchState.RECALLED)
        return [x for x in self.snapshot.batches.values() if x.state not in withdrawn]

    @cached_property
    def stop_reason(self) -> str | None:
        """Why no further batch will be proposed."""
        stop, lead = self.setup.spec.stop, self.setup.spec.lead
        batches = self.counted_batches
        if stop.cycles and len(batches) >= stop.cycles:
            return f"all {stop.cycles} cycles have been proposed"
        if self.budget_left <= 0:
            return f"the budget of {stop.experiments} experiments is used"
        if (
            stop.target is not None
            and (self.merits(lead) >= self.setup.goals[lead].merit_of(stop.target)).any()
        ):
            return f"{lead} has reached its target"
        finished = [
            x.cycle for x in batches if self.rows(x, Status.MEASURED) and not self.rows(x, *PENDING)
        ]
        if stop.patience and len(finished) >= stop.patience:
            recent = np.isin([x.cycle or 0 for x in self.measured], finished[-stop.patience :])
            before, since = (
                self.merits(lead)[rows].max(initial=-np.inf) for rows in (~recent, recent)
            )
            if since <= before > -np.inf:
                return f"the last {stop.patience} cycles brought no gain"
        return "the space is exhausted" if self.exhausted else None
