"""Write jobs out for a person to carry to a cluster, and back."""

from collections.abc import Sequence

from catloop.instruments.jobs import folders
from catloop.instruments.jobs.runners.runner import SchedulerStatus
from catloop.instruments.jobs.runners.slurm_script import RECEIPT, SCRIPT, SlurmScriptRunner
from catloop.store.job_book import Attempt
from catloop.tables.writing import write_once

EXPORTED = "exported"  # stands where a scheduler's ID would
SUBMIT_ALL = f"""#!/bin/bash
# Submit each job in this folder that has not been submitted. It is safe to run again.
cd "$(dirname "$0")" || exit
for job in */; do
    [ -s "$job/{RECEIPT}" ] || [ -e "$job/{folders.STARTED}" ] && continue
    (cd "$job" && sbatch --parsable {SCRIPT} > {RECEIPT}) || exit
done
"""


class ExportRunner(SlurmScriptRunner):
    """Has no scheduler to ask, so a job counts as running until its files come back."""

    is_carried_by_hand = True

    def poll(self, attempts: Sequence[Attempt]) -> dict[str, SchedulerStatus]:
        """A folder that was moved there, and not copied, is still a running job."""
        return {
            attempt.name: SchedulerStatus(EXPORTED, is_active=True)
            for attempt in attempts
            if attempt.scheduler_id and not self._was_killed(attempt)
        }

    def _was_killed(self, attempt: Attempt) -> bool:
        """Whether Slurm's log came back to say that the job will never write its exit status."""
        folder = self.home / attempt.name
        was_cancelled = "CANCELLED" in folders.tail(folder / folders.SCHEDULER_LOG)
        return was_cancelled and not folders.has_finished(folder)

    def submit(self, name: str) -> str:
        write_once(self.home / "submit.sh", SUBMIT_ALL.encode())
        return EXPORTED

    def cancel(self, attempts: Sequence[Attempt]) -> None:
        """Do nothing. Closing an attempt keeps it from starting, unless it has already left."""
