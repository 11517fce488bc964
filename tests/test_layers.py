import ast
import subprocess
import sys

import pytest

from tests.support import ROOT, write_settings

HEAVY = {"alembic", "ase", "matplotlib", "numba", "pandas", "prefect", "scipy", "sklearn", "torch"}


def test_imports_point_one_way():
    code = (
        "import sys; from importlinter.cli import lint_imports; "
        "sys.exit(lint_imports(no_cache=True))"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("command", "also_absent"),
    [("--help", {"numpy", "sqlalchemy"}), ("status", {"catloop.results.inference", "pint"})],
)
def test_quick_commands_import_nothing_heavy(tmp_path, command, also_absent):
    arguments = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "catloop",
        command,
        write_settings(tmp_path, agent={}),
    ]
    for _ in range(2):  # the first run creates the store
        done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not imported & (HEAVY | also_absent)


def test_commands_and_flows_never_reach_behind_campaign():
    for path in [*ROOT.glob("catloop/cli/*.py"), *ROOT.glob("catloop/flows/*.py")]:
        attributes = {
            x.attr for x in ast.walk(ast.parse(path.read_bytes())) if isinstance(x, ast.Attribute)
        }
        assert not attributes & {"setup", "history", "snapshot"}, path
