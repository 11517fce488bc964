"""Opening a store, its transactions, and the lease on a campaign's step."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import DBAPIError, NoResultFound
from sqlmodel import Session

from catloop.errors import StoreError
from catloop.store import versions
from catloop.store.damage import check_pages, damaged, reading_rows
from catloop.store.engines import WAIT_SECONDS, postgres_engine, sqlite_engine
from catloop.store.folder import (
    FILE_NAME,
    OWNER_FILE,
    STEP_LOCK,
    require_file,
    require_this_host,
    require_unused,
)
from catloop.store.snapshot import Snapshot
from catloop.store.terms import Terms
from catloop.store.transaction import Transaction

_WRITE_LOCK, _STEP_LOCK = 0x636174_01, 0x636174_02  # PostgreSQL advisory locks


class Store:
    """A campaign's record. Writers take turns, and a reader sees one moment.

    `terms` are the names and units in which it is read and written. `code` is the campaign's.
    """

    def __init__(self, folder: Path, terms: Terms, url: str | None = None) -> None:
        self.folder = folder
        self.terms = terms
        self.code = ""
        self.engine = postgres_engine(url) if url else sqlite_engine(folder / FILE_NAME)
        self._is_postgres = bool(url)

    @classmethod
    def open(cls, folder: Path, terms: Terms, url: str | None = None) -> "Store":
        """Create or migrate the store. A campaign that has a SQLite file moves with it to `url`."""
        store = cls(folder, terms, url)
        if not url:
            store._find_or_create_file()
        with store.connect() as connection, reading_rows():
            code = versions.code_if_current(connection)
        if code is None:
            with store.connect(write=True) as connection, reading_rows():
                if versions.upgrade(connection):
                    store._start(connection)
                code = versions.code_if_current(connection)
        store.code = code or ""
        if url:
            store._require_own_database()
        else:
            with store.connect() as connection:
                check_pages(connection)
        return store

    def _find_or_create_file(self) -> None:
        """The file appears whole, so one that is empty is never a campaign just begun."""
        owner, path = self.folder / OWNER_FILE, self.folder / FILE_NAME
        if owner.exists():
            raise StoreError(
                f"{owner} says that this campaign is kept in PostgreSQL, but [store] url is not "
                "set. Set it again, or work in a copy made by `catloop backup`."
            )
        if path.exists():
            return
        from filelock import FileLock

        with FileLock(self.folder / ".create.lock", timeout=WAIT_SECONDS):
            if not path.exists():
                require_unused(self.folder)
                with new_file(path) as connection:
                    versions.name_campaign(connection)
                require_this_host(self.folder, claim=True)

    def _start(self, connection: Connection) -> None:
        """Fill a database that had no tables."""
        owner = self.folder / OWNER_FILE
        if not self._is_postgres:
            raise damaged(f"{self.folder / FILE_NAME} holds no tables")
        if owner.exists():
            raise StoreError(
                f"The database {self.engine.url.database} is empty, but {owner} names a campaign. "
                f"Check [store] url. To go on from {FILE_NAME}, delete {OWNER_FILE}."
            )
        if (self.folder / FILE_NAME).exists():
            with Store.open(self.folder, self.terms).connect() as source:
                versions.copy_rows(source, connection)
        else:
            require_unused(self.folder)
            versions.name_campaign(connection)
        owner.write_text(versions.code_if_current(connection) or "")

    def _require_own_database(self) -> None:
        owner = self.folder / OWNER_FILE
        if not owner.exists() or owner.read_text().strip() != self.code:
            raise StoreError(
                f"The database {self.engine.url.database} holds campaign {self.code}, and {owner} "
                "does not name it. Give each campaign its own database. If this folder is that "
                f"campaign, write {self.code} into that file."
            )

    def copy_to(self, folder: Path) -> None:
        """Write the record of one moment to a new SQLite file in `folder`."""
        with self.connect() as source, new_file(folder / FILE_NAME) as target, reading_rows():
            versions.copy_rows(source, target)

    def connect(self, write: bool = False) -> AbstractContextManager[Connection]:
        """Begin one transaction, which is committed when the block ends without an error."""
        if not self._is_postgres:
            require_file(self.folder)
            require_this_host(self.folder, claim=write)
        return _begun(self.engine, write=write)

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Transaction]:
        with (
            self.connect(write=write) as connection,
            Session(connection, expire_on_commit=False) as session,
        ):
            yield Transaction(session, self.terms)
            session.commit()

    def read(self) -> AbstractContextManager[Transaction]:
        """Begin a transaction that only reads, and holds up no other reader."""
        return self._transaction(write=False)

    def write(self) -> AbstractContextManager[Transaction]:
        """Begin a transaction that may write, once other writers have finished."""
        return self._transaction(write=True)

    def snapshot(self) -> Snapshot:
        """Read the record as it is now."""
        with self.read() as transaction:
            return transaction.snapshot

    @contextmanager
    def lease(self) -> Iterator[bool]:
        """Say whether the right to step was free, and hold it. It ends when its holder dies."""
        if self._is_postgres:
            with _explained(self.engine), self.engine.connect() as connection:
                query = text("SELECT pg_try_advisory_lock(:key)")
                held = connection.execute(query, {"key": _STEP_LOCK}).scalar_one()
                connection.commit()
                yield held
            return
        from filelock import FileLock, Timeout

        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self.folder / STEP_LOCK, timeout=0))
            except Timeout:
                yield False
            else:
                yield True


@contextmanager
def new_file(path: Path) -> Iterator[Connection]:
    """Fill a new SQLite file that has this release's tables. It appears whole or not at all."""
    partial = path.with_name(f".{path.name}.part")
    partial.unlink(missing_ok=True)
    with _begun(sqlite_engine(partial), write=True) as connection:
        versions.upgrade(connection)
        yield connection
    partial.replace(path)


@contextmanager
def _begun(engine: Engine, *, write: bool) -> Iterator[Connection]:
    with _explained(engine), engine.connect() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
        elif write:
            connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _WRITE_LOCK})
        else:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield connection
        connection.commit()


@contextmanager
def _explained(engine: Engine) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        cause = str(error.orig).strip().splitlines()[0]
        raise StoreError(
            f"The database {engine.url.database} failed: {cause}. What it held is unchanged."
        ) from error
    except NoResultFound as error:  # rows are never deleted, and are asked for only by their key
        raise damaged("a row is missing") from error
