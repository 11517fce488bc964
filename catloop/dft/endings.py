"""The ways in which an attempt at a calculation can end."""

from enum import StrEnum


class Ending(StrEnum):
    """How an attempt ended. The values are stored and shown to people, so they never change."""

    DONE = "done"

    # Each of these uses up one of the job's retries.
    TIME_OUT = "ran out of time"
    MEMORY = "ran out of memory"
    UNCONVERGED = "did not converge"
    STEP_LIMIT = "reached its step limit"
    CRASHED = "crashed"
    LOST = "was interrupted"

    # These are not the calculation's fault, and use up none.
    NEVER_STARTED = "never started"
    SET_UP = "could not start"  # a wrong command, module or keyword
    CANCELLED = "was cancelled outside catloop"
    WITHDRAWN = "was cancelled"  # by catloop, since no running sample needed it

    @property
    def uses_a_retry(self) -> bool:
        """Whether an attempt that ended so counts towards the limit on a job's attempts."""
        return self not in (Ending.NEVER_STARTED, Ending.SET_UP, Ending.CANCELLED, Ending.WITHDRAWN)
