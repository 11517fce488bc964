"""A PostgreSQL server of the tests' own."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support import free_port, need, program


@contextmanager
def running_postgres():
    control = program("pg_ctl", *sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")))
    need(os.name == "posix", "a POSIX system to start PostgreSQL")
    home, number = Path(tempfile.mkdtemp()), free_port()
    owner = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    if owner:
        shutil.chown(home, owner)

    def pg_ctl(*arguments):
        command = [control, "-D", home / "data", *arguments]
        subprocess.run(command, check=True, user=owner, cwd=home, stdout=subprocess.DEVNULL)

    pg_ctl("init", "-o", "-A trust -U catloop -E UTF8 --no-sync")
    pg_ctl("start", "-l", home / "log", "-o", f"-h 127.0.0.1 -p {number} -k {home} -F")
    try:
        yield f"postgresql://catloop@127.0.0.1:{number}"
    finally:
        pg_ctl("stop", "-m", "immediate")
        shutil.rmtree(home)
