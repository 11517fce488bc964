"""How to reach each kind of database. No connection stays open between transactions."""

from pathlib import Path
from typing import Any

from sqlalchemy import Engine, NullPool, create_engine, event
from sqlalchemy.engine import URL, make_url
from sqlalchemy.exc import ArgumentError

from catloop.errors import SpecError, StoreError
from catloop.store.damage import reading_rows, stored_json

WAIT_SECONDS = 120  # for another writer; an ingest of the largest allowed file takes less


def sqlite_engine(path: Path) -> Engine:
    """Return an engine whose transactions are begun by hand, so that a writer can lock first."""
    # The default journal, unlike WAL, is safe on network drives and leaves one file to copy.
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        poolclass=NullPool,
        connect_args={"timeout": WAIT_SECONDS, "isolation_level": None},
        json_deserializer=stored_json,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        with reading_rows():  # SQLite reads the tables' definitions at the first statement
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA synchronous = EXTRA")

    return engine


def postgres_engine(url: str) -> Engine:
    """Return an engine for [store] url."""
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
