"""An instrument that works out which jobs its samples need, and keeps those moving."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np

from catloop.canonical import digest
from catloop.dft.code import EXTRA_TASKS, Calculation, Code, Files
from catloop.dft.endings import Ending
from catloop.errors import SpecError, StateError
from catloop.instruments.capabilities import Progress, QueuesJobs
from catloop.instruments.instrument import Jobs, Lab, Order, Outcome
from catloop.instruments.jobs import folders
from catloop.instruments.jobs.attempts import Attempts
from catloop.instruments.jobs.options import JobOptions, Quantity
from catloop.instruments.jobs.queue import (
    Queue,
    could_not_start,
    describe_ending,
    is_out_of_retries,
    jobs_within_budget,
)
from catloop.instruments.jobs.results import JobResult
from catloop.instruments.jobs.runners import RUNNERS
from catloop.instruments.jobs.runners.runner import SchedulerError
from catloop.instruments.jobs.workflow import Done, Failed, JobState, Pending, PlannedJob, Workflow
from catloop.spec.structures import Adsorption
from catloop.store.job_book import Job, JobBook, Link, NewJob


class _SamplePlan(NamedTuple):
    order: Order
    jobs: list[PlannedJob]  # of the stages that the sample has reached
    outcome: Outcome | None  # None while any of them is pending


class JobInstrument(QueuesJobs):
    """Computes structures with a `Code`.

    A subclass sets `code_class`, and has an `Options` that joins its settings to `JobOptions`.
    """

    result_unit = "eV"

    code_class: ClassVar[type[Code]]

    def __init__(self, options: Any, lab: Lab) -> None:
        super().__init__(options, lab)
        if not lab.space.schema.has_structures or len(lab.spec.objectives) > 1:
            raise SpecError("this instrument takes a space of structures, and one objective.")
        self.quantity = _quantity(options, lab)
        self.code = self.code_class(options, lab.folder)
        self.runner = RUNNERS[options.runner](
            options, lab.folder / folders.JOBS, self.code.uses_mpi
        )
        self._outcomes: dict[str, Outcome | None] = {}  # by sample ID, as of the last look

    @cached_property
    def _physics_hash(self) -> str:
        """The part of the settings that one job depends on. It is inside every job's ID."""
        return digest([self.code.stored_name, self.code.physics()])

    @property
    def settings_hash(self) -> str:
        options = self.options
        return digest([self._physics_hash, self.quantity, options.relax, options.multiplicities])

    def _plans(self, orders: Sequence[Order], jobs: Mapping[str, Job]) -> list[_SamplePlan]:
        plans = []
        for order in orders:
            structure = order.candidate.structure
            if not structure:
                raise StateError(f"{order.sample_id} is not a structure. Cancel or reject it.")
            lookup = partial(self._state_of, jobs, order.sample_id)
            workflow = Workflow(self.code, self.options, self._physics_hash, self.quantity, lookup)
            outcome = workflow.outcome(structure, self.lab.spec.lead)
            plans.append(_SamplePlan(order, workflow.planned, outcome))
        return plans

    def _state_of(self, jobs: Mapping[str, Job], sample_id: str, planned: PlannedJob) -> JobState:
        job = jobs.get(planned.id)
        if job is None:
            return Pending(planned)
        if job.result:
            return Done(planned, cast(JobResult, job.result))
        if _was_cancelled_outside(job) and sample_id in job.samples:
            return Failed(f"{job.label}: its job {Ending.CANCELLED}", may_retry=True)
        # A free molecule would fail every sample with that adsorbate, so it is left to a person.
        if is_out_of_retries(job, self.options) and not planned.calculation.is_free_molecule:
            return Failed(describe_ending(job))
        return Pending(planned)

    def problems(self, orders: Sequence[Order]) -> list[str]:
        first_stage = {job.id: job for plan in self._plans(orders, {}) for job in plan.jobs}
        if not first_stage:
            return []
        calculations = [job.calculation for job in first_stage.values()]
        problems = [
            f"{job.label}: {problem}."
            for job in first_stage.values()
            for problem in self.code.problems(job.calculation)
        ]
        if not problems:
            self.code.inputs(calculations[0], None)  # raises for a wrong template
        if not self.runner.is_carried_by_hand:  # the other machine's files cannot be seen
            problems += self.code.missing(calculations)
        return problems

    def collect(self, order: Order, jobs: Jobs) -> Outcome | None:
        return self._outcomes.get(order.sample_id)

    def comparable_jobs(self, book: JobBook) -> list[Job]:
        jobs = book.queued_jobs()
        tasks = book.described("task")
        return [
            job
            for job in jobs.values()
            if job.settings_hash == self._physics_hash and tasks[job.id] not in EXTRA_TASKS
        ]

    def preview(self, orders: Sequence[Order], book: JobBook) -> dict[str, Files]:
        jobs = book.queued_jobs()
        attempts = Attempts(self.code, self.runner, book)
        shown: dict[str, Files] = {}
        for plan in self._plans(orders, jobs):
            for planned in plan.jobs:
                job = jobs.get(planned.id) or Job(planned.id, planned.label)
                folder = f"{folders.JOBS}/{attempts.next_name(job)}"
                is_submitted = job.open_attempt and job.open_attempt.scheduler_id
                if job.result or is_submitted or folder in shown:
                    continue
                calculation = _with_models_start(planned.calculation, plan.order, book)
                parent = jobs.get(calculation.after) if calculation.after else None
                shown[folder] = attempts.input_files(job, calculation, parent)
        return shown

    def advance(self, running: Sequence[Order], book: JobBook, *, poll: bool) -> Progress:
        self._outcomes = {}
        jobs = book.queued_jobs()
        queue = Queue(Attempts(self.code, self.runner, book), jobs)
        if not running and not queue.open_attempts():
            return queue.progress
        if running and self._has_open_jobs_of_other_settings(queue):
            raise StateError(
                "The [instrument] settings differ from those of the jobs that are running. "
                "Restore them, or stop the jobs with `catloop cancel`."
            )
        with _warning_of_scheduler_errors(queue.progress), self.runner.submission_lock():
            if poll:
                queue.poll()
            plans = self._plans(running, jobs)
            self._outcomes = {plan.order.sample_id: plan.outcome for plan in plans}
            self._register(plans, jobs, book)
            unfinished = (jobs[job.id] for plan in plans if not plan.outcome for job in plan.jobs)
            wanted = {job.id: job for job in unfinished if not job.result}
            queue.withdraw_all_but(wanted)
            queue.submit(list(wanted.values()))
        return queue.progress

    def poll(self, running: Sequence[Order], book: JobBook) -> Progress:
        jobs = book.queued_jobs()
        queue = Queue(Attempts(self.code, self.runner, book), jobs)
        if queue.open_attempts() and not self._has_open_jobs_of_other_settings(queue):
            with _warning_of_scheduler_errors(queue.progress), self.runner.submission_lock():
                queue.poll()
        # This comes before a cancellation, which must work even for what cannot be computed.
        structures = [order for order in running if order.candidate.structure]
        plans = self._plans(structures, jobs)
        self._outcomes = {plan.order.sample_id: plan.outcome for plan in plans}
        return queue.progress

    def _has_open_jobs_of_other_settings(self, queue: Queue) -> bool:
        return any(job.settings_hash != self._physics_hash for job, _ in queue.open_attempts())

    def _register(self, plans: Sequence[_SamplePlan], jobs: dict[str, Job], book: JobBook) -> None:
        """Add the planned jobs that are new to `jobs` and to the book, and link them to samples."""
        new_jobs: list[NewJob] = []
        links: list[Link] = []
        for order, planned_jobs, _ in plans:
            for planned in planned_jobs:
                if planned.id not in jobs:
                    jobs[planned.id] = Job(planned.id, planned.label, self._physics_hash)
                    calculation = _with_models_start(planned.calculation, order, book)
                    new_jobs.append(NewJob(jobs[planned.id], calculation.content))
                job = jobs[planned.id]
                if order.sample_id in job.samples:
                    continue
                job.samples.add(order.sample_id)
                links.append(Link(order.sample_id, job.id))
                if _was_cancelled_outside(job):  # which must not fail a sample that came later
                    job.attempts[-1].outcome = Ending.WITHDRAWN
                    book.update(job.attempts[-1])
        if links:
            book.add(new_jobs, links)

    def blocker(self, running: Sequence[Order], book: JobBook) -> str | None:
        jobs = book.queued_jobs()
        running_ids = {order.sample_id for order in running}
        needed = [job for job in jobs.values() if job.samples & running_ids and not job.result]
        needed = [job for job in needed if job.settings_hash == self._physics_hash]
        attempts = Attempts(self.code, self.runner, book)

        if opened := [job.open_attempt for job in needed if job.open_attempt]:
            for attempt in opened:
                if attempt.detail and not attempt.scheduler_id:
                    return f"A job could not be submitted: {attempt.detail}."
            if not self.runner.is_carried_by_hand:
                return None
            if any(folders.has_finished(attempts.folder(attempt)) for attempt in opened):
                return None
            return f"Carry {folders.JOBS}/ to the cluster, run submit.sh in it, and bring it back."

        if any(plan.outcome for plan in self._plans(running, jobs)):
            return None  # the next step has something to collect
        for job in needed:
            if could_not_start(job):
                advice = "Each step tries one job again until that is put right."
                return f"{describe_ending(job)}. {advice}"
            if is_out_of_retries(job, self.options) and attempts.calculation(job).is_free_molecule:
                advice = "Samples wait for it: raise `retries`, or cancel them."
                return f"{describe_ending(job)}. {advice}"
        if jobs_within_budget(jobs.values(), self.options) < 1:
            return "The next job could pass max_core_hours. Raise that, or lower `hours`."
        return None


