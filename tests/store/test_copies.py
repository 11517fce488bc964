"""Copies, restores, lost and damaged stores, other hosts, and getting files back."""

import re
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from catloop import Campaign
from catloop.cli import app
from catloop.errors import DataError, StateError, StoreError
from scripts.save_release_fixture import RELEASES
from tests.structures import alloys, saved
from tests.support import earlier, finish_batch, rows, start_batch, text_file, write_settings


@pytest.fixture
def campaign(make):
    campaign = make()
    campaign.ingest(earlier(6))
    return campaign


def ids(campaign):
    return list(campaign.samples()["sample_id"])


def test_copies_share_old_ids_and_no_new_ones(campaign, tmp_path):
    campaign.step()
    old = ids(campaign)
    campaign.backup(tmp_path / "backup")
    shutil.copytree(campaign.folder, tmp_path / "copy")
    copies = [campaign, Campaign.open(tmp_path / "backup"), Campaign.open(tmp_path / "copy")]
    for copy in copies:
        copy.amend(strike=[old[-1]])
        finish_batch(copy)
        copy.ingest(pd.DataFrame({"Mn": [0.9], "Ni": 0.1, "y": 2}), changed="replicate")
        assert ids(copy)[:10] == old and ids(copy) == sorted(ids(copy))
    new = [name for copy in copies for name in ids(copy)[10:]]
    assert len(set(new)) == 6 and all(re.fullmatch(r"[A-Z]{7}-001[12]", name) for name in new)
    assert len({x.name for copy in copies for x in copy.folder.glob("outbox/*.xlsx")}) == 3


def test_sheets_from_before_a_restore_reach_no_other_sample(campaign, tmp_path):
    database = campaign.folder / "campaign.db"
    backup = database.read_bytes()
    lost = start_batch(campaign)
    [stale] = campaign.folder.glob("outbox/*.csv")
    database.write_bytes(backup)
    assert "stale" in " ".join(campaign.step().warnings)
    running = start_batch(campaign)
    [sheet] = campaign.folder.glob("outbox/*.csv")
    assert set(pd.read_csv(sheet)["sample_id"]) == set(running["sample_id"])
    assert sheet.name[:7] == running["sample_id"][0][:7]
    assert (campaign.folder / "outbox/stale" / stale.name).exists()
    with pytest.raises(DataError, match="no sample"):
        campaign.ingest(lost[["sample_id"]].assign(y=1))
    with pytest.raises(StateError, match="no sample"):
        campaign.fail(lost["sample_id"][0])
    with pytest.raises(DataError, match="another copy"):
        campaign.ingest(text_file(tmp_path, "position,y\n1,5\n", stale.name))
    campaign.ingest(text_file(tmp_path, "position,y\n1,5\n", sheet.name))
    assert len(rows(campaign, "running")) == 3


def test_a_moved_folder_goes_on(campaign, tmp_path):
    running = start_batch(campaign)
    moved = Campaign.open(campaign.folder.rename(tmp_path / "elsewhere"))
    moved.ingest(running[["sample_id"]].assign(y=1))
    assert moved.step().warnings == [] and len(rows(moved, "measured")) == 10


@pytest.mark.parametrize("lose", [lambda x: x.unlink(), lambda x: x.write_bytes(b"")])
def test_a_lost_store_is_an_error(campaign, lose):
    lose(campaign.folder / "campaign.db")
    before = sorted(campaign.folder.glob("campaign.*"))
    for attempt in (campaign.status, lambda: Campaign.open(campaign.folder)):
        with pytest.raises(StoreError, match="To start anew on purpose"):
            attempt()
    assert sorted(campaign.folder.glob("campaign.*")) == before


@pytest.mark.parametrize("name", ["plate", "cp2k_queued"])
def test_sheets_and_jobs_show_that_there_was_a_store(name, tmp_path):
    folder = shutil.copytree(RELEASES / "0.1.0" / name, tmp_path / "copy")
    (folder / "campaign.db").unlink()
    with pytest.raises(StoreError, match="shows that a campaign has run here"):
        Campaign.open(folder)


