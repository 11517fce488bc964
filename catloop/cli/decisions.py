"""Commands that record a person's decisions."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, confirm

from catloop.cli.arguments import By, Cycle, Folder, Reason, Seen, opened
from catloop.cli.console import say, show_batch, show_step, show_what_is_next, showing_progress
from catloop.errors import StateError, counted
from catloop.tables.sheets import TABLE_SUFFIXES

if TYPE_CHECKING:
    from catloop.campaign import Campaign

SAMPLES_HELP = "Sample IDs, or the numbers at their ends."
Samples = Annotated[list[str], Argument(metavar="SAMPLE...", help=SAMPLES_HELP)]
SomeSamples = Annotated[list[str] | None, Argument(metavar="[SAMPLE...]", help=SAMPLES_HELP)]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not show the batch and ask first.")]


def _confirmed(
    campaign: "Campaign", verb: str, cycle: int | None, seen: str | None, yes: bool
) -> dict[str, Any]:
    """At a terminal, show the batch and ask, so that the decision is about those very rows."""
    if seen or yes or not (sys.stdin.isatty() and sys.stdout.isatty()):
        return {"cycle": cycle, "seen": seen}
    view = campaign.batch(cycle)
    show_batch(view)
    confirm(f"{verb} batch {view['cycle']}?", abort=True)
    return {"cycle": view["cycle"], "seen": view["seen"]}


def _amend(folder: Path, done: str, **changes: Any) -> None:
    campaign = opened(folder)
    with showing_progress():
        report = campaign.amend(**changes)
    say(done)
    show_step(report)
    show_what_is_next(campaign)


def _require_not_a_cycle(campaign: "Campaign", samples: list[str]) -> None:
    """A strike is for good, so a lone number that could be a batch's is refused."""
    waiting = {str(batch["cycle"]) for batch in campaign.waiting_batches()}
    if len(samples) == 1 and samples[0] in waiting:
        number = samples[0]
        raise StateError(
            f"{number} could be a sample or batch {number}, so nothing was decided. To reject the "
            f"batch, give --cycle {number} alone. To strike the sample, write {int(number):04d}."
        )


def approve(
    folder: Folder,
    by: By = None,
    reason: Reason = "",
    cycle: Cycle = None,
    seen: Seen = None,
    yes: Yes = False,
) -> None:
    """Approve the open batch. The next step dispatches it."""
    campaign = opened(folder)
    approved = campaign.approve(
        by, reason=reason, **_confirmed(campaign, "Approve", cycle, seen, yes)
    )
    say(f"Approved batch {approved}. To dispatch it, run: catloop step {folder}")


def reject(
    folder: Folder,
    samples: SomeSamples = None,
    by: By = None,
    reason: Reason = "",
    cycle: Cycle = None,
    seen: Seen = None,
    yes: Yes = False,
) -> None:
    """Strike these rows for good and refill their places; or, with none, reject the whole batch."""
    if samples:
        if cycle is None:
            _require_not_a_cycle(opened(folder), samples)
        _amend(
            folder,
            f"Struck {counted(len(samples), 'row')}.",
            strike=samples,
            by=by,
            reason=reason,
            cycle=cycle,
            seen=seen,
        )
        return
    campaign = opened(folder)
    rejected = campaign.reject(
        by, reason=reason, **_confirmed(campaign, "Reject", cycle, seen, yes)
    )
    say(f"Rejected batch {rejected}. The next step proposes another.")


def add(
    folder: Folder,
    rows: Annotated[
        list[str],
        Argument(metavar="ROW...", help='One file, or texts such as "Li-Mg-Zr; temperature=700".'),
    ],
    by: By = None,
    reason: Reason = "",
    cycle: Cycle = None,
    seen: Seen = None,
) -> None:
    """Add rows of your own to the open batch, in place of the agent's last picks."""
    is_file = len(rows) == 1 and Path(rows[0]).suffix.lower() in TABLE_SUFFIXES
    _amend(
        folder,
        "Added.",
        add=Path(rows[0]) if is_file else rows,
        by=by,
        reason=reason,
        cycle=cycle,
        seen=seen,
    )


def ban(
    folder: Folder,
    elements: Annotated[list[str], Argument(metavar="ELEMENT...")],
    lift: Annotated[bool, Option("--lift", help="Allow them again.")] = False,
    by: By = None,
    reason: Reason = "",
) -> None:
    """Propose nothing more with these elements. Their results still train the model."""
    if not lift:
        _amend(folder, f"Banned {', '.join(elements)}.", ban=elements, by=by, reason=reason)
        return
    opened(folder).lift_ban(*elements, by=by, reason=reason)
    say(f"Allowed again: {', '.join(elements)}.")


def recall(folder: Folder, by: By = None, reason: Reason = "", cycle: Cycle = None) -> None:
    """Take a dispatched batch back. Results that are in, or still come, are kept."""
    campaign = opened(folder)
    show_step(campaign.recall(cycle, by=by, reason=reason))
    show_what_is_next(campaign)


def retract(folder: Folder, samples: Samples, by: By = None, reason: Reason = "") -> None:
    """Withdraw these samples' results from training. Their history is kept."""
    opened(folder).retract(*samples, by=by, reason=reason)
    say(f"Retracted {', '.join(samples)}.")


def fail(
    folder: Folder,
    samples: SomeSamples = None,
    overdue: Annotated[bool, Option("--overdue", help="Every overdue sample.")] = False,
    never_again: Annotated[
        bool, Option("--never-again", help="The candidate itself cannot work.")
    ] = False,
    by: By = None,
    reason: Reason = "",
) -> None:
    """Give samples up, so that the campaign goes on. A late result is still accepted."""
    campaign = opened(folder)
    names = [*(samples or []), *(campaign.status()["overdue"] if overdue else [])]
    if not names:
        raise StateError(
            "No sample is overdue." if overdue else "Name the samples, or pass --overdue."
        )
    campaign.fail(
        *names, never_again=never_again, by=by, reason=reason or ("overdue" if overdue else "")
    )
    say(f"Marked {counted(len(names), 'sample')} as failed.")


COMMANDS = [approve, reject, add, ban, recall, retract, fail]
