"""Bring a database to this release's format, and copy one that is in it."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, insert, inspect, select, text
from sqlmodel import col

from catloop.errors import StoreError
from catloop.store.codes import first_code
from catloop.store.schema import Base, Identity, Numbered

if TYPE_CHECKING:
    from alembic.config import Config

# The newest migration, repeated here so that an ordinary command need not import Alembic.
HEAD = "0002"


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()


def code_if_current(connection: Connection) -> str | None:
    """Return the campaign's code, or None if the database is not in this release's format."""
    if _revision(connection) != HEAD:
        return None
    return connection.execute(select(col(Identity.code))).scalar_one()


def alembic_config(connection: Connection) -> "Config":
    """Point Alembic at the migrations and at this connection."""
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def upgrade(connection: Connection) -> bool:
    """Migrate within the caller's transaction. Return whether the database was empty."""
    from alembic import command
    from alembic.script import ScriptDirectory

    config, revision = alembic_config(connection), _revision(connection)
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if revision is None and inspect(connection).get_table_names():
        raise StoreError(f"{connection.engine.url.database} is not a catloop database.")
    if revision is not None and revision not in known:
        raise StoreError(
            f"This campaign was saved by a newer catloop (format {revision}; this release reads "
            f"up to {HEAD}). Upgrade catloop to open it. Nothing was changed."
        )
    command.upgrade(config, "head")
    return revision is None


def name_campaign(connection: Connection) -> None:
    """Give a new store its code."""
    connection.execute(insert(Identity), {"code": first_code()})


def copy_rows(source: Connection, target: Connection) -> None:
    """Copy the whole record into empty tables, a few rows at a time."""
    numbered = {table.__tablename__ for table in Numbered.__subclasses__()}
    for table in Base.metadata.sorted_tables:
        query = select(table).order_by(*table.primary_key)
        at_a_time = 1 if table.name == "file" else 10_000
        for rows in (
            source.execute(query.execution_options(yield_per=at_a_time)).mappings().partitions()
        ):
            target.execute(insert(table), [dict(row) for row in rows])
        if table.name in numbered and target.dialect.name == "postgresql":
            sequence = f"pg_get_serial_sequence('{table.name}', 'id')"
            target.execute(text(f'SELECT setval({sequence}, MAX(id)) FROM "{table.name}"'))
