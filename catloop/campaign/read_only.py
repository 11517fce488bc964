"""The half of `Campaign` that only looks: nothing here fits a model or changes a result."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from catloop.atomistic.structure import Frame
from catloop.campaign import backup, calculations
from catloop.campaign.batches.stopping import needs_picks
from catloop.campaign.decisions.common import find_batch
from catloop.campaign.history import History
from catloop.campaign.originals import write_originals
from catloop.campaign.setup import Setup
from catloop.campaign.views.log import LogEntry, log_entries
from catloop.campaign.views.notices import Notice, notices
from catloop.campaign.views.samples import (
    BatchView,
    SampleView,
    batch_view,
    export_rows,
    sample_view,
)
from catloop.campaign.views.status import StatusView, overdue, status_view
from catloop.spec import Spec
from catloop.store.states import UNDISPATCHED

if TYPE_CHECKING:
    from pandas import DataFrame


class ReadOnlyCampaign:
    """An open campaign folder, and its views. All state lives in the store, so many may be open."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._setup = Setup.open(folder)

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        """Open the campaign whose campaign.toml is in this folder."""
        return cls(Path(folder).resolve())

    @property
    def setup(self) -> Setup:
        """The folder as it is now. An edit to campaign.toml, or to a file that it names, counts."""
        if not self._setup.is_current():
            self._setup = Setup.open(self.folder)
        return self._setup

    @property
    def spec(self) -> Spec:
        """The settings."""
        return self.setup.spec

    @property
    def code(self) -> str:
        """The letters that name this campaign's jobs and deployments."""
        return self.setup.store.code

    @property
    def elements(self) -> tuple[str, ...]:
        """The components of the space, which can be banned."""
        return self.setup.space.schema.components

    def history(self) -> History:
        """Read the store. This is for reports; commands and flows use the views below."""
        return History.load(self.setup)

    def status(self) -> StatusView:
        """Say where the campaign stands, and what it waits for."""
        return status_view(self.history())

    def batch(self, cycle: int | None = None) -> BatchView:
        """Return the batch that waits for a decision, as a person should see it."""
        history = self.history()
        return batch_view(history, find_batch(history, cycle, *UNDISPATCHED))

    def waiting_batches(self) -> list[BatchView]:
        """Return every batch that has rows and is not yet dispatched."""
        history = self.history()
        batches = filter(history.waiting_rows, history.snapshot.in_state(*UNDISPATCHED))
        return [batch_view(history, batch) for batch in batches]

    def latest_batch(self) -> BatchView | None:
        """Return the batch that was proposed last, whatever its state."""
        history = self.history()
        batches = list(history.snapshot.batches.values())
        return batch_view(history, batches[-1]) if batches else None

    def needs_picks(self) -> bool:
        """Say whether the next step would retrain, to propose or refill a batch."""
        return needs_picks(self.history())

    def overdue(self) -> list[SampleView]:
        """Return the samples whose results are late."""
        history = self.history()
        return [sample_view(history, sample) for sample in overdue(history)]

    def export_rows(self) -> Iterator[list[Any]]:
        """Yield the header of `samples`, and then its rows, without importing pandas."""
        return export_rows(self.history())

    def samples(self) -> DataFrame:
        """Return one row for each sample, in the order proposed."""
        from pandas import DataFrame

        header, *rows = self.export_rows()
        return DataFrame(rows, columns=header)

    def log(self) -> list[LogEntry]:
        """Return who did what, when and why."""
        return log_entries(self.setup)

    def notices(self) -> list[Notice]:
        """Return all that a person should hear of now, whether it was sent before or not."""
        return list(notices(self.history()))

    def was_told(self, recipient: str, notice: Notice) -> bool:
        """Say whether this notice has been sent to the recipient."""
        with self.setup.store.read() as transaction:
            return transaction.notice_was_sent(notice.key_for(recipient))

    def jobs(self) -> list[calculations.JobRow]:
        """Return one entry for each attempt at a job, and for each job that has had none."""
        return calculations.listing(self.setup)

    def dry_run(self) -> dict[str, dict[str, str]]:
        """Return, by folder and name, the files that the open batches would submit next."""
        return calculations.preview(self.history())

    def frames(self) -> list[Frame]:
        """Return the converged frames of all jobs, even of those that failed."""
        return calculations.all_frames(self.setup)

    def backup(self, target: str | os.PathLike[str]) -> None:
        """Copy the campaign to a new folder, which opens as a campaign of its own."""
        backup.backup(self.setup, Path(target))

    def originals(self, target: str | os.PathLike[str] | None = None) -> list[Path]:
        """Write out the ingested files and the jobs' outputs, by default to originals/."""
        return write_originals(self.setup, Path(target or self.folder / "originals"))
