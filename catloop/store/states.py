"""The states of samples and batches, the kinds of decision, and which changes of state are legal.

The values are stored, so they never change.
"""

from enum import StrEnum

from catloop.errors import StateError


class Status(StrEnum):
    """Where a sample stands. A RUNNING one is polled only while its batch is DISPATCHED."""

    PROPOSED = "proposed"
    APPROVED = "approved"
    REJECTED = "rejected"  # struck, or its batch was rejected or recalled, or its jobs cancelled
    RUNNING = "running"
    MEASURED = "measured"
    FAILED = "failed"
    RETRACTED = "retracted"


class BatchState(StrEnum):
    """Where a batch stands. A state ending in "ing" is an intent, which the next step completes."""

    PROPOSED = "proposed"
    APPROVED = "approved"
    DISPATCHING = "dispatching"
    DISPATCHED = "dispatched"
    RECALLING = "recalling"
    RECALLED = "recalled"
    REJECTED = "rejected"


class Role(StrEnum):
    """Why a sample was made."""

    EARLIER = "earlier"  # outside any batch, as in an old spreadsheet
    NEW = "new"  # picked by the agent
    RETEST = "retest"
    CONFIRMATION = "confirmation"
    REPLICATE = "replicate"
    REFERENCE = "reference"
    ADDED = "added"  # by a person


class DecisionKind(StrEnum):
    """What was decided. docs/concepts.md defines each word."""

    APPROVE = "approve"
    REJECT = "reject"
    STRIKE = "strike"
    ADD = "add"
    REPLACE = "replace"  # by catloop, of waiting rows that an edit or a correction has outdated
    BAN = "ban"
    UNBAN = "unban"
    RECALL = "recall"
    CANCEL = "cancel"
    FAIL = "fail"
    RETRACT = "retract"
    CORRECT = "correct"


PENDING = (Status.PROPOSED, Status.APPROVED, Status.RUNNING)  # a result is still to come
UNDISPATCHED = (BatchState.PROPOSED, BatchState.APPROVED)

State = Status | BatchState

# For each state, those that may follow it. `Transaction` refuses every other change.
LEGAL_CHANGES: dict[type[State], dict[State, set[State]]] = {
    Status: {
        Status.PROPOSED: {Status.APPROVED, Status.REJECTED},
        # Changing a batch takes its approval back. A lab may also work from the approved list.
        Status.APPROVED: {
            Status.RUNNING,
            Status.PROPOSED,
            Status.REJECTED,
            Status.MEASURED,
            Status.FAILED,
        },
        Status.RUNNING: {Status.MEASURED, Status.FAILED, Status.REJECTED},
        # A result may still come for a sample that was recalled, or was given up.
        Status.REJECTED: {Status.MEASURED, Status.FAILED},
        Status.FAILED: {Status.MEASURED},
        # It runs again if a correction gives its result to another sample.
        Status.MEASURED: {Status.RETRACTED, Status.FAILED, Status.RUNNING},
        Status.RETRACTED: {Status.MEASURED, Status.FAILED},
    },
    BatchState: {
        BatchState.PROPOSED: {BatchState.APPROVED, BatchState.REJECTED},
        BatchState.APPROVED: {BatchState.DISPATCHING, BatchState.PROPOSED, BatchState.REJECTED},
        BatchState.DISPATCHING: {BatchState.DISPATCHED, BatchState.RECALLING},
        BatchState.DISPATCHED: {BatchState.RECALLING},
        BatchState.RECALLING: {BatchState.RECALLED},
        BatchState.RECALLED: set(),
        BatchState.REJECTED: set(),
    },
}


def is_legal(old: str, new: State) -> bool:
    """Say whether a sample or batch may go from `old` to `new`. Staying as it is always may."""
    kind = type(new)
    return old == new or new in LEGAL_CHANGES[kind][kind(old)]


def require_legal(name: str, old: str, new: State) -> None:
    """Raise a StateError, naming the sample or batch, unless the change is legal."""
    if not is_legal(old, new):
        raise StateError(f"{name} is {old}, so it cannot become {new}.")
