"""A campaign's folder, opened: its settings, space, agent, instrument and store."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from catloop.agents.goals import Goal
from catloop.campaign.edits import Edit, terms_of
from catloop.campaign.plugins import Agent, load_agent, load_instrument
from catloop.campaign.references import check_batch_settings
from catloop.instruments.capabilities import OUTBOX
from catloop.instruments.instrument import Instrument, Lab
from catloop.results.reader import check_names
from catloop.spaces.kinds import build_space
from catloop.spaces.space import Space
from catloop.spec import Spec, load_spec
from catloop.store import Store
from catloop.store.transaction import Transaction, file_hash

INBOX = "inbox"


@dataclass(frozen=True)
class Setup:
    folder: Path
    spec: Spec
    space: Space
    agent: Agent
    instrument: Instrument
    store: Store

    @classmethod
    def open(cls, folder: Path) -> "Setup":
        spec = load_spec(folder)
        space = build_space(spec, folder)
        check_names(spec, space)
        check_batch_settings(spec, space)
        agent = load_agent(spec, space.schema, folder)
        instrument = load_instrument(Lab(folder, spec, space))
        store = Store.open(folder, terms_of(spec, space), spec.store.url)
        for name in (INBOX, OUTBOX):
            (folder / name).mkdir(exist_ok=True)
        setup = cls(folder, spec, space, agent, instrument, store)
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

    @cached_property
    def goals(self) -> dict[str, Goal]:
        """The lead objective's first."""
        names = sorted(self.spec.objectives, key=lambda name: name != self.spec.lead)
        return {
            x: Goal(self.spec.objectives[x].goal, self.spec.objectives[x].limits) for x in names
        }

    def without(self, banned: set[str]) -> Space:
        return build_space(self.spec, self.folder, banned) if banned else self.space

    def files_named_in(self, *settings: Any) -> dict[str, Path]:
        """The files that these settings name, such as a pool or a table of precursors."""
        found = {}
        for text in _texts(settings):
            if os.path.isfile(self.folder / text):  # noqa: PTH113  # False for any odd text
                found[text] = self.folder / text
        return found

    def hashes_of_files(self, *settings: Any) -> dict[str, str]:
        return {
            x: file_hash(path.read_bytes()) for x, path in self.files_named_in(*settings).items()
        }

    @property
    def options(self) -> tuple[Any, ...]:
        return self.spec.space, self.agent.options, self.instrument.options

    def record_settings(self, transaction: Transaction) -> int:
        """Record these settings if they are new and fit the record. Return their ID."""
        Edit(transaction, self.instrument.needs_people).check()
        return transaction.use_settings(
            self.spec.recorded() | {"files": self.hashes_of_files(*self.options)}
        )


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict) or hasattr(value, "__dict__"):
        named = value if isinstance(value, dict) else vars(value)
        yield from _texts([x for key, x in named.items() if key != "command"])  # not a program
