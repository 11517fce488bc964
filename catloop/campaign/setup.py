"""A campaign's folder, opened: its settings, space, agent, instrument and store."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from catloop.agents.goals import Goal, goal_for
from catloop.campaign.batches.references import check_batch_settings
from catloop.campaign.edits import Edit, terms_of
from catloop.campaign.named_files import Stamps, files_of_space, named_files, stamps_of
from catloop.campaign.plugins import AgentChoice, load_instrument
from catloop.instruments.capabilities import OUTBOX
from catloop.instruments.instrument import Instrument, Lab
from catloop.results.names import check_names
from catloop.spaces.kinds import build_space
from catloop.spaces.space import Space
from catloop.spec import FILE_NAME, Spec, load_spec
from catloop.store import Store
from catloop.store.transaction import Transaction, file_hash

INBOX = "inbox"


@dataclass(frozen=True)
class Setup:
    """All that follows from campaign.toml and the files that it names, as of one moment."""

    folder: Path
    spec: Spec
    space: Space
    agent: AgentChoice
    instrument: Instrument
    store: Store
    _stamps: Stamps  # of those files, taken before they were read

    @classmethod
    def open(cls, folder: Path) -> "Setup":
        """Read and check the settings, and open the store.

        Raise a CatloopError if they are wrong.
        """
        stamps = stamps_of([folder / FILE_NAME])
        spec = load_spec(folder)
        stamps |= stamps_of(files_of_space(folder, spec.space))
        space = build_space(spec, folder)
        check_names(spec, space)
        check_batch_settings(spec, space)
        agent = AgentChoice.load(spec, space.schema, folder)
        instrument = load_instrument(Lab(folder, spec, space))
        stamps |= stamps_of(named_files(folder, agent.options, instrument.options).values())
        store = Store.open(folder, terms_of(spec, space), spec.store.url)
        for name in (INBOX, OUTBOX):
            (folder / name).mkdir(exist_ok=True)
        setup = cls(folder, spec, space, agent, instrument, store, stamps)
        setup._check_against_record()
        return setup

    def _check_against_record(self) -> None:
        """Refuse a harmful edit. A rename is recorded at once, so that its `was` can then go."""
        with self.store.read() as transaction:
            edit = Edit(transaction, self.instrument.needs_people)
            edit.check()
            is_renamed = edit.renames_something
        if is_renamed:
            with self.store.write() as transaction:
                self.record_settings(transaction)

    def is_current(self) -> bool:
        """Say whether campaign.toml, and every file that it names, is as it was when opened."""
        files = [self.folder / FILE_NAME, *files_of_space(self.folder, self.spec.space)]
        files += self.files_named_in(self.agent.options, self.instrument.options).values()
        return stamps_of(files) == self._stamps

    @cached_property
    def goals(self) -> dict[str, Goal]:
        """What is wanted of each objective, the lead first."""
        objectives = self.spec.objectives
        names = sorted(objectives, key=lambda name: name != self.spec.lead)
        return {name: goal_for(objectives[name].goal, objectives[name].limits) for name in names}

    def without(self, banned: set[str]) -> Space:
        """Return the space, less the candidates that hold any of these elements."""
        return build_space(self.spec, self.folder, banned) if banned else self.space

    @property
    def options(self) -> tuple[Any, ...]:
        """The parts of the settings that can name files."""
        return self.spec.space, self.agent.options, self.instrument.options

    def files_named_in(self, *settings: Any) -> dict[str, Path]:
        """Return the files that these settings name, by the text that names each."""
        return named_files(self.folder, *settings)

    def hashes_of_files(self, *settings: Any) -> dict[str, str]:
        """Return the hash of each file that these settings name."""
        files = self.files_named_in(*settings)
        return {name: file_hash(path.read_bytes()) for name, path in files.items()}

    def record_settings(self, transaction: Transaction) -> int:
        """Record these settings if they are new and fit the record. Return their ID."""
        Edit(transaction, self.instrument.needs_people).check()
        return transaction.use_settings(
            self.spec.recorded() | {"files": self.hashes_of_files(*self.options)}
        )
