"""An instrument that works out which jobs its samples need, and keeps those moving."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from catloop.canonical import digest
from catloop.dft.code import Calculation, Code, Files
from catloop.dft.endings import Ending
from catloop.errors import SpecError, StateError
from catloop.instruments.capabilities import Progress, QueuesJobs
from catloop.instruments.instrument import Jobs, Lab, Order, Outcome
from catloop.instruments.jobs import folders
from catloop.instruments.jobs.attempts import Attempts
from catloop.instruments.jobs.queue import Queue, affordable, could_not_start, is_given_up, story
from catloop.instruments.jobs.recipes import Answer, Done, Failed, Need, Recipe
from catloop.instruments.jobs.runners.local import LocalRunner
from catloop.instruments.jobs.runners.runner import Runner, Unreachable
from catloop.instruments.jobs.runners.slurm import ExportRunner, SlurmRunner
from catloop.spec.structures import Adsorption
from catloop.store.job_book import Job, JobBook, Link, NewJob

RUNNERS: dict[str, Callable[..., Runner]] = {
    "local": LocalRunner,
    "slurm": SlurmRunner,
    "export": ExportRunner,
}


class JobInstrument(QueuesJobs):
    """Subclasses name a code, and join its settings to `JobOptions`."""

    code_class: ClassVar[type[Code]]

    def __init__(self, options: Any, lab: Lab) -> None:
        super().__init__(options, lab)
        if not lab.space.schema.has_structures or len(lab.spec.objectives) > 1:
            raise SpecError("this instrument takes a space of structures, and one objective.")
        adsorbs, objective = isinstance(lab.spec.space, Adsorption), lab.spec.lead
        self.quantity: str = options.property or (
            "adsorption_energy" if adsorbs else "band_gap" if "gap" in objective.lower() else ""
        )
        if not self.quantity:
            raise SpecError('say what to compute: property = "band_gap" or "energy_per_atom".')
        if self.quantity == "adsorption_energy" and not adsorbs:
            raise SpecError('an adsorption energy needs a [space] of kind = "adsorption".')
        if getattr(options, "hse06_between", None) and self.quantity != "band_gap":
            raise SpecError("hse06_between applies only to band gaps.")
        self.code = self.code_class(options, lab.folder)
        self.runner = RUNNERS[options.runner](
            options, lab.folder / folders.JOBS, self.code.uses_mpi
        )
        self._is_exported = options.runner == "export"
        self._outcomes: dict[str, Outcome] = {}

    @cached_property
    def _physics_hash(self) -> str:
        return digest([self.code.stored_name, self.code.physics()])

    @property
    def settings_hash(self) -> str:
        options = self.options
        return digest([self._physics_hash, self.quantity, options.relax, options.multiplicities])

    def _answer(self, job: Job | None, need: Need, order: Order) -> Answer:
        if job and job.result:
            return Done(need, job.result)
        last = job.attempts[-1] if job and job.attempts else None
        if job and last and last.outcome == Ending.CANCELLED and order.sample_id in job.samples:
            return Failed(f"{job.label}: its job {last.outcome}", may_retry=True)
        # Every sample with that adsorbate would fail in turn, so this is left to a person.
        if job and is_given_up(job, self.options) and not need.calculation.is_free_molecule:
            return Failed(story(job))
        return None

    def _plans(
        self, orders: Sequence[Order], jobs: Mapping[str, Job]
    ) -> Iterator[tuple[Order, list[Need], Outcome | None]]:
        for order in orders:
            if not (structure := order.candidate.structure):
                raise StateError(f"{order.sample_id} is not a structure. Cancel or reject it.")

            def answer(need: Need, order: Order = order) -> Answer:
                return self._answer(jobs.get(need.id), need, order)

            recipe = Recipe(self.code, self._physics_hash, self.quantity, answer)
            outcome = recipe.outcome(structure, self.lab.spec.lead)
            yield order, recipe.needs, outcome

    def problems(self, orders: Sequence[Order]) -> list[str]:
        needs = {x.id: x for _, own, _ in self._plans(orders, {}) for x in own}.values()
        found = [f"{x.label}: {text}." for x in needs for text in self.code.problems(x.calculation)]
        if needs and not found:
            self.code.inputs(next(iter(needs)).calculation, None)  # raises for a wrong template
        is_here = needs and not self._is_exported
        return found + (self.code.missing([x.calculation for x in needs]) if is_here else [])

    def collect(self, order: Order, jobs: Jobs) -> Outcome | None:
        return self._outcomes.get(order.sample_id)

    def comparable_jobs(self, book: JobBook) -> list[Job]:
        jobs, tasks = book.queued_jobs().values(), book.described("task")
        return [
            job
            for job in jobs
            if job.settings_hash == self._physics_hash and tasks[job.id] not in ("check", "hse06")
        ]

    def poll(self, running: Sequence[Order], book: JobBook) -> Progress:
        jobs = book.queued_jobs()
        queue = Queue(Attempts(self.code, self.runner, book), jobs)
        try:
            queue.settle()
        except Unreachable as error:
            queue.progress.warnings.append(f"{error}.")
        self._outcomes = {x.sample_id: found for x, _, found in self._plans(running, jobs) if found}
        return queue.progress

    def preview(self, orders: Sequence[Order], book: JobBook) -> dict[str, Files]:
        jobs, attempts = book.queued_jobs(), Attempts(self.code, self.runner, book)
        shown: dict[str, Files] = {}
        for order, needs, _ in self._plans(orders, jobs):
            for need in needs:
                job = jobs.get(need.id) or Job(need.id, need.label, None)
                if not job.result and not (job.open_attempt and job.open_attempt.scheduler_id):
                    calculation = _started(need, order, book)
                    files = attempts.files(job, calculation, jobs.get(calculation.after or ""))
                    shown.setdefault(f"{folders.JOBS}/{attempts.next_name(job)}", files)
        return shown

    def advance(self, orders: Sequence[Order], book: JobBook, *, poll: bool) -> Progress:
        jobs, self._outcomes = book.queued_jobs(), {}
        queue = Queue(Attempts(self.code, self.runner, book), jobs)
        if orders and any(job.settings_hash != self._physics_hash for job in queue.opened):
            raise StateError(
                "The [instrument] settings differ from those of the jobs that are running. "
                "Restore them, or stop the jobs with `catloop cancel`."
            )
        try:
            with self.runner.turn() if orders or queue.opened else nullcontext():
                if poll:
                    queue.settle()
                wanted = self._register(orders, jobs, book)
                queue.withdraw_all_but(wanted)
                queue.submit(list(wanted.values()))
        except Unreachable as error:
            queue.progress.warnings.append(
                f"{error}. No job is counted as failed; the next step goes on."
            )
        return queue.progress

    def _register(
        self, orders: Sequence[Order], jobs: dict[str, Job], book: JobBook
    ) -> dict[str, Job]:
        """Record new jobs, and return in order those that are still needed."""
        new, links, wanted = [], [], dict[str, Job]()
        for order, needs, outcome in list(self._plans(orders, jobs)):
            if outcome:
                self._outcomes[order.sample_id] = outcome
            for need in needs:
                if need.id not in jobs:
                    jobs[need.id] = Job(need.id, need.label, self._physics_hash)
                    new.append(NewJob(jobs[need.id], _started(need, order, book).content))
                job = jobs[need.id]
                if order.sample_id not in job.samples:
                    job.samples.add(order.sample_id)
                    links.append(Link(order.sample_id, job.id))
                    if job.attempts and job.attempts[-1].outcome == Ending.CANCELLED:
                        job.attempts[-1].outcome = Ending.WITHDRAWN  # it is wanted afresh
                        book.update(job.attempts[-1])
                wanted |= {} if outcome or job.result else {job.id: job}
        if links:
            book.add(new, links)
        return wanted

    def blocker(self, orders: Sequence[Order], book: JobBook) -> str | None:
        jobs, running = book.queued_jobs(), {order.sample_id for order in orders}
        wanted = [x for x in jobs.values() if x.samples & running and not x.result]
        wanted = [x for x in wanted if x.settings_hash == self._physics_hash]
        for job in wanted:
            if (attempt := job.open_attempt) and not attempt.scheduler_id and attempt.detail:
                return f"A job could not be submitted: {attempt.detail}."
        if opened := [job.open_attempt.name for job in wanted if job.open_attempt]:
            carry = f"Carry {folders.JOBS}/ to the cluster, run submit.sh in it, and bring it back."
            are_back = any((self.runner.home / x / folders.FINISHED).exists() for x in opened)
            return carry if self._is_exported and not are_back else None
        if any(outcome for _, _, outcome in self._plans(orders, jobs)):
            return None
        for job in wanted:
            if could_not_start(job):
                return f"{story(job)}. Each step tries one job again until that is put right."
            if is_given_up(job, self.options) and job.label.startswith("free "):
                return f"{story(job)}. Samples wait for it: raise `retries`, or cancel them."
        if affordable(jobs, self.options) < 1:
            return "The next job could pass max_core_hours. Raise that, or lower `hours`."
        return None


def _started(need: Need, order: Order, book: JobBook) -> Calculation:
    """A model may have relaxed the structure already."""
    calculation = need.calculation
    starts = json.loads(book.file(order.starts)) if order.starts else {}
    if calculation.task == "relax" and (start := starts.get(calculation.structure.id)):
        return replace(
            calculation, start=np.array(start["positions"]), stiffness=start["stiffness"]
        )
    return calculation
