"""Draft the migration for a change to the tables: new_migration.py 0002 "Add wells." """

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from alembic import command

from catloop.store import Store
from catloop.store.versions import alembic_config

if __name__ == "__main__":
    revision, message = sys.argv[1:]
    with TemporaryDirectory() as folder, Store(Path(folder)).connect(write=True) as connection:
        config = alembic_config(connection)
        command.upgrade(config, "head")
        command.revision(config, message, autogenerate=True, rev_id=revision)
    print(f"Review the draft, then set HEAD in catloop/store/versions.py to {revision!r}.")
