"""Draft the migration for a change to the tables: new_migration.py 0003 "Add wells." """

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from alembic import command

from catloop.store.database import new_file
from catloop.store.versions import alembic_config

if __name__ == "__main__":
    revision, message = sys.argv[1:]
    with TemporaryDirectory() as folder, new_file(Path(folder, "draft.db")) as connection:
        command.revision(alembic_config(connection), message, autogenerate=True, rev_id=revision)
    print(f"Review the draft, then set HEAD in catloop/store/versions.py to {revision!r}.")
