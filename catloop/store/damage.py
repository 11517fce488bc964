"""Report a damaged database as such, whichever way it shows."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection

from catloop.errors import CatloopError, StoreError
from catloop.store.schema import Base, File

ADVICE = "Keep the damaged database, and go on from a backup."


def damaged(cause: str) -> StoreError:
    """Return the error for a record that cannot be as catloop wrote it."""
    return StoreError(f"The campaign's database is damaged: {cause}. {ADVICE}")


def check_pages(connection: Connection) -> None:
    """Have SQLite check its pages, since it would read a blanked row as one with no values.

    Stored files can be gigabytes, so each is checked against its hash when it is read instead.
    """
    for table in Base.metadata.tables.keys() - {File.__tablename__}:
        finding = connection.exec_driver_sql(f'PRAGMA quick_check("{table}")').scalar()
        if finding != "ok":
            raise damaged(f'its table "{table}" fails its check ({str(finding).splitlines()[-1]})')


@contextmanager
def reading_rows() -> Iterator[None]:
    """Around code that only reads rows. SQLite has no checksums, so they may hold anything."""
    try:
        yield
    except CatloopError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise damaged(f"a row cannot be read ({error!r:.80})") from error


def stored_json(text: str | bytes) -> Any:
    """Read a JSON column."""
    with reading_rows():
        return json.loads(text)