def _quantity(options: JobOptions, lab: Lab) -> Quantity:
    """Say what to compute: the `property`, or else what the space or the objective implies."""
    is_adsorption = isinstance(lab.spec.space, Adsorption)
    quantity: Quantity
    if options.property:
        quantity = options.property
    elif is_adsorption:
        quantity = "adsorption_energy"
    elif "gap" in lab.spec.lead.lower():
        quantity = "band_gap"
    else:
        raise SpecError('say what to compute: property = "band_gap" or "energy_per_atom".')
    if quantity == "adsorption_energy" and not is_adsorption:
        raise SpecError('an adsorption energy needs a [space] of kind = "adsorption".')
    if options.hse06_between and quantity != "band_gap":
        raise SpecError("hse06_between applies only to band gaps.")
    return quantity


@contextmanager
def _warning_of_scheduler_errors(progress: Progress) -> Iterator[None]:
    try:
        yield
    except SchedulerError as error:
        progress.warnings.append(f"{error}. No job is counted as failed; the next step goes on.")


def _was_cancelled_outside(job: Job) -> bool:
    return job.last_attempt is not None and job.last_attempt.outcome == Ending.CANCELLED


def _with_models_start(calculation: Calculation, order: Order, book: JobBook) -> Calculation:
    """Begin a relaxation where a model's own relaxation ended, if the order has one."""
    if calculation.task != "relax" or not order.starts:
        return calculation
    start = json.loads(book.file(order.starts)).get(calculation.structure.id)
    if not start:
        return calculation
    return replace(calculation, start=np.array(start["positions"]), stiffness=start["stiffness"])
