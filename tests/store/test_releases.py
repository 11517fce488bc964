"""What each release stored must open whole, and go on. Never change a saved fixture."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
import tomlkit
from alembic import command
from sqlalchemy import MetaData, insert, select, text

from catloop import Campaign
from catloop.store.engines import postgres_engine, sqlite_engine
from catloop.store.versions import alembic_config
from scripts.save_release_fixture import RELEASES, contents, measured
from tests.support import rows

VALUE_COLUMNS = ("y", "y_pred", "y_std", "y_low", "y_high")


def saved(*names):
    found = sorted(path for name in names for path in RELEASES.glob(f"*/{name}"))
    return pytest.mark.parametrize("saved", found, ids=lambda x: f"{x.parent.name}/{x.name}")


def move_to_postgres(folder, url):
    """Make the database that the saving release would have had: its own tables, and these rows."""
    source, target = sqlite_engine(folder / "campaign.db"), postgres_engine(url)
    with source.connect() as old, target.begin() as new:
        revision = old.scalar(text("SELECT version_num FROM alembic_version"))
        command.upgrade(alembic_config(new), revision)
        tables = MetaData()
        tables.reflect(old)
        for table in tables.sorted_tables:
            found = old.execute(select(table).order_by(*table.primary_key)).mappings().all()
            if found and table.name != "alembic_version":
                new.execute(insert(table), [dict(row) for row in found])
            if "at" in table.columns:
                sequence = f"pg_get_serial_sequence('{table.name}', 'id')"
                new.execute(text(f"SELECT setval({sequence}, MAX(id)) FROM {table.name}"))
        (folder / "campaign.id").write_text(old.scalar(text("SELECT code FROM identity")))
    (folder / "campaign.db").unlink()
    with (folder / "campaign.toml").open("a") as settings:
        settings.write("\n" + tomlkit.dumps({"store": {"url": url}}))


def expected_of(saved):
    expected = json.loads((saved / "expected.json").read_text())
    if (saved.parent.name, saved.name) == ("0.1.0", "plate"):  # which did not convert units
        for sample in expected["samples"]:
            for name in VALUE_COLUMNS:
                if sample["cycle"] < 2 and sample[name] is not None:
                    sample[name] = pytest.approx(1000 * sample[name])
    return expected


@pytest.fixture(params=["sqlite", "postgres"])
def campaign(request, saved, tmp_path):
    """The saved campaign, once it has shown all that its own release showed."""
    folder = shutil.copytree(saved, tmp_path / "copy")
    if request.param == "postgres":
        move_to_postgres(folder, request.getfixturevalue("postgres_url"))
    opened = Campaign.open(folder)
    found = contents(opened)
    for part, old_rows in expected_of(saved).items():
        assert len(found[part]) == len(old_rows)
        for old, new in zip(old_rows, found[part], strict=True):
            assert {key: new[key] for key in old} == old
    return opened


@saved("lab", "replay", "alloys", "cluster")
def test_a_saved_campaign_carries_on(campaign):
    before, jobs = campaign.samples(), campaign.jobs()
    campaign.step(another=True)  # which refuses if a settings hash has changed
    assert campaign.jobs() == jobs  # as it would not, had a structure's ID changed
    after = campaign.samples()
    assert campaign.status()["exhausted"] or len(after) > len(before)
    if not campaign.setup.instrument.needs_people:
        assert set(after["status"][: len(before)]) == {"measured"}


@saved("plate")
def test_a_plate_that_was_out_comes_back(campaign):
    [path] = campaign.folder.glob("outbox/*-batch-002.csv")
    sheet = measured(pd.read_csv(path))
    sheet.assign(y=1000 * sheet["y"]).to_csv(path, index=False)
    campaign.ingest(path)
    report = campaign.step()
    returned = rows(campaign, "measured").set_index("sample_id").loc[sheet["sample_id"]]
    assert list(returned["y"]) == pytest.approx(list(1000 * sheet["y"]))
    assert path.exists() and not any("stale" in warning for warning in report.warnings)
    proposed = rows(campaign, "proposed")
    assert list(proposed["cycle"]) == [3] * 4 and (proposed["y_pred"] > 1000).all()


@saved("*_queued")
def test_queued_jobs_are_neither_submitted_again_nor_lost(campaign):
    def files():
        return {x: x.read_bytes() for x in campaign.folder.glob("jobs/*/*")}

    jobs, exported = campaign.jobs(), files()
    campaign.step()
    assert len(jobs) >= 2 and campaign.jobs() == jobs and files() == exported
    first = campaign.folder / "jobs" / jobs[0]["folder"]
    is_ase = campaign.spec.instrument.kind == "ase"
    if is_ase:
        subprocess.run(["bash", "job.sh"], cwd=first, check=True, env=with_this_python())
    else:  # as its script leaves a job that was stopped
        (first / "started").mkdir()
        (first / "finished").write_text("143 60\n")
    campaign.step()
    now = campaign.jobs()
    assert now[0]["state"] != "submitted" and now[1 : len(jobs)] == jobs[1:]
    assert len(rows(campaign, "measured")) == (1 if is_ase else 0)


def with_this_python():
    return os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def test_old_rows_get_the_units_that_were_in_force(tmp_path):
    folder = shutil.copytree(RELEASES / "0.1.0/plate", tmp_path / "copy")
    Campaign.open(folder)
    with closing(sqlite3.connect(folder / "campaign.db")) as database:

        def found(query):
            return database.execute(query).fetchall()

        assert found("SELECT unit, COUNT(*) FROM measurement GROUP BY 1") == [("mmol/h", 16)]
        by_unit = found("SELECT unit, MIN(sample_id) FROM prediction GROUP BY 1 ORDER BY 2")
        assert by_unit == [("mmol/h", 13), ("umol/h", 17)]
        [(units,)] = found("SELECT DISTINCT actual_units FROM sample")
        assert json.loads(units)["basis"] == "mole fraction"
