import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from catloop import Campaign
from catloop.errors import StateError, StoreError
from catloop.store import versions
from catloop.store.schema import Base
from tests.support import earlier, edit, finish_batch, open_campaign, text_file


def test_the_migrations_build_exactly_the_tables(make_on_each_store):
    with make_on_each_store().setup.store.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
        assert ScriptDirectory.from_config(versions.alembic_config(connection)).get_heads() == [
            versions.HEAD
        ]


def test_a_campaign_from_a_newer_release_is_refused(make_on_each_store):
    campaign = make_on_each_store()
    with campaign.setup.store.connect(write=True) as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="saved by a newer catloop"):
        Campaign.open(campaign.folder)


def test_another_programs_file_is_left_alone(make, tmp_path):
    (tmp_path / "campaign").mkdir()
    with closing(sqlite3.connect(path := tmp_path / "campaign/campaign.db")) as other:
        other.execute("CREATE TABLE theirs (x)")
    with pytest.raises(StoreError, match="not a catloop database"):
        make()
    path.write_text("not SQLite at all" * 100)
    with pytest.raises(StoreError, match="file is not a database"):
        make()


def test_an_error_undoes_the_whole_transaction(make_on_each_store):
    store = make_on_each_store().setup.store
    with pytest.raises(ZeroDivisionError), store.write() as transaction:
        transaction.decide("ban", "someone", element="Ni")
        raise ZeroDivisionError
    assert store.snapshot().decisions == []


def test_a_backup_opens_whole_and_carries_on(make_on_each_store, tmp_path):
    text_file(tmp_path, "element,size\nNi,1\nFe,2\nCo,4\nMn,3\n", "outside.csv")
    campaign = make_on_each_store(agent={"afe": {"members": 25, "table": "../outside.csv"}})
    campaign.ingest(earlier())
    finish_batch(campaign)
    campaign.backup(tmp_path / "far/away")
    copy = Campaign.open(tmp_path / "far/away")
    assert copy.samples().equals(campaign.samples()) and copy.log() == campaign.log()
    assert copy.spec.store.url is None and len(list(copy.folder.glob("outbox/*"))) == 3
    assert list(finish_batch(copy)["y_pred"]) == list(finish_batch(campaign)["y_pred"])
    with pytest.raises(StateError, match="never overwrites"):
        campaign.backup(copy.folder)


def test_a_campaign_moves_to_postgres_and_cannot_slip_back(make, postgres_url):
    campaign = make()
    campaign.ingest(earlier())
    finish_batch(campaign)
    before = campaign.samples()
    edit(campaign, store={"url": postgres_url.replace("catloop@", "catloop:secret@")})
    assert campaign.samples().equals(before)
    assert len(finish_batch(campaign)) == 4
    assert "secret" not in str(campaign.history().snapshot.settings)
    edit(campaign, store={})
    with pytest.raises(StoreError, match="kept in PostgreSQL"):
        campaign.status()


def test_two_campaigns_cannot_share_a_database(tmp_path, postgres_url):
    open_campaign(tmp_path / "one", store={"url": postgres_url})
    with pytest.raises(StoreError, match="its own database"):
        open_campaign(tmp_path / "two", store={"url": postgres_url})


def test_an_unreachable_database_is_named_without_its_password(make, port):
    with pytest.raises(StoreError, match="database lab failed") as caught:
        make(store={"url": f"postgresql://user:secret@127.0.0.1:{port}/lab"})
    assert "secret" not in str(caught.value)


def test_campaigns_have_different_codes(tmp_path):
    assert open_campaign(tmp_path / "one").code != open_campaign(tmp_path / "two").code