def test_a_new_folder_starts_once_however_many_open_it(tmp_path):
    folder = write_settings(tmp_path / "new")
    (folder / "inbox").mkdir()
    text_file(folder / "inbox", "Ni,y\n1,2\n")
    with ThreadPoolExecutor(4) as pool:
        assert len({x.code for x in pool.map(Campaign.open, [folder] * 4)}) == 1


def test_one_host_at_a_time_uses_a_sqlite_file(campaign, monkeypatch, tmp_path):
    campaign.backup(tmp_path / "backup")
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(socket, "gethostname", lambda: "another-login-node")
        assert Campaign.open(tmp_path / "backup").step().proposed
        with pytest.raises(StoreError, match=r"delete .*campaign\.host"):
            Campaign.open(campaign.folder)
        (campaign.folder / "campaign.host").unlink()
        assert Campaign.open(campaign.folder).step().proposed
    with pytest.raises(StoreError, match="in use on the host another-login-node"):
        campaign.approve()


def test_any_host_may_use_postgres(make, postgres_url, monkeypatch):
    campaign = make(store={"url": postgres_url})
    campaign.ingest(earlier(6))
    monkeypatch.setattr(socket, "gethostname", lambda: "another-login-node")
    assert Campaign.open(campaign.folder).step().proposed


def test_damaged_pages_give_a_store_error_or_the_whole_record(make):
    campaign = make()
    campaign.ingest(earlier(12))
    finish_batch(campaign)
    path, whole = campaign.folder / "campaign.db", campaign.samples()
    content, rng, errors = path.read_bytes(), np.random.default_rng(0), 0
    for page in range(0, len(content), 4096):
        for start in (0, 8, int(rng.integers(2048, 4000))):
            end = page + 4096
            path.write_bytes(content[: page + start].ljust(end, b"\0") + content[end:])
            try:
                opened = Campaign.open(campaign.folder)
                opened.status(), opened.log(), opened.jobs()
                assert opened.samples().equals(whole), (page, start)
            except StoreError:
                errors += 1
    assert errors > 20


@pytest.mark.parametrize("name", ["substitutions", "structures", "../outside"])
def test_a_backup_keeps_a_folder_of_structures_whatever_its_name(make, tmp_path, name):
    saved(tmp_path / "campaign" / name / "more/cells.extxyz", alloys(3))
    space = {"kind": "substitutions", "file": name, "replace": "Pt", "metals": ["Rh", "Ir"]}
    campaign = make(space=space)
    campaign.backup(tmp_path / "far/away")
    copy = Campaign.open(tmp_path / "far/away")
    assert copy.spec.space.kind == "substitutions"
    assert copy.setup.space.size == campaign.setup.space.size > 0


def test_originals_come_back_as_they_came(make_on_each_store, tmp_path):
    campaign = make_on_each_store()
    source = text_file(tmp_path, "Ni;y\r\n1;2,5\r\n", "week 1.csv", "utf-16")
    campaign.ingest(source)
    with campaign.setup.store.write() as transaction:
        transaction.add_ingest(b"odd", "../../up\\" + "é" * 300 + ".csv", "someone")
    target = tmp_path / "back"
    first, second = campaign.originals(target)
    assert first.name == "0001-week 1.csv" and first.read_bytes() == source.read_bytes()
    assert second.parent == first.parent and second.suffix == ".csv"
    assert campaign.originals(target) == [first, second]
    first.write_text("my own notes")
    with pytest.raises(StateError, match="left as it is"):
        campaign.originals(target)
    assert first.read_text() == "my own notes"


def test_the_command_gives_back_the_outputs_of_jobs(tmp_path):
    folder = shutil.copytree(RELEASES / "0.1.0/cluster", tmp_path / "copy")
    assert "3 files" in CliRunner().invoke(app, ["originals", str(folder)]).output
    for job in Campaign.open(folder).jobs():
        output = folder / f"originals/outputs/{job['folder']}-steps.jsonl"
        assert str(job["result"]["energy_eV"]) in output.read_text()
