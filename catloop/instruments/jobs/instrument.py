"""Keep a campaign's jobs moving: judge those that ended, and submit what its samples still need."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from catloop.atomistic.packing import unpack
from catloop.candidates import digest
from catloop.dft.code import Calculation, Code, Files
from catloop.errors import SpecError, StateError
from catloop.instruments.instrument import Instrument, Jobs, Lab, Order, Outcome, Progress
from catloop.instruments.jobs import folders
from catloop.instruments.jobs.attempts import Attempts
from catloop.instruments.jobs.local import LocalRunner
from catloop.instruments.jobs.recipes import Answer, Done, Failed, Need, Recipe
from catloop.instruments.jobs.runner import Runner, Unreachable
from catloop.instruments.jobs.slurm import ExportRunner, SlurmRunner
from catloop.jobs import Ending, Job, JobBook
from catloop.progress import track
from catloop.spec.structures import Adsorption

RUNNERS: dict[str, Callable[..., Runner]] = {
    "local": LocalRunner,
    "slurm": SlurmRunner,
    "export": ExportRunner,
}
BLAMELESS = (Ending.NEVER_STARTED, Ending.SET_UP, Ending.CANCELLED, Ending.WITHDRAWN)


class JobInstrument(Instrument):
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
        return digest([type(self.code).__name__, self.code.physics()])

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
        if job and self._is_given_up(job) and not need.calculation.is_free_molecule:
            return Failed(_story(job))
        return None

    def _is_given_up(self, job: Job) -> bool:
        spent = sum(bool(x.outcome) and x.outcome not in BLAMELESS for x in job.attempts)
        return not job.result and spent > self.options.retries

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

    def is_comparable(self, job: Job) -> bool:
        is_extra = job.label.endswith((": check", ": hse06"))
        return job.settings_hash == self._physics_hash and not is_extra

    def preview(self, orders: Sequence[Order], book: JobBook) -> dict[str, Files]:
        jobs, attempts = book.load(), Attempts(self.code, self.runner, book)
        shown: dict[str, Files] = {}
        for order, needs, _ in self._plans(orders, jobs):
            for need in needs:
                job = jobs.get(need.id) or Job(need.id, need.label, None)
                if not job.result and not (job.open_attempt and job.open_attempt.scheduler_id):
                    calculation = _started(need, order, book)
                    files = attempts.files(job, calculation, jobs.get(calculation.after or ""))
                    shown.setdefault(f"{folders.JOBS}/{attempts.next_name(job)}", files)
        return shown

    def work(self, orders: Sequence[Order], book: JobBook, ask: bool = True) -> Progress:
        jobs, progress = book.load(), Progress()
        attempts = Attempts(self.code, self.runner, book)
        opened = [job for job in jobs.values() if job.open_attempt]
        self._outcomes = {}
        if orders and any(job.settings_hash != self._physics_hash for job in opened):
            raise StateError(
                "The [instrument] settings differ from those of the jobs that are running. "
                "Restore them, or stop the jobs with `catloop cancel`."
            )
        if not (orders or opened):
            return progress
        try:
            with self.runner.turn():
                if ask and opened:
                    self._settle(opened, attempts, progress)
                wanted = self._register(orders, jobs, book)
                if ask:
                    self._withdraw([x for x in opened if x.id not in wanted], attempts, progress)
                self._submit([jobs[x] for x in wanted], jobs, attempts, progress, ask)
        except Unreachable as error:
            progress.warnings.append(
                f"{error}. No job is counted as failed; the next step goes on."
            )
        return progress

    def _settle(self, opened: list[Job], attempts: Attempts, progress: Progress) -> None:
        seen = self.runner.survey([job.attempts[-1] for job in opened])
        for job in track(opened, len(opened), "Looking at jobs"):
            attempts.settle(job, job.attempts[-1], seen.get(job.attempts[-1].name))
            if job.attempts[-1].outcome not in (None, Ending.DONE):
                progress.warnings.append(_story(job) + ".")
        if done := sum(bool(job.result) for job in opened):
            progress.events.append(f"{done} jobs finished.")

    def _register(
        self, orders: Sequence[Order], jobs: dict[str, Job], book: JobBook
    ) -> dict[str, None]:
        """Record new jobs, and return in order those that are still needed."""
        new, links, wanted = [], [], dict[str, None]()
        for order, needs, outcome in list(self._plans(orders, jobs)):
            if outcome:
                self._outcomes[order.sample_id] = outcome
            for need in needs:
                if need.id not in jobs:
                    jobs[need.id] = Job(need.id, need.label, self._physics_hash)
                    new.append((jobs[need.id], _started(need, order, book).content))
                job = jobs[need.id]
                if order.sample_id not in job.samples:
                    job.samples.add(order.sample_id)
                    links.append((order.sample_id, job.id))
                    if job.attempts and job.attempts[-1].outcome == Ending.CANCELLED:
                        job.attempts[-1].outcome = Ending.WITHDRAWN  # it is wanted afresh
                        book.update(job.attempts[-1])
                wanted |= {} if outcome or job.result else {job.id: None}
        if links:
            book.add(new, links)
        return wanted

    def _withdraw(self, unwanted: list[Job], attempts: Attempts, progress: Progress) -> None:
        running = [(job, job.open_attempt) for job in unwanted if job.open_attempt]
        self.runner.cancel(
            [x for _, x in running if not x.missing_since and attempts.folder(x).exists()]
        )
        for job, attempt in running:
            attempts.close(job, attempt, None, Ending.WITHDRAWN)
        progress.events += [f"Cancelled {len(running)} jobs."] if running else []

    def _submit(
        self,
        wanted: list[Job],
        jobs: Mapping[str, Job],
        attempts: Attempts,
        progress: Progress,
        asked: bool,
    ) -> None:
        """An attempt is recorded before it is submitted, and again with the scheduler's answer."""
        options, count = self.options, 0
        unsure = [x for x in wanted if x.open_attempt and not x.open_attempt.scheduler_id]
        waiting = [x for x in wanted if not x.open_attempt and not self._is_given_up(x)]
        room = options.max_jobs - sum(bool(job.open_attempt) for job in jobs.values())
        if any(map(_has_set_up_trouble, wanted)):
            # Only one is tried, and not in the step that found the fault: all would fail alike.
            is_new = (
                progress.warnings
                or not asked
                or any(x.open_attempt for x in filter(_has_set_up_trouble, wanted))
            )
            waiting = [] if is_new else list(filter(_has_set_up_trouble, waiting))[:1]
        due = [*(unsure if asked else ()), *waiting[: max(min(room, self._affordable(jobs)), 0)]]
        try:
            for job in track(due, len(due), "Submitting") if due else ():
                calculation = attempts.calculation(job)
                files = attempts.files(job, calculation, jobs.get(calculation.after or ""))
                attempt = job.open_attempt or attempts.book.begin(
                    job, attempts.next_name(job), options.cores * options.hours
                )
                folders.fill(attempts.folder(attempt), files)
                try:
                    attempt.scheduler_id, attempt.detail = self.runner.submit(attempt.name), ""
                except Unreachable as error:
                    attempt.detail = str(error)
                    raise
                finally:
                    attempts.book.update(attempt)
                count += 1
        finally:
            verb = "Wrote" if self._is_exported else "Submitted"
            progress.events += [f"{verb} {count} jobs."] if count else []

    def _affordable(self, jobs: Mapping[str, Job]) -> int:
        """How many more fit under the cap, if each open one and each new one uses all its time."""
        options = self.options
        if not options.max_core_hours:
            return options.max_jobs
        spent = sum(x.core_hours for job in jobs.values() for x in job.attempts)
        return int((options.max_core_hours - spent) / (options.cores * options.hours) + 1e-9)

    def standstill(self, orders: Sequence[Order], book: JobBook) -> str | None:
        jobs, running = book.load(), {order.sample_id for order in orders}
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
            if _has_set_up_trouble(job):
                return f"{_story(job)}. Each step tries one job again until that is put right."
            if self._is_given_up(job) and job.label.startswith("free "):
                return f"{_story(job)}. Samples wait for it: raise `retries`, or cancel them."
        if self._affordable(jobs) < 1:
            return "The next job could pass max_core_hours. Raise that, or lower `hours`."
        return None


def _has_set_up_trouble(job: Job) -> bool:
    closed = [x for x in job.attempts if x.outcome]
    return bool(closed) and closed[-1].outcome == Ending.SET_UP


def _started(need: Need, order: Order, book: JobBook) -> Calculation:
    """A model may have relaxed the structure already."""
    calculation = need.calculation
    if order.starts and calculation.task == "relax":
        relaxed, ids, _ = unpack(book.file(order.starts))
        if calculation.structure.id in ids:
            return replace(
                calculation, start=relaxed[ids.index(calculation.structure.id)].positions
            )
    return calculation


def _story(job: Job) -> str:
    last = job.attempts[-1]
    detail = f" ({last.detail})" if last.detail else ""
    return f"{job.label}: {folders.JOBS}/{last.name} {last.outcome}{detail}"
