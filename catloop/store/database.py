"""Connections, transactions and the lease on a campaign's step."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, NullPool, create_engine, event, text
from sqlalchemy.engine import URL, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlmodel import Session

from catloop.errors import SpecError, StoreError
from catloop.store import versions
from catloop.store.snapshot import Snapshot
from catloop.store.transaction import Transaction

FILE_NAME = "campaign.db"
OWNER_FILE = "campaign.id"
WAIT_SECONDS = 120  # for another writer; an ingest of the largest allowed file takes less
_WRITE_LOCK, _STEP_LOCK = 0x636174_01, 0x636174_02  # PostgreSQL advisory locks


class Store:
    """Writers take turns, and a reader sees one moment. No connection stays open in between."""

    def __init__(self, folder: Path, url: str | None = None) -> None:
        self.folder, self.code = folder, ""
        self.engine = _postgres(url) if url else _sqlite(folder / FILE_NAME)
        self._shared = bool(url)

    @classmethod
    def open(cls, folder: Path, url: str | None = None) -> "Store":
        """Create or migrate the store. A campaign that has a SQLite file moves with it to `url`."""
        store, owner = cls(folder, url), folder / OWNER_FILE
        if owner.exists() and not url:
            raise StoreError(
                f"{owner} says that this campaign is kept in PostgreSQL, but [store] url is not "
                "set. Set it again, or work in a copy made by `catloop backup`."
            )
        with store.connect() as connection:
            code = versions.code_if_current(connection)
        if code is None:
            with store.connect(write=True) as connection:
                if versions.upgrade(connection):
                    store._start(connection)
                code = versions.code_if_current(connection)
        if url and (not owner.exists() or owner.read_text().strip() != code):
            raise StoreError(
                f"The database {store.engine.url.database} holds campaign {code}, and {owner} does "
                f"not name it. Give each campaign its own database. If this folder is that "
                f"campaign, write {code} into that file."
            )
        store.code = code or ""
        return store

    def _start(self, connection: Connection) -> None:
        owner, earlier = self.folder / OWNER_FILE, self.folder / FILE_NAME
        if self._shared and owner.exists():
            raise StoreError(
                f"The database {self.engine.url.database} is empty, but {owner} names a campaign. "
                "Check [store] url. To start anew, or from campaign.db, delete that file."
            )
        if self._shared and earlier.exists():
            with Store.open(self.folder).connect() as source:
                versions.copy_rows(source, connection)
        else:
            versions.name_campaign(connection)
        if self._shared:
            owner.write_text(versions.code_if_current(connection) or "")

    def copy_to(self, folder: Path) -> None:
        """Write the record of one moment to a new SQLite file in `folder`."""
        with self.connect() as source, Store(folder).connect(write=True) as target:
            versions.upgrade(target)
            versions.copy_rows(source, target)

    @contextmanager
    def connect(self, write: bool = False) -> Iterator[Connection]:
        """One transaction, committed when the block ends without an error."""
        with self._explained(), self.engine.connect() as connection:
            if not self._shared:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            elif write:
                connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _WRITE_LOCK})
            else:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection
            connection.commit()

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Transaction]:
        with (
            self.connect(write) as connection,
            Session(connection, expire_on_commit=False) as session,
        ):
            yield Transaction(session)
            session.commit()

    def read(self) -> AbstractContextManager[Transaction]:
        return self._transaction(write=False)

    def write(self) -> AbstractContextManager[Transaction]:
        return self._transaction(write=True)

    def snapshot(self) -> Snapshot:
        with self.read() as transaction:
            return transaction.snapshot

    @contextmanager
    def lease(self) -> Iterator[bool]:
        """Say whether the right to step was free, and hold it. It ends when its holder dies."""
        if self._shared:
            with self._explained(), self.engine.connect() as connection:
                query = text("SELECT pg_try_advisory_lock(:key)")
                held = connection.execute(query, {"key": _STEP_LOCK}).scalar_one()
                connection.commit()
                yield held
            return
        from filelock import FileLock, Timeout

        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self.folder / "step.lock", timeout=0))
            except Timeout:
                yield False
            else:
                yield True

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            where = self.engine.url.database
            cause = str(error.orig).strip().splitlines()[0]
            raise StoreError(
                f"The database {where} failed: {cause}. What it held is unchanged."
            ) from error


def _sqlite(path: Path) -> Engine:
    # The default journal, unlike WAL, is safe on network drives and leaves one file to copy.
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        poolclass=NullPool,
        connect_args={"timeout": WAIT_SECONDS, "isolation_level": None},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA synchronous = EXTRA")

    return engine


def _postgres(url: str) -> Engine:
    try:
        address = make_url(url)
    except (ArgumentError, ValueError):
        address = None
    if address is None or address.get_backend_name() not in ("postgresql", "postgres"):
        raise SpecError("[store] url must look like postgresql://user@host/database.")
    try:
        return create_engine(address.set(drivername="postgresql+psycopg"), poolclass=NullPool)
    except ImportError:
        raise StoreError(
            'PostgreSQL needs an extra. In the catloop folder, run: pip install ".[postgres]"'
        ) from None
